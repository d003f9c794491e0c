"""Writes a world's records into the tables of a layout, with all their quirks."""

import functools
from collections.abc import Callable

import numpy as np

from clenvs.core.batches import Array
from clenvs.domains.database import naming as slots
from clenvs.domains.database.naming import column_slot, table_slot
from clenvs.domains.database.records import company_of, records_of
from clenvs.domains.database.subjects import ITEM, OWNERS, SITE, VALUES
from clenvs.domains.database.world import (
    IN_FACT,
    IN_LOOKUP,
    ISO,
    SECONDS,
    Layout,
    Storage,
    layout_of,
)

Columns = dict[str, Array]

_FIRST_KEY = 100_001
_DAY = 86_400
_NEVER = np.datetime64("NaT", "D")
_STAFF, _LOGINS = 240, 2000


def builders(layout: Layout) -> dict[str, Callable[[], Columns]]:
    """Each table's name, in order, and a function that makes its columns."""
    bind = functools.partial
    made: dict[int, Callable[[], Columns]] = {
        slots.STAFF: bind(_staff, layout),
        slots.LOG: bind(_log, layout),
    }
    first = layout_of(layout.world, 0)  # a copy keeps the schema that it was made under
    for storage in layout.stale:
        made[table_slot(storage.fact, storage.table)] = bind(_fact, first, storage)
    for storage in layout.live:
        made[table_slot(storage.fact, storage.table)] = bind(_fact, layout, storage)
        if storage.split:
            made[table_slot(storage.fact, slots.DETAILS)] = bind(_details, layout, storage)
        if any(storage.codes):
            made[table_slot(storage.fact, slots.CODES)] = bind(_codes, layout, storage)
    for attribute, place in enumerate(layout.places):
        made[slots.DIMENSION + OWNERS[attribute]] = bind(_dimension, layout, OWNERS[attribute])
        if place == IN_LOOKUP:
            made[slots.LOOKUP + attribute] = bind(_lookup, layout, attribute)
    names = layout.naming.tables
    return {names[slot]: made[slot] for slot in sorted(made, key=names.__getitem__)}


def all_tables(layout: Layout) -> dict[str, Columns]:
    """The whole warehouse."""
    return {name: build() for name, build in builders(layout).items()}


def _fact(layout: Layout, storage: Storage) -> Columns:
    naming, records = layout.naming, records_of(layout.world, storage.fact)
    rows = _kept(layout, storage)
    if storage.duplicated:
        rows = np.repeat(rows, 1 + records.repeated[rows])
    links = [link[rows] for link in records.links]
    columns = {naming.fact_keys[storage.fact]: rows + _FIRST_KEY}
    for key, link in zip(naming.dimension_keys, links, strict=True):
        columns[key] = link.astype(np.int32) + 1

    seconds = records.seconds[rows].astype(np.int64)
    days = (seconds // _DAY).astype("M8[D]")
    times = days if storage.clock == ISO else seconds * (1 if storage.clock == SECONDS else 1000)
    columns[naming.columns[column_slot(slots.DATE, storage.date)]] = times
    words = np.array(naming.subject.statuses, object)
    statuses = np.array(storage.codes, np.int32) if any(storage.codes) else words
    status = statuses[records.status[rows]]
    columns[naming.columns[column_slot(slots.STATUS, storage.status)]] = status
    if not storage.split:
        columns |= _measures(layout, storage, rows)
    for attribute, place in enumerate(layout.places):
        if place == IN_FACT:
            values = company_of(layout.world).attributes[attribute]
            columns |= _labelled(layout, attribute, values[links[OWNERS[attribute]]])
    if storage.deleted:
        gone, variant = records.deleted[rows], storage.deleted - 1
        mark = gone if variant == 0 else ~gone if variant == 1 else np.where(gone, days + 1, _NEVER)
        columns[naming.columns[column_slot(slots.DELETED, variant)]] = mark
    return columns


def _details(layout: Layout, storage: Storage) -> Columns:
    rows = _kept(layout, storage)
    key = layout.naming.fact_keys[storage.fact]
    return {key: rows + _FIRST_KEY, **_measures(layout, storage, rows)}


def _kept(layout: Layout, storage: Storage) -> Array:
    deleted = records_of(layout.world, storage.fact).deleted
    rows = np.arange(int(len(deleted) * storage.share))
    return rows if storage.deleted else rows[~deleted[: len(rows)]]


def _measures(layout: Layout, storage: Storage, rows: Array) -> Columns:
    records, names = records_of(layout.world, storage.fact), layout.naming.columns
    quantity, cents = records.quantity[rows].astype(np.int32), records.cents[rows].astype(np.int64)
    return {
        names[column_slot(slots.QUANTITY, storage.quantity)]: quantity,
        names[column_slot(slots.MONEY, storage.money)]: cents if storage.cents else cents / 100,
    }


def _codes(layout: Layout, storage: Storage) -> Columns:
    naming, order = layout.naming, np.argsort(storage.codes)
    return {
        naming.spell("code"): np.array(storage.codes, np.int32)[order],
        naming.spell("label"): np.array(naming.subject.statuses)[order],
    }


def _dimension(layout: Layout, dimension: int) -> Columns:
    naming, company = layout.naming, company_of(layout.world)
    columns = {naming.dimension_keys[dimension]: _keys(company.sizes[dimension])}
    for attribute, values in enumerate(company.attributes):
        if OWNERS[attribute] == dimension and layout.places[attribute] == IN_LOOKUP:
            columns[naming.lookup_keys[attribute]] = values.astype(np.int32) + 1
        elif OWNERS[attribute] == dimension:
            columns |= _labelled(layout, attribute, values)
    if dimension == ITEM:  # in dollars by name, so that a fact's unit can be found by comparing
        columns[naming.spell("price usd")] = company.prices / 100
    return columns


def _lookup(layout: Layout, attribute: int) -> Columns:
    key = layout.naming.lookup_keys[attribute]
    return {key: _keys(VALUES), **_labelled(layout, attribute, np.arange(VALUES))}


def _labelled(layout: Layout, attribute: int, values: Array) -> Columns:
    naming = layout.naming
    name = naming.columns[column_slot(slots.ATTRIBUTE + attribute, layout.labels[attribute])]
    return {name: np.array(naming.subject.values[attribute], object)[values]}


def _staff(layout: Layout) -> Columns:
    """No question needs this table or the next, as in any real warehouse."""
    naming, keys = layout.naming, _keys(_STAFF)
    return {
        naming.staff_key: keys,
        naming.dimension_keys[SITE]: 1 + keys % company_of(layout.world).sizes[SITE],
        naming.spell("role"): np.array(["clerk", "clerk", "analyst", "manager"])[keys // 7 % 4],
    }


def _log(layout: Layout) -> Columns:
    naming, records = layout.naming, records_of(layout.world, 0)
    rows = np.linspace(0, len(records.seconds) - 1, _LOGINS).astype(int)
    return {
        naming.staff_key: records.seconds[rows] % _STAFF + 1,
        naming.spell("event"): np.array(["login", "logout", "export"])[records.quantity[rows] % 3],
        naming.spell("time"): records.seconds[rows].astype("M8[s]"),
    }


def _keys(count: int) -> Array:
    return np.arange(1, count + 1, dtype=np.int32)
