"""Writes the parties, items and sites into their tables."""

import numpy as np

from clenvs.core.batches import Array
from clenvs.domains.database.hard.columns import NEVER, Columns, keys, select, typed_by_hand
from clenvs.domains.database.hard.naming import names_of
from clenvs.domains.database.hard.policies import DISPUTED_ATTRIBUTE, SOURCES
from clenvs.domains.database.hard.records import SIZES, Company
from clenvs.domains.database.hard.world import History, Layout
from clenvs.domains.database.subjects import ITEM, OWNERS, PARTY, VALUES

#: The attribute of a party that has changed over time.
CHANGING_ATTRIBUTE = 1


def dimension_tables(company: Company, layout: Layout) -> dict[str, Columns]:
    """The dimensions, their lookups, and what each source says of the parties."""
    names = names_of(layout)
    own = [{key: keys(np.arange(n))} for key, n in zip(names.dimension_keys, SIZES, strict=True)]
    for attribute, values in enumerate(company.attributes):
        if attribute != DISPUTED_ATTRIBUTE:
            own[OWNERS[attribute]] |= _attribute(layout, attribute, values)
    own[PARTY] |= {names.spell(marker): values for marker, values in company.markers.items()}
    # In dollars by name, so that a ledger's unit can be found by comparing.
    own[ITEM][names.spell("price usd")] = company.prices / 100
    if layout.history is not History.NONE:
        own[PARTY] = _with_history(company, layout, own[PARTY])

    tables = dict(zip(names.dimensions, own, strict=True)) | _sources(company, layout)
    for attribute in np.flatnonzero(layout.snowflaked).tolist():
        tables[names.lookups[attribute]] = {
            names.lookup_keys[attribute]: keys(np.arange(VALUES)),
            names.labels[attribute]: np.array(names.subject.values[attribute]),
        }
    return tables


def has_past(parties: Array) -> Array:
    """Whether each party has an earlier row too, where those are kept."""
    return np.asarray(parties % 3 == 1)


def _attribute(layout: Layout, attribute: int, values: Array) -> Columns:
    names = names_of(layout)
    if layout.snowflaked[attribute]:
        return {names.lookup_keys[attribute]: keys(values)}
    words = names.subject.values[attribute]
    return {names.labels[attribute]: typed_by_hand(words, values, np.arange(len(values)))}


def _sources(company: Company, layout: Layout) -> dict[str, Columns]:
    names, parties = names_of(layout), keys(np.arange(SIZES[PARTY]))
    key = names.dimension_keys[PARTY]
    if not layout.merges_sources:
        return {
            names.source(source): {key: parties} | _attribute(layout, DISPUTED_ATTRIBUTE, values)
            for source, values in company.sources.items()
        }
    values = np.column_stack(list(company.sources.values())).ravel()
    columns = {
        key: parties.repeat(len(SOURCES)),
        names.spell("source"): np.tile(SOURCES, len(parties)),
    }
    return {names.profiles: columns | _attribute(layout, DISPUTED_ATTRIBUTE, values)}


def _with_history(company: Company, layout: Layout, parties: Columns) -> Columns:
    """In a party's earlier row, one attribute had another value."""
    names, everyone = names_of(layout), np.arange(SIZES[PARTY])
    rows = everyone.repeat(1 + has_past(everyone))
    is_past = np.append(rows[:-1] == rows[1:], False)
    is_second = np.roll(is_past, 1)
    values = (company.attributes[CHANGING_ATTRIBUTE][rows] + is_past * (1 + rows % 5)) % VALUES
    founded = np.datetime64(f"{company.first_year}-01-01")
    changed = founded + 30 + rows * 7919 % 1500
    mark = {
        History.IS_CURRENT: ~is_past,
        History.VALID_TO: np.where(is_past, changed, NEVER),
        History.VERSION: keys(is_second),
    }[layout.history]
    return {
        **select(parties, rows),
        **_attribute(layout, CHANGING_ATTRIBUTE, values),
        names.spell("valid from"): np.where(is_second, changed, founded),
        names.mark(layout.history): mark,
    }
