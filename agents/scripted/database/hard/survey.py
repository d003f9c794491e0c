"""Finds a warehouse's layout in its catalogue, by knowing what tables can be called."""

import itertools
from collections.abc import Callable, Iterable
from typing import TypeVar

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


def list_ledgers(subject: int, ask: Ask) -> tuple[str, dict[str, int]]:
    """The catalogue's checksum, and the rows in each table that is named after the orders."""
    stems = {spelled(subject, n).spell(spelled(subject, n).order)[:4] for n in range(len(STYLES))}
    pattern = "|".join(sorted({stem.lower() for stem in stems}))
    checksum, *entries = _read(
        f"SELECT {CHECKSUM} || ',' || string_agg(table_name || ':' || estimated_size, ',') "
        f"FROM duckdb_tables() WHERE regexp_matches(table_name, '{pattern}', 'i')",
        ask,
    ).split(",")
    return checksum, {name: int(rows) for name, rows in (each.split(":") for each in entries)}


def find_layout(subject: int, sizes: dict[str, int], ask: Ask) -> Layout:
    """The layout, whose live ledger is the one with the most lines. Stale ones are left out."""
    style = next(n for n in range(len(STYLES)) if _ledgers(spelled(subject, n), sizes))
    names = spelled(subject, style)
    _, system, partition, year = max(_ledgers(names, sizes), key=lambda found: found[0])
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


def _ledgers(names: Names, sizes: dict[str, int]) -> list[tuple[int, str, Partition, int]]:
    """Each ledger whose partitions are all there: its lines, system, partition and first year."""
    found = []
    systems = [s for s in SYSTEMS if any(name.startswith(names.orders(s)) for name in sizes)]
    for system, partition, year in itertools.product(systems, Partition, FIRST_YEARS):
        tables = names.partitions(system, partition, year)
        if all(name in sizes for name in tables):
            lines = sizes.get(names.beside(system, "line"), sum(sizes[name] for name in tables))
            found.append((lines, system, partition, year))
    return found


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
        start = f"{len(text) + 1} + {_WIDTH} * n"
        page = ask(
            f"SELECT substr(({sql}) || '$', {start}, {_WIDTH}) AS t FROM range({_ROWS}) r(n) ORDER BY n"
        )
        text += "".join(cell for (cell,) in page.rows)
    return text[:-1]
