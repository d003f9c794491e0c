"""Rewards through a lifetime, averaged into curves with 95% bands."""

from typing import NamedTuple, Protocol

import numpy as np

from clenvs.core.batches import Array
from clenvs.core.env.schedule import Schedule
from clenvs.evaluation.stats.intervals import critical_t
from clenvs.evaluation.stats.terms import Terms

_POINTS = 60  # on a curve, about


class Lifetimes(Protocol):
    """What curves are drawn from, such as a result. Rewards are worlds by instances."""

    @property
    def agent(self) -> str: ...
    @property
    def terms(self) -> Terms: ...
    @property
    def schedules(self) -> list[Schedule]: ...
    @property
    def stateful(self) -> Array: ...
    @property
    def stateless(self) -> Array: ...
    @property
    def oracle(self) -> Array | None: ...


class Curve(NamedTuple):
    """Each point is the mean of a few instances within one phase. One lifetime has no margin."""

    instances: Array
    mean: Array
    margin: Array | None


def curves_of(result: Lifetimes) -> dict[str, Curve]:
    """The curves ``stateful``, ``stateless`` and, if there is one, ``oracle``."""
    schedule = result.terms.schedule
    arms = {"stateful": result.stateful, "stateless": result.stateless, "oracle": result.oracle}
    played = {name: rewards for name, rewards in arms.items() if rewards is not None}
    if result.terms.random_timing:
        places = np.array([aligned(own, schedule) for own in result.schedules])
        for name, rewards in played.items():
            played[name] = np.where(places < 0, np.nan, np.take_along_axis(rewards, places, 1))
    edges = _bin_edges(schedule)
    return {name: _curve(rewards, edges) for name, rewards in played.items()}


def aligned(own: Schedule, schedule: Schedule) -> Array:
    """For each instance of ``schedule``, that of ``own`` which is as long after a like drift.

    The n-th new concept of the one meets the n-th of the other, and so does the n-th return. A
    longer phase is cut, and a shorter one leaves -1.
    """
    places = np.full(len(schedule), -1)
    for slot, phase in zip(_by_kind(schedule), _by_kind(own), strict=True):
        length = min(schedule.phases[slot].instances, own.phases[phase].instances)
        places[schedule.starts[slot] :][:length] = own.starts[phase] + np.arange(length)
    return places


def _by_kind(schedule: Schedule) -> list[int]:
    new = {0, *schedule.arrivals}
    return sorted(range(len(schedule.phases)), key=lambda phase: phase not in new)


def _curve(rewards: Array, edges: Array) -> Curve:
    """Each point has the worlds that played all its instances: two at least, if there are two."""
    binned = np.add.reduceat(rewards, edges[:-1], axis=1) / np.diff(edges)
    worlds = np.isfinite(binned).sum(axis=0)
    shown = worlds >= min(2, len(rewards))
    binned, worlds, margin = binned[:, shown], worlds[shown], None
    if len(rewards) > 1:
        factors = np.array([critical_t(count) / count**0.5 for count in worlds])
        margin = factors * np.nanstd(binned, axis=0, ddof=1)
    return Curve(((edges[:-1] + edges[1:]) / 2)[shown], np.nanmean(binned, axis=0), margin)


def _bin_edges(schedule: Schedule) -> Array:
    width = -(-len(schedule) // _POINTS)
    spans = zip(schedule.starts, schedule.starts[1:], strict=False)
    cuts = [np.linspace(start, end, -(-(end - start) // width) + 1) for start, end in spans]
    return np.unique(np.concatenate(cuts).round().astype(int))
