"""What happened at a world's company, free of any schema. Migrations don't change it."""

import functools
from typing import NamedTuple

import numpy as np

from clenvs.core.batches import Array
from clenvs.core.kernels import draw
from clenvs.domains.database.subjects import FACTS, ITEM, OWNERS, VALUES

MONTHS = 36

# Labels of keys derived from the world's. Concepts take those from 0 up.
_COMPANY, _FIRST_FACT = -1, -1 - FACTS
_FACT_ROWS = (33_000, 25_000, 20_000)
_DIMENSION_ROWS = (6000, 600, 60)
_STATUS_SHARES = np.repeat(np.arange(4, dtype=np.int8), [11, 4, 3, 2])


class Company(NamedTuple):
    """The dimensions."""

    first_year: int
    sizes: tuple[int, ...]
    #: For each attribute, its value in every row of its dimension.
    attributes: tuple[Array, ...]
    prices: Array  # cents, for one unit of each item

    def month(self, number: int) -> np.datetime64:
        """A month of the company's history, from 0."""
        return np.datetime64(f"{self.first_year}-01") + number


class Records(NamedTuple):
    """A fact's records, oldest first."""

    seconds: Array  # since 1970
    #: The row of each dimension.
    links: tuple[Array, ...]
    quantity: Array
    cents: Array
    status: Array
    deleted: Array
    #: Whether a careless loader would have written the record twice.
    repeated: Array


@functools.lru_cache(256)
def company_of(world: int) -> Company:
    """A world's dimensions."""
    rng = np.random.default_rng(draw.derive(world, _COMPANY))
    sizes = tuple(VALUES * int(rows / VALUES * rng.uniform(0.8, 1.2)) for rows in _DIMENSION_ROWS)
    # Values are equally common, so that which one leads in a period can't be guessed.
    attributes = tuple((rng.permutation(sizes[owner]) % VALUES).astype(np.int8) for owner in OWNERS)
    prices = 100 * np.ceil(rng.lognormal(rng.uniform(2.5, 4.0), 0.5, sizes[ITEM])) - 1
    return Company(int(rng.integers(2017, 2023)), sizes, attributes, prices.astype(np.int32))


@functools.lru_cache(128 * FACTS)  # half a megabyte each
def records_of(world: int, fact: int) -> Records:
    """One of a world's facts."""
    company = company_of(world)
    rng = np.random.default_rng(draw.derive(world, _FIRST_FACT + fact))
    count = int(_FACT_ROWS[fact] * rng.uniform(0.9, 1.1))
    start, end = (company.month(number).astype("M8[s]").astype(int) for number in (0, MONTHS))
    growth = rng.uniform(0.7, 1.0)  # below 1, later months are busier
    seconds = start + (end - start - 1) * np.sort(rng.random(count)) ** growth
    links = tuple(rng.integers(size, size=count, dtype=np.int16) for size in company.sizes)
    quantity = rng.integers(1, 7, count, np.int8)
    paid = rng.integers(700, 1001, count, np.int32)  # thousandths of the list price
    return Records(
        seconds.astype(np.int32),
        links,
        quantity,
        company.prices[links[ITEM]] * quantity * paid // 1000,
        _STATUS_SHARES[rng.integers(len(_STATUS_SHARES), size=count, dtype=np.int16)],
        deleted=rng.integers(100, size=count, dtype=np.int16) < 7,
        repeated=rng.integers(100, size=count, dtype=np.int16) < 5,
    )
