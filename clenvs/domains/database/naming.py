"""What tables and columns are called.

Every table and column that a warehouse could have has a *slot*, a number that means the same in all
worlds. A world's naming spells each slot, whether or not the warehouse has it just now.
"""

import functools
import itertools
import re

from clenvs.domains.database.subjects import ATTRIBUTES, FACTS, SUBJECTS, plural

#: A fact's table, and each kind of column, goes by one of this many names.
VARIANTS = 3
#: After a fact's table names come the table split off from it, and the table of its status codes.
DETAILS, CODES = VARIANTS, VARIANTS + 1
DIMENSION = FACTS * (CODES + 1)
LOOKUP = DIMENSION + 3
STAFF = LOOKUP + ATTRIBUTES
LOG = STAFF + 1
TABLES = LOG + 1

#: The kinds of column. ``ATTRIBUTE`` is the first of several.
MONEY, QUANTITY, DATE, STATUS, DELETED, ATTRIBUTE = range(6)
COLUMNS = (ATTRIBUTE + ATTRIBUTES) * VARIANTS

# The prefixes of facts' tables and of the others, and the word for a key.
_HOUSES = (("", "", "id"), ("fct", "dim", "key"), ("tbl", "tbl", "no"), ("dw", "ref", "id"))
STYLES = tuple(
    itertools.product(("full", "consonants", "clipped"), ("snake", "camel", "upper"), _HOUSES)
)

_SHORT = {
    "amount": "amt", "total": "tot", "charge": "chg", "quantity": "qty", "count": "cnt",
    "created": "crt", "event": "evt", "time": "tm", "logged": "lgd", "status": "st",
    "statuses": "st", "stage": "stg", "outcome": "outc", "deleted": "del", "active": "act",
    "name": "nm", "label": "lbl", "details": "dtl", "code": "cd", "price": "prc", "main": "main",
}  # fmt: skip


def table_slot(fact: int, variant: int) -> int:
    """The slot of one of a fact's tables. ``variant`` may be ``DETAILS`` or ``CODES`` too."""
    return fact * (CODES + 1) + variant


def column_slot(kind: int, variant: int) -> int:
    """The slot of one name for a kind of column."""
    return kind * VARIANTS + variant


class Naming:
    """A subject's words in a style."""

    def __init__(self, subject: int, style: int) -> None:
        self.subject = words = SUBJECTS[subject]
        self._length, self._case, (big, small, key) = STYLES[style]
        tables = []
        for fact in words.facts:
            tables += [f"{big} {plural(fact)} {suffix}" for suffix in ("", "v2", "main")]
            tables += [f"{big} {fact} details", f"{small} {fact} statuses"]
        tables += [f"{small} {plural(noun)}" for noun in (*words.dimensions, *words.attributes)]
        tables += [f"{small} employees", f"{big} audit log"]
        columns = [
            *("amount", "total", "charge"),
            *("quantity", words.units, f"{words.units} count"),
            *("created at", "event time", "logged on"),
            *("status", "stage", "outcome"),
            *("is deleted", "is active", "deleted at"),
            *(f"{noun} {suffix}" for noun in words.attributes for suffix in ("", "name", "label")),
        ]
        self.tables = tuple(map(self.spell, tables))
        self.columns = tuple(map(self.spell, columns))
        self.fact_keys, self.dimension_keys, self.lookup_keys = (
            tuple(self.spell(f"{noun} {key}") for noun in nouns)
            for nouns in (words.facts, words.dimensions, words.attributes)
        )
        self.staff_key = self.spell(f"employee {key}")

    def spell(self, phrase: str) -> str:
        """A phrase as an identifier."""
        words = [self._shorten(word) for word in phrase.split()]
        if self._case == "camel":
            return words[0] + "".join(word.title() for word in words[1:])
        return "_".join(words).upper() if self._case == "upper" else "_".join(words)

    def _shorten(self, word: str) -> str:
        if self._length == "full" or len(word) <= 3:
            return word
        if word in _SHORT:
            return _SHORT[word]
        if self._length == "clipped":
            return word[:4]
        return (word[0] + re.sub("[aeiou]", "", word[1:]))[:5]


naming_of = functools.cache(Naming)
