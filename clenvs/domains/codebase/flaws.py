"""The kinds of bug, and the places in a source where one could be.

Everything here is read from the text alone, so it says nothing about which place is wrong.
"""

import functools
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from clenvs.domains.codebase.vocabulary import SUBJECTS

#: Kinds that swap one spelling for another. Either may be right: it depends on the project.
SWAPS = {
    "boundary": [(" >= ", " > "), (" <= ", " < ")],
    "sign": [(" + ", " - ")],
    "extreme": [("min(", "max(")],
    "logic": [(" and ", " or ")],
    "quantifier": [("any(", "all(")],
    "negation": [(" == ", " != ")],
    "sort order": [("reverse=False", "reverse=True")],
    "wrong end": [("[0]", "[-1]"), ("[1:]", "[:-1]")],
    "off by one": [("start=0", "start=1")],
    "wrong field": [(f'["{s.amounts[0]}"]', f'["{s.amounts[1]}"]') for s in SUBJECTS],
    "wrong setting": [(".LOW_", ".HIGH_")],
    "wrong helper": [("_down(", "_up(")],
    "letter case": [(".lower()", ".upper()")],
}
#: Swaps that are right in one form all over a project, with the convention that says which.
CONVENTIONAL = {
    "boundary": "bound",
    "wrong helper": "round",
    "wrong field": "field",
    "letter case": "case",
}
#: Kinds that are wrong in any project, so that they can be seen without knowing it.
SLIPS = ("true division", "lost return")
KINDS = (*SWAPS, *SLIPS)

#: For a spelling: its kind, its form, and what takes its place.
_CHANGES = {
    pair[form]: (kind, form, pair[1 - form])
    for kind, pairs in SWAPS.items()
    for pair in pairs
    for form in (0, 1)
} | {" // ": ("true division", 0, " / "), " / ": ("true division", 1, " // ")}
_SPELLINGS = re.compile("|".join(r"\b" * s[0].isalpha() + re.escape(s) for s in _CHANGES))
_RETURN = "    return "


class Site(NamedTuple):
    """A change of one line. Making it twice gives the source back."""

    function: str
    kind: str
    #: Which of the kind's two spellings stands there now. For a slip, 1 is the wrong one.
    form: int
    line: int  # from 0
    replacement: str
    #: 24 bits that name the place, whatever its form and whichever file holds the function.
    signature: int

    def applied(self, source: str) -> str:
        """The source with this change."""
        lines = source.split("\n")
        lines[self.line] = self.replacement
        return "\n".join(lines)


@functools.lru_cache(maxsize=4096)
def sites(source: str) -> tuple[Site, ...]:
    """Every place where a bug could be planted, or has been."""
    found, seen = [], Counter[tuple[str, str]]()
    for function, number, kind, form, replacement in _changes(source.split("\n")):
        seen[function, kind] += 1
        signature = zlib.crc32(f"{function} {kind} {seen[function, kind]}".encode()) >> 8
        found.append(Site(function, kind, form, number, replacement, signature))
    return tuple(found)


def patches(source: str) -> tuple[Site, ...]:
    """The changes that might be a fix: every swap, and the repair of any slip."""
    return tuple(site for site in sites(source) if site.form or site.kind in SWAPS)


def is_variant(source: str, other: str) -> bool:
    """Whether two sources differ in nothing but the spellings of the kinds of bug."""
    return _skeleton(source) == _skeleton(other)


def _skeleton(source: str) -> str:
    def first_form(match: re.Match[str]) -> str:
        _, form, other = _CHANGES[match[0]]
        return other if form else match[0]

    return _SPELLINGS.sub(first_form, source).replace(_RETURN, "    ")


def _changes(lines: list[str]) -> Iterator[tuple[str, int, str, int, str]]:
    function = ""
    for number, line in enumerate(lines):
        if line.startswith("def "):
            function = line[4:].partition("(")[0]
        elif function and line.startswith("    ") and not line.startswith('    """'):
            for match in _SPELLINGS.finditer(line):
                kind, form, other = _CHANGES[match[0]]
                changed = line[: match.start()] + other + line[match.end() :]
                yield function, number, kind, form, changed
            if not any(lines[number + 1 : number + 2]):  # the function's last line
                if line.startswith(_RETURN):
                    yield function, number, "lost return", 0, "    " + line.removeprefix(_RETURN)
                else:
                    yield function, number, "lost return", 1, _RETURN + line.lstrip()
