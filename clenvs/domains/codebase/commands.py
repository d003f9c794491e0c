"""Reads a reply to the text id as a command."""

import re
from typing import NamedTuple

from clenvs.core.env.text.domain import NotUnderstoodError
from clenvs.domains.codebase.wording import USAGE

_TOOLS = ("list", "read", "search", "edit", "write", "undo", "test", "submit")
_ALIASES = {"ls": "list", "cat": "read", "open": "read", "grep": "search", "pytest": "test"}
#: How many words may follow these tools.
_ARGUMENTS = {"read": (1,), "write": (1,), "list": (0, 1), "test": (0, 1)}
_COMMAND = re.compile(r"[ \t>$*`]*([A-Za-z]+)[*`:.!]*(?:[ \t]+(.*))?")
_PLACE = re.compile(r"(\S+?)[ \t:]+([0-9]{1,9})(?: ?- ?([0-9]{1,9})(?=:?$))?:?(?:[ \t]+(.*))?")


class Command(NamedTuple):
    """A tool and its arguments."""

    tool: str
    argument: str = ""
    #: The new lines of ``edit`` and ``write``.
    lines: tuple[str, ...] = ()
    first: int = 0
    last: int = 0
    #: Whether the new line came without its indentation.
    is_inline: bool = False


def parse(reply: str) -> Command:
    """The first line that is a command. Prose before it, and code fences, are passed over."""
    lines, doubtful = reply.replace("\r\n", "\n").split("\n"), []
    for number, line in enumerate(lines):
        match = _COMMAND.fullmatch(line.rstrip())
        tool = _ALIASES.get(match[1].lower(), match[1].lower()) if match else ""
        if match and tool in _TOOLS:
            command = _command(tool, match[2] or "", lines[number + 1 :])
            if command and not _may_be_prose(match[1], command):
                return command
            doubtful += [command] if command else []
    if not doubtful:
        raise NotUnderstoodError(f"Reply with one command:\n{USAGE}")
    return doubtful[0]


def _may_be_prose(verb: str, command: Command) -> bool:
    """Lines like "Search for its handler" and "Test passed." count only as a last resort."""
    is_sentence = command.tool == "search" or command.argument.endswith((".", ":", "!"))
    return verb.istitle() and is_sentence


def _command(tool: str, rest: str, following: list[str]) -> Command | None:
    """None if the line only begins like a command, as "Read the file first." does."""
    if tool == "edit":
        place = _PLACE.fullmatch(rest.removesuffix("`"))
        if place is None:
            return None
        lines = (place[4],) if place[4] else _code(following)
        first, last = int(place[2]), int(place[3] or place[2])
        return Command(tool, _bare(place[1]), lines, first, last, bool(place[4]))
    argument = _bare(rest)
    if tool == "search":
        return Command(tool, argument) if argument else None
    words = len(argument.split())
    if words not in _ARGUMENTS.get(tool, (0,)):
        return None
    return Command(tool, argument, _code(following) if tool == "write" else ())


def _bare(text: str) -> str:
    text = text.strip().strip("`")
    return text[1:-1] if len(text) > 2 and text[0] == text[-1] and text[0] in "'\"" else text


def _code(lines: list[str]) -> tuple[str, ...]:
    """The code after a command: up to a closing fence, and without blank lines at either end."""
    code: list[str] = []
    for line in lines:
        if line.lstrip().startswith("```"):
            if code:
                break
        elif code or line.strip():
            code.append(line)
    while code and not code[-1].strip():
        code.pop()
    return tuple(code)
