"""Random timing: each world's own order and lengths of a schedule's phases."""

from collections import Counter

import numpy as np

from clenvs.core.batches import Array
from clenvs.core.config.errors import ConfigError
from clenvs.core.env.schedule import Phase, Schedule
from clenvs.core.kernels import draw
from clenvs.core.kernels.jit import Record, kernel

TIMINGS = ("fixed", "random")
#: A phase's length is scaled by a factor within this much of 1, before all are fitted to the total.
SPREAD = 0.5

_TIMING = 0x71310  # the label of a derived key


def require_order(schedule: Schedule) -> None:
    """Refuse a schedule in which some concept would have to come twice in a row."""
    phases = len(schedule.phases)
    ((concept, count),) = Counter(phase.concept for phase in schedule.phases).most_common(1)
    if phases > count > (phases + 1) // 2:
        raise ConfigError(
            f"random timing never plays a concept twice in a row, and concept {concept} has "
            f"{count} of the {phases} phases: join those of its phases that follow each other"
        )


def draw_phases(schedule: Schedule, seeds: Array, train: int) -> Array:
    """Each seed's phases: seeds by phases by the fields of ``Phase``.

    A length moves with its concept. A blend belongs to its drift, so it stays in its place, as the
    same share of the phase that lands there.
    """
    concepts, instances, blends = np.array(schedule.phases).T
    shape = len(seeds), len(concepts)
    orders, factors = np.empty(shape, np.int64), np.empty(shape)
    ranks = np.unique(concepts, return_inverse=True)[1]
    _draw(seeds, train, ranks, np.zeros(1, draw.SOURCE), orders, factors)

    # Every phase has one instance, and the others are shared out.
    shares = np.cumsum(instances[orders] * factors, axis=1)
    ends = np.rint(shares / shares[:, -1:] * (len(schedule) - len(concepts))).astype(np.int64)
    lengths = 1 + np.diff(ends, prepend=0)
    blended = np.rint(blends / instances * lengths).astype(np.int64)
    return np.stack([concepts[orders], lengths, blended], axis=2)


def as_schedule(phases: Array, name: str) -> Schedule:
    """One seed's phases as a schedule."""
    return Schedule(map(Phase._make, phases.tolist()), name)


@kernel
def _draw(
    seeds: Array, train: int, ranks: Array, sources: Array, orders: Array, factors: Array
) -> None:
    source = sources[0]
    for row in range(len(seeds)):
        source.stream = draw.derive(seeds[row], _TIMING + train)
        _shuffle(source, ranks, orders[row])
        for place in range(len(ranks)):
            factors[row, place] = draw.between(source, 1 - SPREAD, 1 + SPREAD)


@kernel
def _shuffle(source: Record, ranks: Array, order: Array) -> None:
    """Order the phases, whose concepts are ``ranks``, so that no two neighbours share one."""
    left, last = np.bincount(ranks), -1
    for place in range(len(order)):
        order[place] = place
    for place in range(len(order)):
        remaining, commonest = len(order) - place, left.argmax()
        is_due = 2 * left[commonest] > remaining  # any later, and it could not be kept apart
        while True:
            pick = place + draw.integer(source, remaining)
            concept = ranks[order[pick]]
            if (concept == commonest) if is_due else (concept != last):
                break
        order[place], order[pick] = order[pick], order[place]
        left[concept] -= 1
        last = concept
