"""Finds a warehouse's layout in its catalogue, by knowing what tables can be called."""

import functools
import itertools
from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeVar

from clenvs.domains.database.hard.naming import Names, spelled
from clenvs.domains.database.hard.records import FIRST_YEARS
from clenvs.domains.database.hard.world import (
    SYSTEMS,
    Adjustments,
    Clock,
    Deletion,
    History,
    Layout,
    Ledger,
    Partition,
)
from clenvs.domains.database.naming import STYLES, VARIANTS
from clenvs.domains.parts.sql.result import Result

#: Runs a statement.
Ask = Callable[[str], Result]

#: An expression that changes with any table's name or columns.
CHECKSUM = "(SELECT bit_xor(hash(sql)) FROM duckdb_tables())"

# A long text is read as rows of this width, so many to a result: all that the caps let through.
_WIDTH, _ROWS = 355, 4
_CLOCKS = {"D": Clock.DATE, "B": Clock.EPOCH_SECONDS, "I": Clock.YYYYMMDD}  # by a type's initial

_Mark = TypeVar("_Mark", Deletion, History)


class _Candidate(NamedTuple):
    """A ledger that might exist."""

    style: int
    system: str
    partition: Partition
    first_year: int

    def partitions(self, subject: int) -> list[str]:
        return spelled(subject, self.style).partitions(self.system, self.partition, self.first_year)

    def lines(self, subject: int, sizes: dict[str, int]) -> int:
        """How many lines it holds, or 0 if it lacks a partition."""
        rows = [sizes.get(name, 0) for name in self.partitions(subject)]
        own_table = spelled(subject, self.style).beside(self.system, "line")
        return sizes.get(own_table, sum(rows)) if all(rows) else 0


def list_ledgers(subject: int, ask: Ask) -> tuple[str, dict[str, int]]:
    """The catalogue's checksum, and the rows in each table that is named after the orders."""
    styles = (spelled(subject, style) for style in range(len(STYLES)))
    pattern = "|".join(sorted({names.spell(names.order)[:4].lower() for names in styles}))
    checksum, *entries = _read(
        f"SELECT {CHECKSUM} || ',' || string_agg(table_name || ':' || estimated_size, ',') "
        f"FROM duckdb_tables() WHERE regexp_matches(table_name, '{pattern}', 'i')",
        ask,
    ).split(",")
    return checksum, {name: int(rows) for name, rows in (each.split(":") for each in entries)}


def find_layout(subject: int, sizes: dict[str, int], ask: Ask) -> Layout:
    """The layout, whose live ledger is the one with the most lines. Stale ones are left out."""
    ledgers = [_ledgers(subject)[name] for name in sizes if name in _ledgers(subject)]
    style, system, partition, year = max(ledgers, key=lambda each: each.lines(subject, sizes))
    names = spelled(subject, style)
    lines, orders = names.beside(system, "line"), names.partitions(system, partition, year)[0]
    types = _types([orders, lines, names.profiles, *names.dimensions, *names.lookups], ask)
    variant = next(n for n in range(VARIANTS) if names.column("date", n) in types)
    adjustments = Adjustments.COLUMNS
    if names.beside(system, "adjustment") in sizes:
        adjustments = Adjustments.ROWS
    elif names.beside(system, "refund") in sizes:
        adjustments = Adjustments.TABLES
    live = Ledger(
        system,
        is_flat=lines not in sizes,
        partition=partition,
        adjustments=adjustments,
        is_coded=names.beside(system, "status") in sizes,
        in_cents=types[names.column("amount", variant)] == "B",
        clock=_CLOCKS[types[names.column("date", variant)]],
        deletion=_mark(Deletion.NONE, names, types),
        variant=variant,
    )
    snowflaked = tuple(key in types for key in names.lookup_keys)
    history = _mark(History.NONE, names, types)
    return Layout(subject, style, year, live, snowflaked, history, names.spell("source") in types)


@functools.cache
def _ledgers(subject: int) -> dict[str, _Candidate]:
    """Every ledger that a subject's warehouse could have, by the name of its first partition."""
    candidates = itertools.product(range(len(STYLES)), SYSTEMS, Partition, FIRST_YEARS)
    return {each.partitions(subject)[0]: each for each in map(_Candidate._make, candidates)}


def _types(tables: Iterable[str], ask: Ask) -> dict[str, str]:
    """The initial of the type of each column that any of these tables has."""
    listed = ", ".join(f"'{name}'" for name in tables)
    text = _read(
        "SELECT string_agg(column_name || ':' || data_type[1], ',') "
        f"FROM duckdb_columns() WHERE table_name IN ({listed})",
        ask,
    )
    return dict(entry.split(":") for entry in text.split(","))


def _mark(none: _Mark, names: Names, types: dict[str, str]) -> _Mark:
    return next((mark for mark in type(none) if names.mark(mark) in types), none)


def _read(sql: str, ask: Ask) -> str:
    """The one long text that a statement gives, in as many queries as it takes."""
    text = ""
    while not text.endswith("$"):
        piece = f"substr(({sql}) || '$', {len(text) + 1} + {_WIDTH} * n, {_WIDTH})"
        page = ask(f"SELECT {piece} AS t FROM range({_ROWS}) r(n) ORDER BY n")
        if page.error:  # on a busy machine even this could be stopped: don't ask for ever
            raise RuntimeError(f"the catalogue can't be read: {page.error}")
        text += "".join(cell for (cell,) in page.rows)
    return text[:-1]
