"""Reads numbers and names as people and language models write them: whole, or not at all."""

import math
import re
from collections.abc import Sequence

from clenvs.core.env.text.tools import NotUnderstoodError, quoted

#: A number without a sign or a separator of thousands.
DECIMAL = r"(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,3})?"

_ASIDE = re.compile(r"\((?=[^()]*[a-z])[^()]*\)", re.IGNORECASE)
_HEDGE = re.compile(r"\b(?:or|maybe|perhaps|possibly|either|also|alternatively)\b", re.IGNORECASE)
_GIVING_UP = re.compile(
    r"\W*(?:unknown|no idea|none|null|n/?a|pass|skip|(?:i )?(?:don.t know|give up))\W*", re.I
)
_NUMBER = re.compile(
    r"(?<![\w.])(?P<sign>[-+\u2212\u2013]?)(?:US)?[$€£]?(?P<digits>"
    r"[1-9][0-9]{0,2}(?P<gap>[,_' \u00a0\u2009\u202f])[0-9]{3}(?:(?P=gap)[0-9]{3})*(?![0-9])"
    rf"(?:\.[0-9]+)?|{DECIMAL})"
)
_SIGNS = r"minus|negative|decrease|decline|drop|fall|fell|down|loss|less|lower|fewer"
#: Remarks in brackets that are part of the move.
_AMENDING = re.compile(
    r"(?:if|unless|tied)\b|(?:and|plus|except|but)\b.*\d|[\d, -]+(?:too|as well)$|"
    r"(?:not|excluding|without|minus) (?:bins? )?[\d, -]+$|"
    rf"(?:in |an? )?(?:cents|thousands?|\w*illions?|{_SIGNS})$",
    re.IGNORECASE,
)
#: What would make the value another than the number, just before it and just after it.
_ALTERED_BY = re.compile(rf"\b(?:not|than|under|over|least|most|{_SIGNS})\b|[-<>\u2212/*^\\]", re.I)
_ALTERED_AFTER = re.compile(
    rf"\w|[^a-z]*\d|\s*[/*^\u00d7\\]|[\s%]*(?:k|m|mn|bn?|\w*illion|thousand|hundred|cents?|x|"
    rf"{_SIGNS})\b|.*\b(?:to|and|plus|minus|times|by) \W?\d|.*=",
    re.IGNORECASE,
)
_SEPARATOR = re.compile(r",(?![0-9]{3}\b)|[;>\u2192\n]|\b(?:and|then)\b|(?<!\S)[0-9]{1,2}[.)] ")
_REMARK = re.compile(
    r"(?:with|at|by|because|since|as|which|having|in (?:that )?order|\d[\d,.]*)\b", re.I
)


def without_asides(text: str) -> str:
    """A text without its remarks in brackets. Raises ``NotUnderstoodError`` if one hedges."""
    for aside in _ASIDE.findall(text):
        if _HEDGE.match(aside[1:]) or _AMENDING.match(aside[1:-1]):
            raise NotUnderstoodError(f"{quoted(aside)} leaves the move open.")
    return _ASIDE.sub(" ", text)


def gives_up(text: str) -> bool:
    """Whether an answer is ``unknown``, or the like."""
    return bool(_GIVING_UP.fullmatch(text))


def read_number(text: str) -> float:
    """The one number that a text gives. Raises ``NotUnderstoodError``.

    Units and remarks may follow. ``%`` and ``$`` are dropped, and ``1.2k`` or ``7/2`` is refused.
    """
    plain = re.split(r"(?<=\.) +(?=[A-Z])", without_asides(text))[0].strip()
    if found := _NUMBER.search(plain):
        before, after = plain[: found.start()], plain[found.end() :]
        is_open = _HEDGE.search(plain) or _ALTERED_BY.search(before) or _ALTERED_AFTER.match(after)
        # After words, a first number may be a year: "in 2021 it was 5".
        is_open = is_open or (re.search(r"[a-z]{2}", before) and re.search(r"\d", after))
        digits = found["digits"].replace(found["gap"] or " ", "")
        if not is_open and not re.search(r"\d", before) and math.isfinite(value := float(digits)):
            return value if found["sign"] in "+" else -value
    raise NotUnderstoodError(f"{quoted(text)} is not just one number, in plain digits.")


def read_names(text: str, names: Sequence[str]) -> list[str]:
    """What a text lists, in order: each of ``names`` in its own spelling, others as written.

    Raises ``NotUnderstoodError`` for a hedge, and for a name within a remark.
    """
    if "|" in text:
        raise NotUnderstoodError("Give the names in a line, and not in a table.")
    found: list[str] = []
    known = {name.casefold(): name for name in sorted(names, key=len, reverse=True)}

    def hide(match: re.Match[str]) -> str:  # a name may hold a comma, a full stop or "and"
        found.append(known.get(match[0].casefold(), match[0]))
        return f"\0{len(found) - 1}\0"

    pattern = rf"(?<![^\W_])(?:{'|'.join(map(re.escape, known.values())) or '(?!)'})(?![^\W_])"
    plain = re.sub(pattern, hide, without_asides(text.replace("\0", "")), flags=re.IGNORECASE)
    plain = re.split(r"(?<=\D\.) +(?![0-9])", plain)[0]
    listed: list[str] = []
    for item in _SEPARATOR.split(plain):
        item, named = item.strip(" .[]\"'"), re.findall(r"\0(\d+)\0", item)
        is_remark = bool(listed and _REMARK.match(item))
        is_crowded = len(named) > 1 and re.search(r"[a-z]", item, re.IGNORECASE)
        if (
            _HEDGE.search(item)
            or re.search(r"\bnot\b", item)
            or is_crowded
            or (is_remark and named)
        ):
            raise NotUnderstoodError(f"{quoted(text)} is not just the names that are asked for.")
        if item and not is_remark:
            listed += [found[int(index)] for index in named] or [item]
    if not listed:
        raise NotUnderstoodError(f"{quoted(text)} names nothing.")
    return listed
