"""The moves of the text id, as tools and in plain words."""

import re
from collections.abc import Iterator
from typing import Any

from clenvs.core.env.text import values
from clenvs.core.env.text.calls import fields_of
from clenvs.core.env.text.markdown import Line
from clenvs.core.env.text.reader import LABEL, Certainty, Move, Reader
from clenvs.core.env.text.tools import Call, NotUnderstoodError, Tool

_BLINDS = {"type": "number", "minimum": 0}
FOLD = Tool("fold", "Give up the hand. With no bet to face, this checks.")
CHECK = Tool("check", "Pass, when there is no bet to face.")
CALL = Tool("call", "Match the bet. With no bet to face, this checks.")
RAISE = Tool(
    "raise",
    "Bet or raise. Give one of size, to and by: an amount plays the nearest listed size.",
    {
        "size": {"type": "string", "enum": ["min", "half", "pot"]},
        "to": _BLINDS | {"description": "your total on this street, in big blinds"},
        "by": _BLINDS | {"description": "big blinds on top of a call"},
    },
    optional=("size", "to", "by"),
)
ALL_IN = Tool("all_in", "Put in your whole stack.")

_RAISE = r"(?:re-?)?(?:raise|bet)"
_AMOUNT = r"\$?([0-9]{1,9}(?:\.[0-9]+)?|\.[0-9]+) ?(?:bbs?|big blinds?)?"
_WORDS = {
    r"f|fold|check ?(?:/|or) ?fold": FOLD(),
    r"x|k|check(?: back| behind)?": CHECK(),
    r"c|limp|check ?(?:/|or) ?call": CALL(),
    rf"call(?: (?:the )?{_AMOUNT}(?: more)?| (?:the )?(?:all ?-?in|bet|raise))?": CALL(),
    rf"(?:{_RAISE} (?:the )?)?min(?:imum)?(?:[ -]?{_RAISE})?": RAISE(size="min"),
    rf"(?:{_RAISE} )?(?:half|1/2)(?:[ -](?:the )?pot)?": RAISE(size="half"),
    rf"(?:{_RAISE} )?(?:the |full )?pot": RAISE(size="pot"),
    rf"(?:{_RAISE} |go(?:ing)? |shove )?all[ -]?in|shove|jam": ALL_IN(),
}
_SIZED = re.compile(rf"{_RAISE} (to |by )?{_AMOUNT}")
_LEAD = re.compile(
    rf"(?P<label>(?:{LABEL} ?|answer )+)?(?:(?:so|therefore|thus),? )?"
    r"(?:(?:i(?: will|'ll|'m going to|'m| choose to| decide to)?|let's|easy|"
    r"the (?:best|right|correct|final) (?:move|play|answer) is(?: to)?) (?:just )?)?"
)
_MENTION = re.compile(r"\b(fold|check|call|raise|bet|all[ -]in|shove)\b", re.IGNORECASE)
_SYNONYMS = {"check": "call", "bet": "raise", "shove": "all_in"}


class PokerReader(Reader):
    """The move that ends a reply, or else the only one that stands as a sentence of its own."""

    def moves(self, lines: list[Line]) -> Iterator[Move]:
        filled = [at for at, line in enumerate(lines) if line.source and line.text]
        is_bare = False
        for at in reversed(filled):
            sentences = re.split(
                r"(?<=[.!?]) +| [-\u2013\u2014] ", lines[at].text.replace("\u2019", "'")
            )
            # Moves on the last lines, one under the other, are a choice that was left open.
            ends = at == filled[-1] or is_bare
            is_bare = False
            for index, sentence in enumerate(sentences):
                if found := _move_of(sentence):
                    call, is_labelled = found
                    if not (ends or is_labelled or _MENTION.search(sentence)):
                        continue  # a heading such as "Pot"
                    is_bare = ends and len(sentences) == 1
                    is_last = ends and index == len(sentences) - 1
                    certainty = Certainty.DECLARED if is_last or is_labelled else Certainty.LIKELY
                    yield Move(call, at, at, certainty, " ".join(sentences[index + 1 :]))

    def from_json(self, value: Any) -> Call | None:
        fields = fields_of(value)
        words = str(fields.get("action", fields.get("move", ""))).lower()
        sizes = [key for key in ("to", "by", "amount", "size") if fields.get(key)]
        is_share = sizes == ["size"] and fields["size"] in (0.25, 0.5, 0.75, 1)
        if re.fullmatch(_RAISE, words) and sizes and not is_share:
            words += f" {'by ' * (sizes[0] == 'by')}{fields[sizes[0]]}"
        found = _move_of(words)
        if words and not found:
            raise NotUnderstoodError("The JSON's action is no move, or lacks a size.")
        return found[0] if found else None

    def may_belong(self, line: Line, call: Call) -> bool:
        if re.match(r"\W*(?:if|plan|next|later|on the (?:flop|turn|river))\b", line.text, re.I):
            return False
        kinds = {re.sub("[ -]", "_", word.lower()) for word in _MENTION.findall(line.text)}
        own = _SYNONYMS.get(call.name, call.name)
        is_size = call.name == RAISE.name and re.match(r"\W*(?:to|by) \d", line.text, re.I)
        return bool(is_size or {_SYNONYMS.get(kind, kind) for kind in kinds} - {own})


def _move_of(sentence: str) -> tuple[Call, bool] | None:
    """The move that a sentence is, and whether it has a label such as "Action:"."""
    if len(sentence) > 120:
        return None
    try:
        words = " ".join(values.without_asides(sentence.lower().replace("_", " ")).split())
    except NotUnderstoodError:
        return None
    lead = next(_LEAD.finditer(words))
    words = re.sub(
        r" ?\([\d.]+\)| (?:here|this(?: one| hand)?)$", "", words[lead.end() :].strip(" .!\"'[]")
    )
    call = next((call for pattern, call in _WORDS.items() if re.fullmatch(pattern, words)), None)
    if sized := _SIZED.fullmatch(words):
        call = RAISE(**{(sized[1] or "to").strip(): float(sized[2])})
    return (call, bool(lead["label"])) if call else None


READER = PokerReader(
    (FOLD, CHECK, CALL, RAISE, ALL_IN), "End your reply with a line that holds one move."
)
