"""The grammar of a line in an answer that is a table: names, and then their numbers."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from clenvs.core.env.text import values
from clenvs.core.env.text.tools import NotUnderstoodError, quoted

REST = "rest"

_REST = (
    r"(?:(?:all|the) ){0,2}(?:rest|others|(?:other|remaining) (?:products|cohorts)|remaining)|"
    r"everything else|default|(?:every )?other(?: product| cohort)?(?=['\":]|$)"
)
_NUMBER = re.compile(rf"((?<![\d%])-)?({values.DECIMAL})( ?%)?")
_NUMBERS = re.compile(
    rf"(?:[\s,;|\[\]{{}}()'\"/:=~\u2248\u2192]|->|[-\u2013\u2014] |"
    rf"\b(?:and|units?|each|per week)\b|(?<![\d.])-?{values.DECIMAL}(?: ?%)?)*+",
    re.IGNORECASE,
)
#: The week or the month that a number is for.
_COLUMN = re.compile(
    r"\b(?:weeks?|wk|w|months?|m|s|t) ?(\d{1,2})['\"]? ?[:=]|"
    r"\b(\d{1,2})[ -]?(?:m|mo|months?) ?[:=]|"
    r"\bat (\d{1,2}) ?(?:m|mo|months?)\b|['\"](\d{1,2})['\"] ?:",
    re.IGNORECASE,
)
_HEADER = re.compile(r"\|[^|\d]*(?:\|[^|\d]*\d+[^|\d]*){2,}\|?")
#: 1,200 and 0,9 where spaces part the numbers.
_TIGHT_COMMA, _SPACED = re.compile(r"\d,\d"), re.compile(r"\d[,;]? +[\d.]")
_DITTO = re.compile(r"\b(?:same|ditto|likewise)\b", re.IGNORECASE)
_REMARK = re.compile(r"\.(?: |$)|#|//|$")


class Row(NamedTuple):
    """A name, or ``rest``, and its numbers."""

    name: str
    values: list[float]


class RowWords:
    """Reads lines such as ``C05, C17 (old): 90% 80% 70%``."""

    def __init__(self, names: Sequence[str], counts: Sequence[int], shares: bool) -> None:
        self.names, self.counts, self.shares = names, counts, shares
        self._name = re.compile(rf"\b(?:{names[0][0]}(\d{{1,4}})|{_REST})\b", re.IGNORECASE)
        name = rf"\b(?:{names[0][0]}\d{{1,4}}|{_REST})\b"
        self._list = re.compile(
            rf"{name}(?: ?(?:,? and|[-\u2013,/&]|to|through|\.\.)? ?{name})*", re.IGNORECASE
        )
        # A description without digits may stand between the names and a colon or a cell's end.
        self._head = re.compile(
            rf"[\s|{{\['\"]*(?P<names>{self._list.pattern})['\"]?"
            r"(?:(?: ?[|\u2013\u2014-])? [a-z][a-z _&+]*(?=[:|]))?\s*(?P<link>[:=|]?)",
            re.IGNORECASE,
        )

    def named(self, text: str) -> list[str]:
        """The names that a text consists of, with ranges such as P03-P07 spelt out."""
        if not self._list.fullmatch(text):
            return []
        names: list[str] = []
        end, previous = 0, 0
        for found in self._name.finditer(text):
            number = int(found[1] or 0)
            if found[1] and not 1 <= number <= len(self.names):
                ends = f"{self.names[0]} to {self.names[-1]}"
                raise NotUnderstoodError(f"There is no {found[0]}: use {ends}.")
            if re.search(r"[-\u2013.]|to|through", text[end : found.start()], re.IGNORECASE):
                if not 0 < previous < number:
                    raise NotUnderstoodError(f"{quoted(text)} is no range of names.")
                names += self.names[previous : number - 1]
            names.append(self.names[number - 1] if found[1] else REST)
            end, previous = found.end(), number
        return names

    def numbers(self, text: str) -> tuple[list[float], str]:
        """The numbers that a text opens with, and what follows them."""
        listed = next(_NUMBERS.finditer(text))[0]
        if _TIGHT_COMMA.search(listed) and _SPACED.search(listed):
            raise NotUnderstoodError(f"{quoted(listed.strip())} has commas within its numbers.")
        found, rest = _NUMBER.findall(listed), text[len(listed) :]
        if not self.shares and any(percent for *_, percent in found):
            return [], text
        numbers = [float(sign + digits) / (100 if share else 1) for sign, digits, share in found]
        is_apart = not rest or _REMARK.match(rest) or re.search(r"[-,;|\u2013\u2014]\s*$", listed)
        return (numbers, rest) if is_apart else ([], text)

    def joined(self, texts: dict[int, str]) -> Iterator[tuple[int, int, str]]:
        """Each line's first and last number and text, with the bare numbers under it joined on."""
        first, last, text = None, 0, ""
        for number, own in texts.items():
            if _HEADER.fullmatch(own) and not self._name.search(own):
                _check_order(re.findall(r"\d+", own), own)
                own = ""
            goes_on = number == last + 1 and self._head.match(text)
            if first is not None and goes_on and _NUMBERS.fullmatch(_COLUMN.sub(" ", own)):
                last, text = number, f"{text} {own}"
                continue
            if first is not None:
                yield first, last, text
            first, last, text = number, number, own
        if first is not None:
            yield first, last, text

    def rows(self, text: str) -> tuple[list[Row], str]:
        """The rows that a line opens with, and the prose that is left of it."""
        rows: list[Row] = []
        if self._head.match(text):
            text = values.without_asides(text)
        while head := self._head.match(text):
            following = self._name.search(text, head.end())
            end = following.start() if following else len(text)
            own = text[head.end() : end]
            numbers, rest = self.numbers(_COLUMN.sub(" ", own))
            if not numbers or (following and not rest and not re.search(r"[\d%\W]\s*$", own)):
                break
            _check_order([max(each) for each in _COLUMN.findall(own)], text)
            rows += [Row(name, numbers) for name in self.named(head["names"])]
            text = rest.lstrip(". ") + text[end:]
        return rows, text

    def may_add(self, text: str, rows: dict[str, list[float]], is_after: bool) -> bool:
        """Whether prose gives numbers that ``rows`` lack. Before the rows it is mostly thought."""
        bare = re.fullmatch(r"(?:[^:]{1,30}:)?([^A-Za-z]*)", text)
        if is_after and bare and not self._name.search(text):
            count = len(_NUMBER.findall(bare[1])) * (self.shares or "%" not in text)
            return count in self.counts or (count > 0 and ":" not in text)
        head = self._head.match(text)
        text = values.without_asides(text) if head else re.sub(r"\([^()]*\)", " ", text)
        for found in self._list.finditer(text):
            clause = re.split(r"\. ", self._name.split(text[found.end() :])[0])[0]
            numbers = self.numbers(re.sub(r"^[^\d.]*|[^\d%]*$", "", clause))[0]
            is_full = len(numbers) == max(self.counts)
            is_single, is_ditto = numbers and 1 in self.counts, _DITTO.search(text)
            is_row = bool(head and head["link"] and found.start() == head.start("names"))
            for name in self.named(found[0]) if is_after or is_row or is_full else ():
                if name in rows:
                    is_new = is_after and is_full and numbers != rows[name]
                    is_set = re.match(r" (?:should be|to|is now|becomes) \d", clause)
                    if is_new or (is_after and is_set):
                        return True
                elif is_row and not (self.shares and "pooled" in clause and REST not in rows):
                    return is_after or bool(re.match(r"\W*\d", clause))
                elif is_full or (is_after and (is_single or (name != REST and is_ditto))):
                    return True
        return False


def _check_order(columns: list[str], text: str) -> None:
    if [int(column[:9]) for column in columns] != sorted(int(column[:9]) for column in columns):
        raise NotUnderstoodError(f"{quoted(text)} does not go from the earliest to the latest.")
