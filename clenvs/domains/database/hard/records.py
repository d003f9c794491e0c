"""What happened at a world's company, free of any schema and any policy."""

import functools
from typing import NamedTuple

import numpy as np

from clenvs.core.batches import Array
from clenvs.core.kernels import draw
from clenvs.domains.database.hard.policies import (
    ADJUSTMENTS,
    DISPUTED_ATTRIBUTE,
    MARKERS,
    SOURCES,
)
from clenvs.domains.database.subjects import ITEM, OWNERS, PARTY, SITE, STATUSES, VALUES

YEARS = 5
FIRST_YEARS = range(2016, 2021)
#: The parties, items and sites.
SIZES = (300, 120, 24)
ORDERS = 6000

# Labels of keys derived from the world's. Concepts take those from 0 up.
_COMPANY, _LINES = -1, -2
_STATUS_SHARES = (0.64, 0.14, 0.11, 0.11)


class Company(NamedTuple):
    """The dimensions."""

    first_year: int
    #: For each attribute, its value in every row of its dimension.
    attributes: tuple[Array, ...]
    #: The disputed attribute, as each source has it.
    sources: dict[str, Array]
    markers: dict[str, Array]
    prices: Array  # cents, for one unit of each item

    def values(self, attribute: int, source: str) -> Array:
        """An attribute in every row of its dimension, for one who trusts ``source``."""
        return (
            self.sources[source] if attribute == DISPUTED_ATTRIBUTE else self.attributes[attribute]
        )


class Lines(NamedTuple):
    """The lines of all orders, oldest first. Each repeats what is true of its order."""

    line: Array
    order: Array
    day: Array
    month: Array  # 12 * year + the month from 0
    status: Array
    deleted: Array
    #: Whether a careless loader would have written the order twice.
    repeated: Array
    #: The row of each dimension: dimensions by lines.
    links: Array
    quantity: Array
    cents: Array
    #: In cents, and 0 for none: adjustments by lines.
    adjustments: Array

    def take(self, rows: Array) -> "Lines":
        """Some of the lines."""
        return Lines(*(column[..., rows] for column in self))


@functools.lru_cache(256)
def company_of(world: int) -> Company:
    """A world's dimensions."""
    rng = np.random.default_rng(draw.derive(world, _COMPANY))
    parties = SIZES[PARTY]
    # Values are equally common, so that none stands out as a leader, or as the internal one.
    attributes = tuple(rng.permutation(SIZES[owner]) % VALUES for owner in OWNERS)
    markers = {
        marker: np.array(values)[rng.permutation(parties) % len(values)]
        for marker, values in MARKERS.items()
    }
    sources = {  # each errs as often as the other
        source: np.where(
            rng.random(parties) < 0.2,
            rng.integers(VALUES, size=parties),
            attributes[DISPUTED_ATTRIBUTE],
        )
        for source in SOURCES
    }
    prices = np.rint(100 * rng.lognormal(rng.uniform(3.0, 4.5), 0.3, SIZES[ITEM])).astype(np.int64)
    return Company(int(rng.choice(FIRST_YEARS)), attributes, sources, markers, prices)


@functools.lru_cache(64)  # over a megabyte each
def lines_of(world: int) -> Lines:
    """A world's sales, with the orders that were deleted since."""
    company = company_of(world)
    rng = np.random.default_rng(draw.derive(world, _LINES))
    start, end = (np.datetime64(f"{company.first_year + n}-01-01") for n in (0, YEARS))
    days = start + np.sort(rng.integers((end - start).astype(int), size=ORDERS))
    appetite = rng.gamma(4.0, size=SIZES[PARTY])
    parties = rng.choice(SIZES[PARTY], ORDERS, p=appetite / appetite.sum())
    sites = rng.integers(SIZES[SITE], size=ORDERS)

    order = np.repeat(np.arange(ORDERS), rng.integers(1, 4, ORDERS))
    count = len(order)
    items, quantity = rng.integers(SIZES[ITEM], size=count), rng.integers(1, 7, count)
    cents = company.prices[items] * quantity
    shape = len(ADJUSTMENTS), count
    rates = rng.uniform(0.05, 0.3, shape) * (rng.random(shape) < 0.2)
    return Lines(
        line=np.arange(count),
        order=order,
        day=days[order],
        month=days.astype("M8[M]").astype(int)[order] + 12 * 1970,
        status=rng.choice(STATUSES, ORDERS, p=_STATUS_SHARES)[order],
        deleted=(rng.random(ORDERS) < 0.05)[order],
        repeated=(rng.random(ORDERS) < 0.05)[order],
        links=np.stack([parties[order], items, sites[order]]),
        quantity=quantity,
        cents=cents,
        adjustments=(cents * rates).astype(np.int64),
    )


@functools.lru_cache(64)
def current_lines(world: int) -> Lines:
    """The sales that questions are about."""
    lines = lines_of(world)
    return lines.take(~lines.deleted)
