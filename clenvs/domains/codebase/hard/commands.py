"""The commands of the hard id."""

import re
from collections.abc import Iterator

from clenvs.core.env.text.markdown import Line, fence_at
from clenvs.core.env.text.reader import Move
from clenvs.core.env.text.tools import Call, NotUnderstoodError, Tool, integer, string
from clenvs.domains.codebase import command_lines, commands
from clenvs.domains.codebase.command_lines import CommandReader, Verb, bare, bare_path
from clenvs.domains.codebase.commands import LIST as LIST
from clenvs.domains.codebase.commands import WRITE as WRITE

_CHANGE = {
    "type": "object",
    "properties": {"old": string("text that the file holds once"), "new": string("its successor")},
    "required": ["old", "new"],
    "additionalProperties": False,
}

READ = Tool(
    "read",
    "Read a file, or some of its lines, with line numbers.",
    {"path": commands.PATH, "first": integer("the first line"), "last": integer("the last line")},
    ("first", "last"),
)
SEARCH = Tool(
    "search",
    "Find the lines that match a regular expression.",
    {"pattern": string("in RE2's syntax"), "path": string("a file or folder to search in")},
    ("path",),
)
EDIT = Tool(
    "edit",
    "Replace texts in a file, in order: all of them, or none.",
    {"path": commands.PATH, "changes": {"type": "array", "items": _CHANGE, "minItems": 1}},
)
PATCH = Tool(
    "patch",
    "Apply a unified diff to one or more files: all of it, or none.",
    {"diff": string("with --- and +++ lines that name each file")},
)
RUN = Tool(
    "run",
    "Run Python code that may import the project.",
    {"code": string("what it prints is shown")},
)
TEST = Tool(
    "test", "Run the visible tests.", {"name": string("a part of a test's name")}, ("name",)
)
UNDO = Tool("undo", "Take back the latest edit, patch or write.")
SUBMIT = Tool("submit", "End the task, and have it reviewed.")

USAGE = """\
list [FOLDER]              the files and folders in a folder
read PATH [N-M]            a file, or its lines N to M
search PATTERN [in PATH]   the lines that match a regular expression; end a folder with /
edit PATH                  followed by one or more blocks, each replacing a text that occurs once:
    <<<<<<< SEARCH
    old lines
    =======
    new lines
    >>>>>>> REPLACE
patch                      followed by a unified diff of one or more files, in a code fence
write PATH                 followed by the whole file, in a code fence
run                        followed by Python code in a code fence; shows what it prints
test [NAME]                run the visible tests, or those whose name holds NAME
undo                       take back the latest edit, patch or write
submit                     end the task"""

_SPAN = re.compile(
    r"(\S+?)(?:[ :]+(?:lines? )?([0-9]{1,9})(?:(?: ?[-\u2013] ?| to | )([0-9]{1,9})|-)?)?"
)
# A pattern may end in "in items", so a place must look like one, or follow a quoted pattern.
_SCOPE = re.compile(
    r"(.+?) +in +([`'\"]?(?:[\w.-]*/[\w./-]*|[\w-]+\.(?:py|md|toml|txt|cfg|ini|json)|\.)[`'\"]?)|"
    r"(`.+`|'.+'|\".+\") +in +(\S+)"
)
_MARKERS = (r"<{5,9} ?SEARCH", "={5,9}", r">{5,9} ?REPLACE")
_DIFF_LINE = re.compile(r"[-+ @\\]|diff |index |new file|deleted file|$")


class HardReader(CommandReader):
    """The commands of ``USAGE``. A fence with a diff in it needs no ``patch`` before it."""

    def moves(self, lines: list[Line]) -> Iterator[Move]:
        found = list(super().moves(lines))
        yield from found
        for at, line in enumerate(lines):
            is_taken = any(move.first <= at + 1 <= move.last for move in found)
            if line.fence == at and line.language in ("diff", "patch") and not is_taken:
                span = fence_at(lines, at)
                yield Move(PATCH(diff=_text(lines, span)), at, span[-1])

    def command(self, verb: Verb, lines: list[Line]) -> tuple[Call, int] | None:
        match verb.tool:
            case "read":
                if not (span := _SPAN.fullmatch(bare_path(verb.rest))):
                    return None
                first, last = (max(int(n), 1) if n else None for n in span.groups()[1:])
                return READ(path=bare_path(span[1]), first=first, last=last), verb.at
            case "search":
                scope = _SCOPE.fullmatch(verb.rest)
                pattern, path = filter(None, scope.groups()) if scope else (verb.rest, "")
                call = SEARCH(pattern=bare(pattern), path=bare(path) or None)
                return (call, verb.at) if pattern else None
            case "edit":
                path = bare_path(verb.rest)
                return _edit(path, verb.at, lines) if len(path.split()) == 1 else None
            case "patch":
                return None if verb.rest else _patch(verb.at, lines)
            case "run":
                return _run(verb, lines)
        return commands.shared_command(verb, lines)


def _edit(path: str, at: int, lines: list[Line]) -> tuple[Call, int]:
    """Blocks may share a fence, have one each, or have none."""
    changes, last = [], at
    parts: list[list[str]] = []
    for n in range(at + 1, len(lines)):
        text = lines[n].raw
        marker = next(
            (k for k, each in enumerate(_MARKERS) if re.fullmatch(each, text.strip())), -1
        )
        if marker not in (-1, len(parts)):
            raise NotUnderstoodError(f"A block's marker {text.strip()} is out of place.")
        if marker == 2:
            changes.append({"old": "\n".join(parts[0]), "new": "\n".join(parts[1])})
            parts, last = [], n
        elif marker >= 0:
            parts.append([])
        elif parts:
            parts[-1].append(text)
        elif text.strip() and (changes or not lines[n].text.endswith(":")):
            break
    if parts or not changes:
        raise NotUnderstoodError("An edit needs whole blocks, from SEARCH to REPLACE.")
    return EDIT(path=path, changes=changes), last


def _patch(at: int, lines: list[Line]) -> tuple[Call, int]:
    span = command_lines.fence_under(lines, at)
    if span is None:
        span = range(at + 1, len(lines))
        is_diff = all(_DIFF_LINE.match(lines[n].raw) and not lines[n].fence for n in span)
        if not is_diff or not _text(lines, span).strip():
            raise NotUnderstoodError("Put the diff, and nothing else, in one code fence.")
    return PATCH(diff=_text(lines, span)), span[-1]


def _run(verb: Verb, lines: list[Line]) -> tuple[Call, int] | None:
    code = bare(verb.rest)
    if "(" in code and not command_lines.is_prose(code):
        return RUN(code=f"{code}\n"), verb.at
    if code.removesuffix(":") not in ("", "python", "this"):
        return None
    body, last = command_lines.code_under(lines, verb.at)
    return (RUN(code="\n".join([*body, ""])), last) if body else None


def _text(lines: list[Line], span: range) -> str:
    return "\n".join(lines[n].raw for n in span).strip("\n") + "\n"


READER = HardReader(
    (LIST, READ, SEARCH, EDIT, PATCH, WRITE, RUN, TEST, UNDO, SUBMIT),
    f"Reply with one command:\n{USAGE}",
)
