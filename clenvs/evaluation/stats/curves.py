"""Rewards through a lifetime, averaged into curves with 95% bands."""

from collections.abc import Mapping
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


class Probed(Lifetimes, Protocol):
    """The same with probe rewards, worlds by phases by concepts."""

    @property
    def retention(self) -> Array | None: ...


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
    edges = _bin_edges(schedule)
    return {
        name: _curve(np.add.reduceat(rewards, edges[:-1], axis=1) / np.diff(edges), edges)
        for name, rewards in _on_schedule(result, played).items()
    }


def curves_of_logs(result: Lifetimes, logs: Mapping[str, Array]) -> dict[str, Curve]:
    """A curve for each logged name. A world's point is the mean of what it logged there."""
    edges, curves = _bin_edges(result.terms.schedule), {}
    for name, values in _on_schedule(result, logs).items():
        known = np.isfinite(values)
        sums, counts = (
            np.add.reduceat(np.where(known, each, 0.0), edges[:-1], axis=1) for each in (values, 1)
        )
        curves[name] = _curve(sums / np.where(counts, counts, np.nan), edges)
    return curves


def mean_retention(result: Probed) -> Array | None:
    """Mean probe rewards, phases by concepts. Under random timing, concepts in order of arrival."""
    retention = result.retention
    if retention is not None and result.terms.random_timing:
        arrivals = [list(dict.fromkeys(p.concept for p in own.phases)) for own in result.schedules]
        columns = np.searchsorted(result.terms.schedule.concepts, arrivals)
        retention = np.take_along_axis(retention, columns[:, None], axis=2)
    return None if retention is None else retention.mean(axis=0)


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


def _on_schedule(result: Lifetimes, series: Mapping[str, Array]) -> Mapping[str, Array]:
    """Under random timing, each world's values where the preset has the like instances."""
    if not (series and result.terms.random_timing):
        return series
    places = np.array([aligned(own, result.terms.schedule) for own in result.schedules])
    return {
        name: np.where(places < 0, np.nan, np.take_along_axis(values, places, 1))
        for name, values in series.items()
    }


def _curve(binned: Array, edges: Array) -> Curve:
    """Each point has the worlds that have a value there: two at least, if there are two."""
    worlds = np.isfinite(binned).sum(axis=0)
    shown = worlds >= min(2, len(binned))
    binned, worlds, margin = binned[:, shown], worlds[shown], None
    if len(binned) > 1:
        factors = np.array([critical_t(count) / count**0.5 for count in worlds])
        margin = factors * np.nanstd(binned, axis=0, ddof=1)
    return Curve(((edges[:-1] + edges[1:]) / 2)[shown], np.nanmean(binned, axis=0), margin)


def _bin_edges(schedule: Schedule) -> Array:
    width = -(-len(schedule) // _POINTS)
    spans = zip(schedule.starts, schedule.starts[1:], strict=False)
    cuts = [np.linspace(start, end, -(-(end - start) // width) + 1) for start, end in spans]
    return np.unique(np.concatenate(cuts).round().astype(int))
