"""The one reader of replies: a reply is understood whole, or asked for again."""

import dataclasses
import enum
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from clenvs.core.env.text import calls, tags
from clenvs.core.env.text.markdown import Line, read_lines
from clenvs.core.env.text.tools import Call, NotUnderstoodError, Tool, quoted

MAX_CHARACTERS = 16_000

#: Where a sentence may begin, and the labels that may stand before a move.
SENTENCE = r"(?:^|(?<=[.!?:;] ))"
LABEL = (
    r"(?:(?:so|then|thus|therefore|now|my|your|the|final|next|best),? ){0,3}"
    r"(?:action|move|answer|decision|reply|response|command|choice|play|step)(?: is)? ?:"
)
_RETRACTION = re.compile(
    rf"{SENTENCE}(?:(?:but|oh|hmm+|no),? )?(?:actually|wait(?! for)|sorry|oops|no[,.!]|or\b)|"
    r"\b(?:correct(?:ion|ed):|on (?:second thought|reflection)|"
    r"(?:scratch|ignore|disregard) th(?:at|e ab)|"
    r"never ?mind|i meant?\b|"
    r"(?:make|change) (?:that\b|it \d)|instead\b(?! of)|"
    r"let me re(?:check|consider|think|do|compute|calculate|vise))",
    re.IGNORECASE,
)
_THINKING_ON = re.compile(
    r"\b(?:let me(?! know)|let's|i (?:still )?(?:need|should))\b", re.IGNORECASE
)


class NoMoveError(NotUnderstoodError):
    """A reply in which nothing looks like a move."""


class Certainty(enum.IntEnum):
    """How plainly a move is meant as one."""

    #: It may well be prose, and counts only where there is nothing else.
    DOUBTFUL = 0
    #: It may be a thought on the way, which a declared move after it settles.
    LIKELY = 1
    DECLARED = 2


class Move(NamedTuple):
    """A call, and the lines that it was read from."""

    call: Call
    first: int
    last: int
    certainty: Certainty = Certainty.DECLARED
    #: The prose that follows it on its last line.
    remark: str = ""


class Reader:
    """Reads a reply as a call of one of ``tools``.

    This class takes tool calls in JSON, strips reasoning, reads Markdown, and refuses a reply with
    two moves or with second thoughts. A subclass adds a domain's plain commands, in ``moves``.
    """

    def __init__(self, tools: tuple[Tool, ...], usage: str) -> None:
        self.tools, self.usage = tools, usage

    def moves(self, lines: list[Line]) -> Iterable[Move]:
        """Every move in plain words. Raises ``NotUnderstoodError`` for one that is garbled."""
        return ()

    def from_json(self, value: Any) -> Call | None:
        """The move of a JSON value that is not a tool call, if the domain has such a short form."""
        return None

    def repaired(self, call: Call) -> Call:
        """A tool call with what surely means the same put into its schema's types."""
        return call

    def may_belong(self, line: Line, call: Call) -> bool:
        """Whether a line after a move might add to it, or change it."""
        return False

    def meaning(self, call: Call) -> Any:
        """What is equal for two ways of writing one move."""
        return call

    def read(self, reply: str) -> Call:
        """The reply's move. Raises ``NotUnderstoodError``, which says why and ends in ``usage``."""
        try:
            return self._read(reply)
        except NotUnderstoodError as error:
            raise type(error)(f"{error} {self.usage}".strip()) from None

    def _read(self, reply: str) -> Call:
        reply = tags.without_reasoning(reply)
        if len(reply) > MAX_CHARACTERS:
            raise NotUnderstoodError(f"A reply may have {MAX_CHARACTERS:,} characters at most.")
        lines = read_lines(tags.without_wrappers(reply))
        in_json = self._take_json(lines)
        plain = list(self.moves(lines))
        # JSON within a plain move, such as a file's text, is no move of its own.
        in_json = [m for m in in_json if not any(p.first < m.first <= p.last for p in plain)]
        moves = [*plain, *(m._replace(call=calls.checked(m.call, self.tools)) for m in in_json)]
        if not moves:
            is_broken = re.search(r'\{\s*"', reply) and not any(calls.json_values(reply))
            raise NoMoveError("The JSON is not valid." if is_broken else "No move found.")
        move = self._only(moves, lines)
        taken = lines_of(each for each in moves if each.certainty > Certainty.DOUBTFUL)
        after = (lines[n] for n in range(move.last + 1, len(lines)) if n not in taken)
        for line in (Line(move.remark, move.remark), *after):
            if line.source and self._unsettles(line, move):
                raise NotUnderstoodError(f"{quoted(line.source)} might change the move before it.")
        return move.call

    def _unsettles(self, line: Line, move: Move) -> bool:
        is_thought = move.certainty < Certainty.DECLARED and _THINKING_ON.search(line.text)
        return bool(is_thought or _RETRACTION.search(line.text) or self.may_belong(line, move.call))

    def _only(self, moves: list[Move], lines: list[Line]) -> Move:
        """The plainest move, which nothing as plain, and nothing likely after it, contradicts."""
        chosen = max(moves, key=lambda move: (move.certainty, move.first))
        for move in moves:
            is_rival = move.certainty == chosen.certainty
            is_rival |= move.certainty > Certainty.DOUBTFUL and move.first >= chosen.first
            if move is not chosen and is_rival and not self._agree(move, chosen):
                both = sorted((move.first, chosen.first))
                shown = " and ".join(dict.fromkeys(quoted(lines[n].raw.strip()) for n in both))
                raise NotUnderstoodError(f"There is more than one move, in {shown}. Send one.")
        return chosen

    def _agree(self, one: Move, other: Move) -> bool:
        return bool(self.meaning(one.call) == self.meaning(other.call))

    def _take_json(self, lines: list[Line]) -> list[Move]:
        """The moves in JSON. Their lines are left saying only what comes before the JSON."""
        text, moves = "\n".join(line.raw for line in lines), []
        for value, start, end in calls.json_values(text):
            found = calls.calls_in(value, self.tools) or filter(None, [self.from_json(value)])
            first, last = text.count("\n", 0, start), text.count("\n", 0, end)
            remark = text[end:].partition("\n")[0].strip("`* ")
            own = [Move(self.repaired(call), first, last, remark=remark) for call in found]
            for n in range(first, last + 1) if own else ():
                before = text[:start].rpartition("\n")[2] if n == first else ""
                lines[n] = dataclasses.replace(lines[n], source=before.strip("`* "))
            moves += own
        return moves


def lines_of(moves: Iterable[Move]) -> set[int]:
    """The numbers of the lines that some moves were read from."""
    return {n for move in moves for n in range(move.first, move.last + 1)}
