"""What the tables and columns that questions need are called."""

import functools

from clenvs.domains.database.hard.records import YEARS
from clenvs.domains.database.hard.world import Deletion, History, Layout, Ledger, Partition
from clenvs.domains.database.naming import STYLES, naming_of
from clenvs.domains.database.subjects import OWNERS, PARTY, SITE, plural

#: The attribute by whose values a ledger can be partitioned.
SITE_ATTRIBUTE = OWNERS.index(SITE)


class Names:
    """A subject's words in a style. A subject's first fact is its order."""

    def __init__(self, subject: int, style: int) -> None:
        naming = naming_of(subject, style)
        self.subject, self.spell = naming.subject, naming.spell
        self.order = self.subject.facts[0]
        self._fact_prefix, self._dimension_prefix, self._key = STYLES[style][2]
        self.order_key, self.line_key = self.key(self.order), self.key(f"{self.order} line")
        self.dimension_keys, self.lookup_keys = naming.dimension_keys, naming.lookup_keys
        self.dimensions = tuple(self.table(plural(noun)) for noun in self.subject.dimensions)
        self.lookups = tuple(self.table(plural(noun)) for noun in self.subject.attributes)
        self.labels = tuple(self.spell(f"{noun} name") for noun in self.subject.attributes)
        self.profiles = self.table(f"{self.subject.dimensions[PARTY]} profiles")

    def key(self, noun: str) -> str:
        """The column that identifies a thing."""
        return self.spell(f"{noun} {self._key}")

    def table(self, phrase: str) -> str:
        """A table that is no part of a ledger."""
        return self.spell(f"{self._dimension_prefix} {phrase}")

    def source(self, source: str) -> str:
        """The table of one source's parties."""
        return self.table(f"{source} {plural(self.subject.dimensions[PARTY])}")

    def orders(self, system: str, part: str = "") -> str:
        """A ledger's main table, or one partition of it."""
        return self.spell(f"{self._fact_prefix} {system} {plural(self.order)} {part}")

    def beside(self, system: str, noun: str) -> str:
        """A ledger's table of lines, of statuses or of adjustments."""
        return self.spell(f"{self._fact_prefix} {system} {self.order} {plural(noun)}")

    def partitions(self, system: str, partition: Partition, first_year: int) -> list[str]:
        """The tables that a ledger's orders are spread over."""
        parts = {
            Partition.NONE: [""],
            Partition.BY_YEAR: [str(first_year + year) for year in range(YEARS)],
            Partition.BY_SITE: [value.lower() for value in self.subject.values[SITE_ATTRIBUTE]],
        }
        return [self.orders(system, part) for part in parts[partition]]

    def column(self, kind: str, variant: int) -> str:
        """A ledger's ``date``, ``status``, ``quantity`` or ``amount``."""
        synonyms = {
            "date": (f"{self.order} date", "created at", "booked on"),
            "status": ("status", "stage", f"{self.order} status"),
            "quantity": ("quantity", self.subject.units, f"{self.subject.units} count"),
            "amount": ("line amount", "gross amount", "line total"),
        }
        return self.spell(synonyms[kind][variant])

    def mark(self, mark: Deletion | History) -> str:
        """The column that marks a deleted order, or a party's current row."""
        return self.spell(mark.name.lower().replace("_", " "))


spelled = functools.cache(Names)


def names_of(layout: Layout) -> Names:
    """A layout's names."""
    return spelled(layout.subject, layout.style)


def partitions_of(layout: Layout, ledger: Ledger) -> list[str]:
    """The tables that one of a layout's ledgers spreads its orders over."""
    return names_of(layout).partitions(ledger.system, ledger.partition, layout.first_year)
