"""Writes the sales into a ledger's tables."""

import numpy as np

from clenvs.core.batches import Array
from clenvs.domains.database.hard.columns import NEVER, Columns, keys, select, typed_by_hand
from clenvs.domains.database.hard.naming import SITE_ATTRIBUTE, Names, names_of, partitions_of
from clenvs.domains.database.hard.policies import ADJUSTMENTS
from clenvs.domains.database.hard.records import Lines, company_of, lines_of
from clenvs.domains.database.hard.world import (
    SYSTEMS,
    Adjustments,
    Clock,
    Deletion,
    Layout,
    Ledger,
    Partition,
)
from clenvs.domains.database.subjects import ITEM, PARTY, SITE, STATUSES

_FIRST_ORDER, _FIRST_LINE = 100_001, 500_001


def ledger_tables(world: int, layout: Layout, ledger: Ledger) -> dict[str, Columns]:
    """All of a ledger's tables."""
    names, lines = names_of(layout), lines_of(world)
    is_held = lines.month < 12 * layout.first_year + ledger.months
    lines = lines.take(is_held & ~lines.deleted if ledger.deletion is Deletion.NONE else is_held)
    orders, details = _orders(names, ledger, lines), _lines(names, ledger, lines)
    tables = _adjustments(names, ledger, lines)
    if ledger.is_flat:
        orders, rows = orders | details, np.arange(len(lines.line))
    else:
        tables[names.beside(ledger.system, "line")] = details
        rows = np.unique(lines.order, return_index=True)[1]
    if ledger.has_duplicates:
        rows = np.repeat(rows, 1 + lines.repeated[rows])
    if ledger.is_coded:
        codes = _codes(ledger)
        labels = np.array(names.subject.statuses)
        explained = {names.spell("code"): codes, names.spell("label"): labels}
        tables[names.beside(ledger.system, "status")] = select(explained, np.argsort(codes))

    parts = {
        Partition.NONE: np.zeros_like(lines.line),
        Partition.BY_YEAR: lines.month // 12 - layout.first_year,
        Partition.BY_SITE: company_of(world).attributes[SITE_ATTRIBUTE][lines.links[SITE]],
    }[ledger.partition][rows]
    for part, name in enumerate(partitions_of(layout, ledger)):
        if (parts == part).any():
            tables[name] = select(orders, rows[parts == part])
    return tables


def _orders(names: Names, ledger: Ledger, lines: Lines) -> Columns:
    """What is true of each line's order."""
    columns = {
        names.order_key: keys(lines.order, _FIRST_ORDER),
        names.dimension_keys[PARTY]: keys(lines.links[PARTY]),
        names.dimension_keys[SITE]: keys(lines.links[SITE]),
        names.column("date", ledger.variant): _dates(ledger.clock, lines),
        names.column("status", ledger.variant): _codes(ledger)[lines.status]
        if ledger.is_coded
        else typed_by_hand(names.subject.statuses, lines.status, lines.order),
    }
    if ledger.deletion is not Deletion.NONE:
        columns[names.mark(ledger.deletion)] = {
            Deletion.IS_DELETED: lines.deleted,
            Deletion.IS_ACTIVE: ~lines.deleted,
            Deletion.DELETED_AT: np.where(lines.deleted, lines.day + 1, NEVER),
        }[ledger.deletion]
    return columns


def _lines(names: Names, ledger: Ledger, lines: Lines) -> Columns:
    columns = {
        names.line_key: keys(lines.line, _FIRST_LINE),
        names.order_key: keys(lines.order, _FIRST_ORDER),
        names.dimension_keys[ITEM]: keys(lines.links[ITEM]),
        names.column("quantity", ledger.variant): lines.quantity.astype(np.int32),
        names.column("amount", ledger.variant): _money(ledger, lines.cents),
    }
    if ledger.adjustments is Adjustments.COLUMNS:
        for kind, cents in zip(ADJUSTMENTS, lines.adjustments, strict=True):
            columns[names.spell(f"{kind} amount")] = np.ma.array(
                _money(ledger, cents), mask=cents == 0
            )
    return columns


def _adjustments(names: Names, ledger: Ledger, lines: Lines) -> dict[str, Columns]:
    rows, kinds = np.nonzero(lines.adjustments.T)
    key = {names.line_key: keys(lines.line[rows], _FIRST_LINE)}
    amount = {names.spell("amount"): _money(ledger, lines.adjustments[kinds, rows])}
    if ledger.adjustments is Adjustments.ROWS:
        kind = {names.spell("kind"): np.array(list(ADJUSTMENTS), object)[kinds]}
        return {names.beside(ledger.system, "adjustment"): key | kind | amount}
    if ledger.adjustments is Adjustments.TABLES:
        return {
            names.beside(ledger.system, name): select(key | amount, kinds == number)
            for number, name in enumerate(ADJUSTMENTS)
        }
    return {}


def _dates(clock: Clock, lines: Lines) -> Array:
    if clock is Clock.EPOCH_SECONDS:  # at some time in business hours, by UTC
        return lines.day.astype("M8[s]").astype(np.int64) + 36_000 + lines.order * 7919 % 21_600
    if clock is Clock.YYYYMMDD:
        day = (lines.day - lines.day.astype("M8[M]")).astype(int) + 1
        return (lines.month // 12 * 10_000 + (lines.month % 12 + 1) * 100 + day).astype(np.int32)
    return lines.day


def _money(ledger: Ledger, cents: Array) -> Array:
    return cents if ledger.in_cents else cents / 100


def _codes(ledger: Ledger) -> Array:
    """Each system numbers the statuses in its own way."""
    return keys(np.random.default_rng(SYSTEMS.index(ledger.system)).permutation(STATUSES))
