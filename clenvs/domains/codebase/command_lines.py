"""What the commands of both text ids share: a verb on a line, and code under it."""

import keyword
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

from clenvs.core.env.text.markdown import Line, fence_at
from clenvs.core.env.text.reader import LABEL, Certainty, Move, Reader
from clenvs.core.env.text.tools import Call, NotUnderstoodError, quoted

_ALIASES = {"ls": "list", "cat": "read", "open": "read", "grep": "search", "pytest": "test"}
_COMMAND = re.compile(
    rf"[ \t>$]*(?P<label>\**(?i:{LABEL})[* ]*)?(?P<open>[*`]*)(?P<verb>[A-Za-z]+)(?P<shut>[*`:.!]*)"
    r"(?:[ \t]+(?P<rest>.*))?"
)
#: A command at the end of a line of prose.
_IN_PROSE = re.compile(
    r"[.:!] +(`[^`]+`|\*\*[^*]+\*\*|submit|undo|test|(?:read|edit|write) \S+\.py\b.*?)\.?$"
)
_WITH_CODE = ("edit", "write", "patch", "run")
_PATH = re.compile(r"/|\w\.\w")
_SENTENCE = re.compile(r"(?:for|the|its|in|a|an|all|through|results?)\b|.*[.:!]$")

_STRING = re.compile(r'("""|\'\'\')[\s\S]*?\1|"(?:[^"\\\n]|\\.)*"|\'(?:[^\'\\\n]|\\.)*\'|#.*')
_STATEMENT = re.compile(
    rf"(?:{'|'.join(keyword.kwlist)})\b|match .*:|[@\"\])}}(]|\.\.\.$|\d+,$|"
    r"[\w.]+(?:, ?[\w.]+)* ?(?:[-+*/|&%<>]*=|:[^=]*=)|[\w.]+[(\[]|[a-z_]\w*: \S+$|[A-Z_\d]+: \w"
)
_NEIGHBOURS = re.compile(r"(?<![\w.])(?=([A-Za-z_]\w*),? +([A-Za-z_]\w*))")
_ANOTHER = re.compile(r"(?:submit|undo|test|list)$|(?:edit|write|read|test) [\w/.]+\.py\b")
_MARKUP = re.compile(r"```|\s*`[^`]+`$|(?:<{5,}|>{5,})(?: |$)|={7}$|@@ .*@@|\+\+\+ |\s*\d+\| ")


class Verb(NamedTuple):
    """A line that opens with a tool's name."""

    tool: str
    rest: str
    at: int


class CommandReader(Reader, ABC):
    """Finds the lines that open with a tool's name, and has ``command`` read each."""

    @abstractmethod
    def command(self, verb: Verb, lines: list[Line]) -> tuple[Call, int] | None:
        """The call and its last line. None if the line only begins like one: "Read it first."."""

    def moves(self, lines: list[Line]) -> Iterator[Move]:
        last = -1
        for at, line in enumerate(lines):
            is_code = line.fence is not None and line.language in ("python", "py", "diff")
            if at <= last or not (found := self._verb(line.source, at)):
                continue
            verb, is_title = found
            if is_title and _is_sentence(verb, lines):
                continue
            if command := self.command(verb, lines):
                call, last = command
                certainty = Certainty.LIKELY if is_title or line.is_item else Certainty.DECLARED
                if call.name in _WITH_CODE:
                    certainty = Certainty.DECLARED
                elif is_code or (is_title and verb.tool == "search"):
                    certainty = Certainty.DOUBTFUL
                yield Move(call, at, last, certainty)
            elif not is_title and not is_code and _PATH.search(verb.rest.partition(" ")[0]):
                raise NotUnderstoodError(
                    f"{quoted(line.source)} is not how {verb.tool} is written."
                )

    def may_belong(self, line: Line, call: Call) -> bool:
        has_code = call.name in _WITH_CODE
        is_code = line.fence is not None or (line.raw[0].isspace() and not line.is_item)
        is_code = is_code or _is_statement(line.source)
        return bool(has_code and (is_code or _MARKUP.match(line.raw)))

    def _verb(self, source: str, at: int) -> tuple[Verb, bool] | None:
        """The line's command, and whether its verb has a sentence's capital."""
        ending = _IN_PROSE.search(source)
        for text in filter(None, [source, ending and ending[1]]):
            found = _COMMAND.fullmatch(text)
            word = found["verb"] if found else ""
            tool = _ALIASES.get(word.lower(), word.lower())
            if found and any(tool == each.name for each in self.tools):
                rest = (found["rest"] or "").strip()
                if found["open"] and not found["shut"]:  # the markup is around all of it
                    mark = re.escape(found["open"][::-1])
                    rest = re.sub(
                        rf"(?<=\S){mark}(?:[.:]?$|,? +(?:to|so|[-\u2013\u2014]) .*)", "", rest
                    )
                if not (word.istitle() and ending and text is source):
                    return Verb(tool, rest, at), word.istitle() and not found["label"]
        return None


def bare(text: str) -> str:
    """An argument without the quotes or the markup around it."""
    found = re.fullmatch(r"(`+|\*\*|'|\")(.+)\1", text.strip())
    return found[2] if found else text.strip()


def bare_path(text: str) -> str:
    """The same, and without a sentence's last sign."""
    return bare(re.sub(r"(?<=[\w`*'\"/])[.:]$", "", text.strip()))


def is_prose(text: str) -> bool:
    """Whether a line has words side by side, as Python has not."""
    pairs = _NEIGHBOURS.findall(_STRING.sub('""', text).replace(",", " ,"))
    return any(not any(keyword.iskeyword(w) or keyword.issoftkeyword(w) for w in p) for p in pairs)


def code_under(lines: list[Line], at: int, is_python: bool = True) -> tuple[list[str], int]:
    """The code under a command, and its last line: a fence, or else all that follows.

    Raises ``NotUnderstoodError`` where prose or markup would be taken for code.
    """
    span = fence_under(lines, at)
    if span is None:
        end = len(lines) if lines[at].fence is None else at + 1
        span = range(at + 1, end)
        _check_bare([lines[n].raw for n in span], any(lines[n].fence for n in span), is_python)
    code = [lines[n].raw for n in span]
    if span and is_python and lines[span[0]].fence == lines[at].fence:
        for text in filter(_ANOTHER.match, code):
            raise NotUnderstoodError(f"{quoted(text)} is a second command. Send one.")
    filled = [n for n, text in enumerate(code) if text.strip()]
    code = code[filled[0] : filled[-1] + 1] if filled else []
    is_diff = bool(code) and all(re.match(r"[-+ ]|$", text) for text in code) and is_python
    is_diff = is_diff and any(text.startswith(("-", "+")) for text in code)
    marked = next((text for text in code if _MARKUP.match(text) and is_python), None)
    if marked or is_diff or (span and lines[span[-1]].language == "diff"):
        shown = quoted(marked) if marked else "A diff"
        raise NotUnderstoodError(f"{shown} would be written into the file: give the lines alone.")
    return code, span[-1] if span else at


def fence_under(lines: list[Line], at: int) -> range | None:
    """The rest of a command's own fence, or else the fence after it and a line that leads up."""
    own = fence_at(lines, at)[1:] if lines[at].fence is not None else range(0)
    if any(lines[n].raw.strip() for n in own):
        return own
    between = 0
    for n in range(at + 1 + len(own), len(lines)):
        if lines[n].fence is not None:
            return fence_at(lines, n)
        between += bool(lines[n].source)
        if lines[n].source and (between > 1 or not _leads_up(lines[n])):
            break
    return None


def _leads_up(line: Line) -> bool:
    if re.match(r"(?:the )?(?:old|before|current|original)", line.text, re.IGNORECASE):
        return False
    return not line.raw[0].isspace() and line.text.endswith(":") and not _is_statement(line.source)


def _is_statement(text: str) -> bool:
    return bool(_STATEMENT.match(text)) and not is_prose(text)


def _is_sentence(verb: Verb, lines: list[Line]) -> bool:
    """Whether a line that opens with a capital is prose or a heading: "Test passed", "Edit it"."""
    if not verb.rest:
        return lines[verb.at].raw.startswith("#")
    if _PATH.search(verb.rest.split()[0]):
        return False
    return bool(_SENTENCE.match(verb.rest) or (verb.tool != "search" and verb.rest.isalpha()))


def _check_bare(code: list[str], has_fence: bool, is_python: bool) -> None:
    """Code without a fence ends with the reply, so it must all be code."""
    text = "\n".join(code).strip("\n")
    if is_python:
        blanked = _STRING.sub('""', text)
        outer = [each for each in blanked.split("\n") if each and not each[0].isspace()]
        doubts = [each for each in outer if not _is_statement(each)]
        if "\n" not in text:  # a line alone is code unless it reads as a sentence
            doubts = [
                each
                for each in doubts
                if is_prose(each) or re.fullmatch(r"\W*[A-Z][a-z].*|\*\*.*", each)
            ]
    else:
        doubts = text.split("\n\n")[1:]
    if doubts or has_fence:
        shown = f"{quoted(doubts[0].strip())} may not be part of the file. " if doubts else ""
        raise NotUnderstoodError(f"{shown}Put the new lines, and nothing else, in one code fence.")
