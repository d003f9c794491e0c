"""Edits by search and replace, and by unified diff."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from clenvs.domains.codebase.rules import ToolError

_HUNK = re.compile(r"@@(?: *-(\d{1,9})(?:,\d+)? *(?:\+\d+(?:,\d+)?)?)?")
#: A line number decides among several places that fit only if it is this near to one.
_SLACK = 2
_PREAMBLE = re.compile(r"diff -|index \w+\.\.|new file mode |\\ No newline")


class Hunk(NamedTuple):
    """Lines that each begin with a space, ``-`` or ``+``, and the line number that is claimed."""

    start: int | None
    lines: list[str]


class FileDiff(NamedTuple):
    """The hunks of one file."""

    path: str
    is_new: bool
    hunks: list[Hunk]


def replaced(source: str, changes: Sequence[dict[str, str]]) -> str:
    """A text after each change in turn, whose ``old`` must occur exactly once."""
    for number, change in enumerate(changes, 1):
        old = change["old"]
        if not old:
            raise ToolError(f"Change {number} has no text to search for.")
        if (first := source.find(old)) < 0:
            raise ToolError(f"The file does not hold the old text of change {number}.")
        if source.find(old, first + 1) >= 0:
            raise ToolError(f"The old text of change {number} occurs more than once: give more.")
        source = source.replace(old, change["new"])
    return source


def parse_diff(diff: str) -> list[FileDiff]:
    """The files of a unified diff. The counts in the hunks' headers are ignored."""
    lines = diff.replace("\r\n", "\n").rstrip("\n").split("\n")
    files: list[FileDiff] = []
    rest = iter(zip(lines, [*lines[1:], ""], strict=True))
    for line, following in rest:
        if line.startswith("--- ") and following.startswith("+++ "):
            files.append(_header(_path(line), _path(next(rest)[0])))
        elif _PREAMBLE.match(line):
            continue
        elif not files:
            if line.strip():
                raise ToolError("A diff begins with the lines `--- a/PATH` and `+++ b/PATH`.")
        elif header := _HUNK.match(line):
            files[-1].hunks.append(Hunk(int(header[1]) if header[1] else None, []))
        else:
            if not files[-1].hunks:
                files[-1].hunks.append(Hunk(None, []))
            # Writers often drop the space before a line that stays.
            files[-1].hunks[-1].lines.append(line if line[:1] in (" ", "-", "+") else f" {line}")
    if not files or not all(file.hunks for file in files):
        raise ToolError("The diff has no hunk for a file.")
    return files


def patched(source: str, diff: FileDiff) -> str:
    """A text with hunks applied. A line number only decides among places that fit."""
    lines = source.removesuffix("\n").split("\n") if source else []
    shifts: list[tuple[int, int]] = []  # where each hunk was said to be, and the lines it added
    for number, (start, body) in enumerate(diff.hunks, 1):
        hint = start and start + sum(added for at, added in shifts if at <= start)
        try:
            place, body = _located(lines, body, hint)
        except ToolError as error:
            raise ToolError(f"Hunk {number} of {diff.path} {error}") from None
        old = lines[place : place + len(_old(body))]
        new = list(_applied(old, body))
        lines[place : place + len(old)] = new
        shifts.append((start or place, len(new) - len(old)))
    return "".join(f"{line}\n" for line in lines)


def _path(header: str) -> str:
    return re.sub(r"^[ab]/", "", header[4:].partition("\t")[0].strip())


def _header(old: str, new: str) -> FileDiff:
    if old not in (new, "/dev/null"):
        raise ToolError("A diff can change and add files, but not remove or rename them.")
    return FileDiff(new, old != new, [])


def _old(body: list[str]) -> list[str]:
    return [line[1:] for line in body if line[0] != "+"]


def _applied(old: list[str], body: list[str]) -> Iterator[str]:
    """The new lines. Those that stay are the file's own, however the hunk spaced them."""
    own = iter(old)
    for line in body:
        text = line[1:] if line[0] == "+" else next(own)
        if line[0] != "-":
            yield text


def _located(lines: list[str], body: list[str], hint: int | None) -> tuple[int, list[str]]:
    """Where a hunk applies, and the hunk without blank lines that only set it apart."""
    while body and body[-1] == " ":
        body = body[:-1]
    if not (old := _old(body)):
        if hint is None and lines:
            raise ToolError("has neither a line number nor a line of the file to place it by.")
        return min(hint or 0, len(lines)), body
    if not (places := _places(lines, body, str.rstrip) or _places(lines, body, str.strip)):
        known = {line.strip() for line in lines}
        stranger = next((line for line in old if line.strip() not in known), None)
        reason = (
            f"has no line `{stranger[:100]}`" if stranger else "has these lines, but not in a row"
        )
        raise ToolError(f"does not fit: the file {reason}.")
    distances = [abs(place + 1 - hint) if hint else 0 for place in places]
    if distances.count(min(distances)) > 1 or (len(places) > 1 and min(distances) > _SLACK):
        raise ToolError(f"fits in {len(places)} places: give more lines around it.")
    place = places[distances.index(min(distances))]
    for own, given in zip(lines[place:], (line for line in body if line[0] != "+"), strict=False):
        # A line that stays may have lost the space before it.
        if own.strip() and not 0 <= _indent(own) - _indent(given[1:]) <= (given[0] == " "):
            raise ToolError(f"does not fit: the file indents `{own.strip()[:100]}` otherwise.")
    return place, body


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _places(lines: list[str], body: list[str], trim: Callable[[str], str]) -> list[int]:
    have, want = list(map(trim, lines)), list(map(trim, _old(body)))
    return [place for place in range(len(have)) if have[place : place + len(want)] == want]
