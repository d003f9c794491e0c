"""The commands of the text id, as tools and in plain words."""

import re
from typing import NamedTuple

from clenvs.core.env.text.markdown import Line
from clenvs.core.env.text.tools import Call, NotUnderstoodError, Tool, integer, string
from clenvs.domains.codebase import command_lines
from clenvs.domains.codebase.command_lines import CommandReader, Verb, bare, bare_path
from clenvs.domains.codebase.wording import USAGE

PATH = string("a path from the project's root")
LIST = Tool("list", "List a folder, or the project's root.", {"path": PATH}, ("path",))
READ = Tool("read", "Read a file, with line numbers.", {"path": PATH})
SEARCH = Tool("search", "Find the lines that hold a text.", {"text": string("in any letter case")})
EDIT = Tool(
    "edit",
    "Replace a line of a file, or its lines first to last.",
    {
        "path": PATH,
        "first": integer("the first line to replace"),
        "last": integer("the last one"),
        "code": string("the new lines, with their indentation; none deletes"),
        "indent": {"type": "boolean", "description": "indent them as the first old line was"},
    },
    ("last", "indent"),
)
WRITE = Tool("write", "Replace or add a file.", {"path": PATH, "content": string("all its text")})
UNDO = Tool("undo", "Take back the latest edit.")
TEST = Tool("test", "Run the visible tests.", {"name": string("a command or test file")}, ("name",))
SUBMIT = Tool("submit", "End the task, and run the hidden tests.")

_PLACE = re.compile(
    r"(\S+?)[ \t:]+(?:lines? )?([0-9]{1,9})(?: ?[-\u2013] ?([0-9]{1,9})(?=:?$| +with\b))?:?"
    r"(?:[ \t]+(.*))?"
)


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


class CodebaseReader(CommandReader):
    """The commands of ``USAGE``."""

    def command(self, verb: Verb, lines: list[Line]) -> tuple[Call, int] | None:
        if verb.tool == SEARCH.name:
            return (SEARCH(text=bare(verb.rest)), verb.at) if verb.rest else None
        if verb.tool == EDIT.name:
            return _edit(verb, lines)
        if verb.tool == READ.name:
            path = bare_path(verb.rest)
            return (READ(path=path), verb.at) if len(path.split()) == 1 else None
        return shared_command(verb, lines)


def parse(reply: str) -> Command:
    """A reply's one command. Raises ``NotUnderstoodError``."""
    tool, arguments = READER.read(reply)
    argument = next((arguments[key] for key in ("path", "text", "name") if key in arguments), "")
    code, first = arguments.get("code", arguments.get("content")), arguments.get("first", 0)
    lines = tuple(code.removesuffix("\n").split("\n")) if code else ()
    last = arguments.get("last", first)
    return Command(tool, argument, lines, first, last, arguments.get("indent", False))


def shared_command(verb: Verb, lines: list[Line]) -> tuple[Call, int] | None:
    """``list``, ``test``, ``write``, ``undo`` or ``submit``, which the hard id has too."""
    argument = bare_path(verb.rest) or None
    words = len((argument or "").split())
    if verb.tool == WRITE.name and argument and words == 1:
        code, last = command_lines.code_under(lines, verb.at, argument.endswith(".py"))
        if not code and lines[last].fence is None:
            raise NotUnderstoodError("The file's text is missing. An empty fence empties it.")
        return WRITE(path=argument, content="".join(f"{line}\n" for line in code)), last
    if verb.tool in (LIST.name, TEST.name) and words <= 1:
        return (LIST(path=argument) if verb.tool == LIST.name else TEST(name=argument)), verb.at
    is_alone = verb.tool in (UNDO.name, SUBMIT.name) and not words
    return (Call(verb.tool, {}), verb.at) if is_alone else None


def _edit(verb: Verb, lines: list[Line]) -> tuple[Call, int] | None:
    if not (place := _PLACE.fullmatch(verb.rest)) or place[1] in ("on", "at", "in", "line", "the"):
        return None
    path, first, last = bare_path(place[1]), int(place[2]), int(place[3] or place[2])
    inline = re.sub(r"^`(.+)`$", r"\1", place[4] or "")
    if inline.endswith(":") and (inline == "with:" or command_lines.is_prose(inline)):
        inline = ""  # "with this line:"
        if command_lines.fence_under(lines, verb.at) is None:
            raise NotUnderstoodError("Put the new lines in a code fence.")
    if inline:
        has_markup = "`" in inline and not re.search("['\"#]", inline)
        if has_markup or command_lines.is_prose(inline):
            raise NotUnderstoodError("After the line's number, give the code alone.")
        return EDIT(path=path, first=first, last=last, code=inline, indent=True), verb.at
    code, end = command_lines.code_under(lines, verb.at, path.endswith(".py"))
    return EDIT(path=path, first=first, last=last, code="\n".join(code)), end


READER = CodebaseReader(
    (LIST, READ, SEARCH, EDIT, WRITE, UNDO, TEST, SUBMIT), f"Reply with one command:\n{USAGE}"
)
