"""A reply as lines, each with what Markdown makes of it."""

import functools
import re
from dataclasses import dataclass

from markdown_it import MarkdownIt
from markdown_it.token import Token

from clenvs.core.env.text.tools import NotUnderstoodError

# Indentation and underlines belong to code that comes without a fence, and < and [ to ranges.
_PARSER = MarkdownIt("commonmark", {"html": False}).enable("strikethrough")
_PARSER.disable(["code", "lheading", "reference", "link", "image", "autolink"])
# Most replies of programs have no markup, and skip the parser.
_BLOCK_MARKUP = re.compile(r"```|~~~|^[ \t]*(?:[-+*#>_]|\d+[.)](?!\d))", re.MULTILINE)
_INLINE_MARKUP = re.compile(r"[*_`~\\&]")
#: A fence that shares its line with what comes before it, as Markdown does not allow.
_CROWDED_FENCE = re.compile(r"^([^`\n]*[^`\s>])[ \t]*(```+\w*)[ \t]*$", re.MULTILINE)
_LATEX_GROUP = re.compile(r"\\(?:boxed|text\w*|math\w+)\{([^{}]*)\}")
_LATEX_DELIMITER = re.compile(r"\\[()]|^\\\[|\\\]$|\$\$|\\!|\$(?=\\)|(?<=\})\$")


@dataclass
class Line:
    """A line of a reply. Those that open and close a fence are blank."""

    #: As it was written, indentation included.
    raw: str
    #: Without the marks of a list, a quotation or a heading.
    source: str
    #: The number of the line that opens its fence, if it is in one, and the fence's language.
    fence: int | None = None
    language: str = ""
    is_item: bool = False

    @functools.cached_property
    def text(self) -> str:
        """What a reader sees: no emphasis, backticks or LaTeX, and nothing that is struck out."""
        source = _without_latex(self.source).replace("\u2011", "-")
        if self.fence is not None or not _INLINE_MARKUP.search(source):
            return source
        parts, is_struck = [], False
        for token in _PARSER.parseInline(source)[0].children or ():
            is_struck = (is_struck or token.type == "s_open") and token.type != "s_close"
            parts.append("\0" if is_struck or token.nesting else token.content)
        # 2*3*4 is no 234. Emphasis that runs over several lines leaves marks at their ends.
        return re.sub(r"(?<=\d)\0+(?=\d)", "*", "".join(parts)).replace("\0", "").strip("*` \t")


def read_lines(reply: str) -> list[Line]:
    """Raises ``NotUnderstoodError`` for a fence that is never closed: the rest may be missing."""
    reply = re.sub(r"\r\n?", "\n", reply)
    try:
        lines = _lines(reply)
        if not any(line.fence is None and _CROWDED_FENCE.match(line.source) for line in lines):
            return lines
    except NotUnderstoodError:
        pass
    return _lines(_CROWDED_FENCE.sub(r"\1\n\2", reply))


def fence_at(lines: list[Line], at: int) -> range:
    """The numbers of the lines in the same fence as this one, from it on."""
    end = at
    while end < len(lines) and lines[end].fence == lines[at].fence:
        end += 1
    return range(at, end)


def next_filled(lines: list[Line], at: int) -> int | None:
    """The number of the first line from this one on that says something."""
    return next((n for n in range(at, len(lines)) if lines[n].source and lines[n].text), None)


def _lines(reply: str) -> list[Line]:
    lines = [Line(raw, raw.strip()) for raw in reply.split("\n")]
    for token in _PARSER.parse(reply) if _BLOCK_MARKUP.search(reply) else ():
        first, end = token.map or (0, 0)
        if token.type == "list_item_open":
            lines[first].is_item = True
        elif token.type == "inline":
            for line, source in zip(lines[first:end], token.content.split("\n"), strict=False):
                line.source = source.strip()
        elif token.type == "hr":
            lines[first].source = ""
        elif token.type == "fence":
            lines[first:end] = _fenced(token, first, end)
    return lines


def _fenced(token: Token, first: int, end: int) -> list[Line]:
    code = token.content.removesuffix("\n").split("\n") if token.content else []
    if len(code) + 2 != end - first:
        raise NotUnderstoodError("A code fence was never closed, so the reply may be cut off.")
    language, opening = token.info.strip(), ""
    if " " in language or language.isupper():  # the code may begin beside the fence
        opening = "" if language == "SQL" else language
    inside = [Line(raw, raw.strip(), first, language.lower()) for raw in [opening, *code]]
    return [*inside, Line("", "")]


def _without_latex(text: str) -> str:
    if "\\" not in text and "{" not in text:
        return text
    text = _LATEX_DELIMITER.sub("", text).replace("{,}", ",").replace("\\,", "\u2009")
    text = text.replace("\\ ", " ")
    for _ in range(3):  # groups nest
        text = _LATEX_GROUP.sub(r"\1", text)
    return text.strip()
