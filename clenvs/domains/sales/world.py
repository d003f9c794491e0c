"""A retail chain: stores and products in hidden clusters, and their demand.

The logarithm of a pair's mean weekly sales is::

    level + growth * trend + sine * sin(year) + cosine * cos(year) + elasticity * log(price)

The last four coefficients belong to the pair's product cluster and store cluster. Each concept
departs from the world's founding chain in its own way.
"""

import math

import numpy as np

from clenvs.core.kernels import draw
from clenvs.core.kernels.jit import Record, subroutine

STORES, STORE_CLUSTERS = 5, 2
PRODUCTS, PRODUCT_CLUSTERS = 20, 5
REPLACED = 2
#: Each store's size against the typical one. It is the same in every world.
STORE_SIZES = np.array([0.7, 0.85, 1.0, 1.2, 1.4])
TYPICAL_SALES = 25.0

YEAR = 52  # weeks
#: A trend runs straight for half of this many weeks and then turns back, so it stays bounded.
CYCLE = 6 * YEAR
_WEEKS = np.arange(CYCLE)
#: For each week of the cycle: the trend, from -1 to 1, and the sine and cosine of the year.
CALENDAR = np.column_stack(
    [
        1 - np.abs(4 * _WEEKS / CYCLE - 2),
        np.sin(2 * np.pi * _WEEKS / YEAR),
        np.cos(2 * np.pi * _WEEKS / YEAR),
    ]
).astype(np.float32)

COEFFICIENTS = ("level", "growth", "sine", "cosine", "elasticity")
_CLUSTER = np.dtype([(name, np.float64) for name in COEFFICIENTS])

#: The fields of a lane that hold the chain.
CHAIN = [
    ("stream", np.int64),
    ("opening", np.int64),  # the week of the cycle at instance 0
    ("store_cluster", np.int64, STORES),
    ("product_cluster", np.int64, PRODUCTS),
    *((name, np.float32, (STORES, PRODUCTS)) for name in COEFFICIENTS),
    ("clusters", _CLUSTER, (PRODUCT_CLUSTERS, STORE_CLUSTERS)),
]


@subroutine
def generate(chain: Record, world: int, concept: int, tables: Record) -> None:
    """Fill in a concept's coefficients."""
    chain.stream = world
    chain.opening = draw.integer(chain, CYCLE)
    _deal(chain, chain.store_cluster, STORE_CLUSTERS)
    _deal(chain, chain.product_cluster, PRODUCT_CLUSTERS)
    clusters = chain.clusters
    for cluster in range(PRODUCT_CLUSTERS):
        _found(chain, clusters[cluster])
    for product in range(PRODUCTS):
        _launch(chain, product, tables)

    chain.stream = draw.derive(world, concept)
    broken = clusters[draw.integer(chain, PRODUCT_CLUSTERS)]
    step, bend = _either_way(chain, 0.3, 0.7), _either_way(chain, 0.2, 0.5)
    shifted = clusters[draw.integer(chain, PRODUCT_CLUSTERS)]
    factor = draw.between(chain, 0.2, 0.5) if shifted[0].elasticity < -1.8 else 2.0
    for kind in range(STORE_CLUSTERS):
        broken[kind].level += step
        broken[kind].growth += bend
        shifted[kind].elasticity *= factor
    product = draw.integer(chain, PRODUCTS)
    for _ in range(REPLACED):
        product = (product + 1 + draw.integer(chain, PRODUCTS // REPLACED - 1)) % PRODUCTS
        chain.product_cluster[product] = draw.integer(chain, PRODUCT_CLUSTERS)
        _launch(chain, product, tables)

    for store in range(STORES):
        for product in range(PRODUCTS):
            shared = clusters[chain.product_cluster[product], chain.store_cluster[store]]
            chain.level[store, product] += shared.level
            chain.growth[store, product] = shared.growth
            chain.sine[store, product] = shared.sine
            chain.cosine[store, product] = shared.cosine
            chain.elasticity[store, product] = shared.elasticity


@subroutine
def _deal(chain: Record, members: Record, clusters: int) -> None:
    """Share members out evenly, in random order."""
    for index in range(len(members)):
        other = draw.integer(chain, index + 1)
        members[index] = members[other]
        members[other] = index % clusters


@subroutine
def _found(chain: Record, kinds: Record) -> None:
    """Draw a product cluster's coefficients, which differ between store clusters."""
    level, growth = 0.3 * draw.normal(chain), draw.between(chain, -0.45, 0.45)
    swing, peak = draw.between(chain, 0.1, 0.5), draw.between(chain, 0.0, 2 * math.pi)
    elasticity = -draw.between(chain, 0.6, 3.0)
    for kind in range(len(kinds)):
        own, own_swing = kinds[kind], swing * draw.between(chain, 0.7, 1.3)
        own.level = level + 0.2 * draw.normal(chain)
        own.growth = growth + draw.between(chain, -0.25, 0.25)
        own_peak = peak + draw.between(chain, -0.8, 0.8)
        own.sine, own.cosine = own_swing * math.sin(own_peak), own_swing * math.cos(own_peak)
        own.elasticity = elasticity * draw.between(chain, 0.6, 1.4)


@subroutine
def _launch(chain: Record, product: int, tables: Record) -> None:
    """Draw a product's own part of its level in each store."""
    appeal = 0.6 * draw.normal(chain)
    for store in range(STORES):
        local = draw.between(chain, -0.2, 0.2)
        chain.level[store, product] = (
            math.log(TYPICAL_SALES * tables.store_sizes[store]) + appeal + local
        )


@subroutine
def _either_way(chain: Record, least: float, most: float) -> float:
    return draw.between(chain, least, most) * (2 * draw.integer(chain, 2) - 1)
