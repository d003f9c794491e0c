"""The commands of a domain in which a question is answered by querying."""

import re
from collections.abc import Iterator
from typing import Any

from clenvs.core.env.text import values
from clenvs.core.env.text.calls import fields_of
from clenvs.core.env.text.markdown import Line, next_filled
from clenvs.core.env.text.reader import SENTENCE, Certainty, Move, Reader, lines_of
from clenvs.core.env.text.tools import Call, NotUnderstoodError, Tool, string
from clenvs.domains.parts.sql import replies
from clenvs.domains.parts.sql.replies import QUERY as QUERY

ANSWER = Tool(
    "answer",
    "Give the final answer, which ends the task.",
    {"value": string("a number, a name, or names in order with commas between them")},
)
USAGE = "Reply with one SQL statement, or with ANSWER and a value, as in: ANSWER 1049.50"

_KEYWORD = re.compile(
    rf"(?:{SENTENCE}|(?<=[,\u2014] )|(?<=\u2014))[^\w\s]?\s*"
    r"(?P<lead>(?:(?:so|thus|therefore|hence|here is|here's|i|the|my|our|final|correct),? ){0,4})"
    r"(?P<word>answer)(?![^\W_])(?P<link>(?: ?(?:[:=\u2014\u2192]|(?:is|would be|answer)\b))*) *",
    re.IGNORECASE,
)
_SHOUTED = re.compile(r"(?<![\w'\"])(?<!not )(?<!n't )ANSWER:? +(?=\W{0,2}\d)")
_BOXED = re.compile(r"\\boxed\{((?:[^{}]|\{[^{}]*\})*)\}")
_NUMERIC = re.compile(r"\W{0,3}\d")
#: A few words, of which the first is a proper name.
_NAMED = re.compile(r"\W?[A-Z]\S*(?: \S+){0,2}$")
_NAME = re.compile(r"[A-Z][\w'&-]*(?: [A-Z][\w'&-]*){0,3},?")
_MORE = re.compile(r"(?:and|plus|minus|[-+*/x=]) ?\W?\d|\W*[\d\s.,]+\W*$|and \S+$", re.IGNORECASE)


class QuestionReader(Reader):
    """One SQL statement, or ``ANSWER`` and a value, which the domain reads as its question asks."""

    def moves(self, lines: list[Line]) -> list[Move]:
        found = list(replies.queries(lines))
        taken = lines_of(found)
        return [*found, *answers([Line("", "") if n in taken else x for n, x in enumerate(lines)])]

    def from_json(self, value: Any) -> Call | None:
        fields = fields_of(value)
        if fields.keys() & {"sql", "query"}:
            return QUERY(sql=fields.get("sql", fields.get("query")), answer=fields.get("answer"))
        return ANSWER(value=fields["answer"]) if "answer" in fields else None

    def repaired(self, call: Call) -> Call:
        value = call.arguments.get("value")
        items = value if isinstance(value, list) else [value]
        if call.name == ANSWER.name and all(type(item) in (str, int, float) for item in items):
            return Call(call.name, call.arguments | {"value": ", ".join(map(str, items))})
        return call

    def may_belong(self, line: Line, call: Call) -> bool:
        if call.name == QUERY.name:
            return replies.goes_on(line)
        is_named = not _NUMERIC.match(call.arguments["value"])
        return bool(_MORE.match(line.text) or (is_named and _NAME.fullmatch(line.text)))

    def meaning(self, call: Call) -> Any:
        if call.name == QUERY.name:
            return call.arguments["sql"].rstrip(";").split()
        try:
            return values.read_number(call.arguments["value"])
        except NotUnderstoodError:
            return call.arguments["value"].casefold().strip(". ")


def answers(lines: list[Line]) -> Iterator[Move]:
    """Each value that is given as the answer. The bare word in a sentence gives none."""
    for at, line in enumerate(lines):
        if boxed := _BOXED.search(line.source):
            yield Move(ANSWER(value=Line(boxed[1], boxed[1]).text), at, at, Certainty.LIKELY)
        keywords = list(_KEYWORD.finditer(line.text)) if "answer" in line.source.lower() else []
        if not keywords and (shouted := _SHOUTED.search(line.text)):
            value = line.text[shouted.end() :]
            yield Move(ANSWER(value=value), at, at, Certainty.LIKELY, _remark(value))
        for keyword, after in zip(keywords, [*keywords[1:], None], strict=False):
            value, last = line.text[keyword.end() : after and after.start()].strip(), at
            if not value and not after:
                value, last = _below(lines, at)
            elif not after and (value.endswith(",") or value.startswith("1. ")):
                more, last = _below(lines, at)
                value = f"{value.rstrip(',')}, {more}"
            if (
                re.search(r"[^\W_]", value)
                and (certainty := _certainty(keyword, value)) is not None
            ):
                yield Move(ANSWER(value=value), at, last, certainty, _remark(value))


def _remark(value: str) -> str:
    return "".join(re.split(r"[.!;] (?=[\w']+,? [a-z\d])", value, maxsplit=1)[1:])


def _certainty(keyword: re.Match[str], value: str) -> Certainty | None:
    lead, is_labelled = keyword["lead"].lower(), re.search("[:=\u2014\u2192]", keyword["link"])
    is_value = _NUMERIC.match(value) or _NAMED.match(value) or values.gives_up(value)
    is_shouted, is_alone = keyword["word"].isupper(), not keyword.string[keyword.end() :]
    if is_shouted and not lead:
        return Certainty.DECLARED
    if is_labelled or "final" in lead or is_shouted or (not lead and not keyword.start()):
        is_short = len(value.split()) <= 2 and not re.match(r"(?:the|it|this)\b|.*:$", value)
        if is_value or (is_short and (is_labelled or is_alone or not lead)):
            return Certainty.DECLARED
        return Certainty.DOUBTFUL if is_labelled and not value.endswith(":") else None
    if keyword["link"] and is_value and not re.search(r"\b(?:if|unless)\b", keyword.string, re.I):
        return Certainty.LIKELY
    return None


def _below(lines: list[Line], at: int) -> tuple[str, int]:
    """The value under a line that ends in the keyword: the next line, or a list, or a fence."""
    first = last = next_filled(lines, at + 1)
    if first is None or last is None or _KEYWORD.match(lines[first].text):
        return "", at
    while (following := next_filled(lines, last + 1)) is not None:
        one, other = lines[last], lines[following]
        is_wrapped = following == last + 1 and (
            one.text.endswith(",") or (not _NUMERIC.match(one.text) and _NAME.fullmatch(other.text))
        )
        is_fenced = one.fence is not None and one.fence == other.fence
        is_listed = (one.is_item and other.is_item) or re.match(r"\d+[.)] ", other.text)
        if not (is_listed or is_fenced or is_wrapped):
            break
        if not other.is_item and other.text.endswith((".", "!")) and not one.text.endswith(","):
            break
        last = following
    items = (line.text.rstrip(",") for line in lines[first : last + 1])
    return ", ".join(filter(None, items)), last


READER = QuestionReader((QUERY, ANSWER), USAGE)
