"""The one command of the text id, as a tool and in plain words."""

import re
from collections.abc import Iterator
from typing import Any

from clenvs.core.env.text import values
from clenvs.core.env.text.calls import fields_of
from clenvs.core.env.text.markdown import Line, next_filled
from clenvs.core.env.text.reader import LABEL, SENTENCE, Certainty, Move, Reader
from clenvs.core.env.text.tools import Call, NotUnderstoodError, Tool, quoted
from clenvs.domains.spectrum.world import BINS

_BIN = {"type": "integer", "minimum": 0, "maximum": BINS - 1}
MARK = Tool(
    "mark",
    "Mark the bins of the resident transmitters, which ends the task.",
    {
        "ranges": {
            "type": "array",
            "description": "the first and the last bin of each range",
            "items": {"type": "array", "items": _BIN, "minItems": 2, "maxItems": 2},
        }
    },
)
USAGE = 'Reply with bins and ranges, such as "MARK 10-13, 40, 77-80", or with "MARK none".'

_KEYWORD = re.compile(
    rf"(?:(?<!not )(?<!n't )\b(?P<shouted>MARK)|(?i:{SENTENCE}\W{{0,2}}"
    rf"(?:(?:{LABEL}|answer) ?)*(?:(?:i(?: will|'ll)? |my |final )?marks?|{LABEL}|"
    r"(?:the )?(?:final )?answer(?: is)?)))"
    r"(?![A-Za-z])['\"]?[ :=]*(?i:bins\b[ :]*)?"
)
_DASH = re.compile(
    r"(?<=\d) {0,3}(?:[-\u2010-\u2015\u2212]|\.\.\.?|to|through) {0,3}(?=\d)", re.IGNORECASE
)
_LIST = re.compile(r"(?:[\d\s,;\[\](){}&'\"]|\band\b|\bbins?\b|[-.](?=\d))*", re.ASCII | re.I)
_PAIR = re.compile(r"[\[(]\s*(\d+)\s*,\s*(\d+)\s*[\])]")
_RANGE = re.compile(r"(\d{1,9})(?:-(\d{1,9}))?")
_NONE = re.compile(r"(?:none|nothing|no bins|\[\s*\])(?:$|\.)", re.IGNORECASE)
_REMARK = re.compile(r"$|[.:]|[-\u2013\u2014] |\u2014|(?:because|since|as|which)\b")
_MEASURE = re.compile(r"(?:[-+]?[\d.]+-)?[-+]?[\d.]+ ?(?:dB|%)|\d+\.\d+", re.IGNORECASE)
_COUNT = re.compile(r"(?<!-)\b\d+ (?:bins?|of(?: about| the)? \d+)\b")
_ADDING = re.compile(
    r"(?<!not )(?<!n't )\b(?:also|add|plus|include|silent)\b[^.;]{0,40}\d|"
    r"\d (?:too|as well)|^and\b",
    re.IGNORECASE,
)
_REMOVING = re.compile(r"\b(?:remove|drop|except|minus|without|exclude|unmark|but not)\b", re.I)
_LEFT_OUT = re.compile(
    r"\b(?:le(?:ft|ave) |skip|exclu|ignor|omit|unmark|not\b|vacant|noise|interfer)|n't", re.I
)


class SpectrumReader(Reader):
    """``MARK`` and a list, which may run over lines, or a reply that is nothing but a list."""

    def moves(self, lines: list[Line]) -> Iterator[Move]:
        keywords = [(at, k) for at, line in enumerate(lines) for k in _KEYWORD.finditer(line.text)]
        for at, keyword in keywords:
            if move := _listed(
                lines, at, keyword.string[keyword.end() :], bool(keyword["shouted"])
            ):
                is_recalled = re.search(
                    r"(?i)previous|last|earlier", keyword.string[: keyword.start()]
                )
                yield move._replace(certainty=Certainty.DOUBTFUL) if is_recalled else move
        texts = [line.text for line in lines if line.source and line.text]
        if not keywords and texts and all(_is_list(text) or _NONE.match(text) for text in texts):
            yield Move(MARK(ranges=_ranges(", ".join(texts))), 0, len(lines) - 1)

    def from_json(self, value: Any) -> Call | None:
        fields = fields_of(value)
        keys = [key for key in ("mark", "marks", "bins", "ranges") if key in fields]
        if len(keys) != 1:
            return None
        for key, each in fields.items():
            if key != keys[0] and isinstance(each, list) and re.search(r"\d", str(each)):
                raise NotUnderstoodError(f"The JSON has more bins under {quoted(key)}.")
        items = fields[keys[0]] if isinstance(fields[keys[0]], list) else [fields[keys[0]]]
        ranges = [each for item in items for each in _item_ranges(item)]
        return MARK(ranges=ranges)

    def may_belong(self, line: Line, call: Call) -> bool:
        marked, text = self.meaning(call), _MEASURE.sub("", _DASH.sub("-", line.text))
        text = _COUNT.sub("", text)
        for sentence in re.split(r"(?<=[.!?]) ", text):
            named = list(_RANGE.finditer(sentence))
            missing = [
                each for each in named if not {int(each[1]), int(each[2] or each[1])} <= marked
            ]
            if len(missing) < len(named) and _REMOVING.search(sentence):
                return True
            is_bins = any(each[2] for each in missing) or re.search(r"\bbins? \d", sentence, re.I)
            is_listed = is_bins or _is_list(sentence) or (line.is_item and sentence[:1].isdigit())
            is_added = _ADDING.search(sentence) or (is_listed and not _LEFT_OUT.search(sentence))
            if missing and is_added:
                return True
        return False

    def meaning(self, call: Call) -> set[int]:
        pairs = call.arguments["ranges"]
        return {index for pair in pairs for index in range(min(pair), max(pair) + 1)}


def _listed(lines: list[Line], at: int, text: str, is_shouted: bool) -> Move | None:
    """The move of a keyword that ``text`` follows. None if the keyword is a word in a sentence."""
    last = at
    if not text:
        if (below := next_filled(lines, at + 1)) is None:
            return None
        last, text = below, lines[below].text
    if _NONE.match(text):
        return Move(MARK(ranges=[]), at, last, remark=text.partition(". ")[2])
    listed, remark = _split(text)
    if not re.search(r"[\d\[]", listed) or not (is_shouted or _REMARK.match(remark)):
        return None
    remarks = [_checked(remark, lines[last])]
    while (below := next_filled(lines, last + 1)) is not None:
        more, remark = _split(lines[below].text)
        is_next = below == last + 1 or re.search(r"(?:,|\band)\s*$", listed)
        is_item = lines[last].is_item and lines[below].is_item and last != at
        if not (is_item and more.strip()) and not (is_next and _is_list(lines[below].text)):
            break
        last, listed = below, f"{listed}, {more}"
        remarks.append(_checked(remark, lines[last]))
    if re.search(r"(?:,|\band)\s*$", listed) and not any(remarks) and not lines[last].is_item:
        raise NotUnderstoodError("The list of bins breaks off.")
    certainty = Certainty.DECLARED if is_shouted else Certainty.LIKELY
    return Move(MARK(ranges=_ranges(listed)), at, last, certainty, " ".join(remarks).strip())


def _split(text: str) -> tuple[str, str]:
    """The list that a text opens with, and what follows it."""
    if re.match(r"\W*(?:\d|bin|and)", text, re.IGNORECASE):
        text = _DASH.sub("-", values.without_asides(text))
    listed = next(_LIST.finditer(text))[0]
    return listed, text[len(listed) :]


def _checked(remark: str, line: Line) -> str:
    is_disowned = line.is_item and _LEFT_OUT.search(remark)
    if is_disowned or not _REMARK.match(remark) or re.match(r"\W*\d", _MEASURE.sub("", remark)):
        raise NotUnderstoodError(f"{quoted(remark)} is no bin or range.")
    return remark.lstrip(".: ")


def _is_list(text: str) -> bool:
    listed, remark = _split(text)
    return bool(listed.strip()) and remark in ("", ".")


def _item_ranges(item: Any) -> list[Any]:
    return [item] if isinstance(item, list) else _ranges(str(item))


def _ranges(text: str) -> list[list[int]]:
    if _NONE.fullmatch(text):
        return []
    text = _DASH.sub("-", text).removesuffix(".")
    if sum(map(text.count, "[({")) != sum(map(text.count, "])}")):
        raise NotUnderstoodError("The list of bins has a bracket that is not closed.")
    if re.search(r"\d\s*\(", text := values.without_asides(text)):
        raise NotUnderstoodError("A number in brackets may be a bin or a remark.")
    if sum(map(text.count, "[(")) > 1:  # among several brackets, a pair is a range
        text = _PAIR.sub(r"\1-\2", text)
    ranges = []
    for item in re.findall(r"[^\s,;\[\](){}&'\"]+", re.sub(r"(?i)\b(?:and|bins?)\b", " ", text)):
        if not (found := _RANGE.fullmatch(item)):
            raise NotUnderstoodError(f"{item[:20]!r} is no bin or range.")
        ranges.append(sorted(int(end or found[1]) for end in found.groups()))
        if ranges[-1][1] >= BINS:
            raise NotUnderstoodError(
                f"There is no bin {ranges[-1][1]}: bins go from 0 to {BINS - 1}."
            )
    return ranges


READER = SpectrumReader((MARK,), USAGE)
