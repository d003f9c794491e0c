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
    edges = _bin_edges(result.terms.schedule)
    arms = {"stateful": result.stateful, "stateless": result.stateless, "oracle": result.oracle}
    return {name: _curve(rewards, edges) for name, rewards in arms.items() if rewards is not None}


def _curve(rewards: Array, edges: Array) -> Curve:
    binned, worlds = np.add.reduceat(rewards, edges[:-1], axis=1) / np.diff(edges), len(rewards)
    margin = critical_t(worlds) * binned.std(axis=0, ddof=1) / worlds**0.5 if worlds > 1 else None
    return Curve((edges[:-1] + edges[1:]) / 2, binned.mean(axis=0), margin)


def _bin_edges(schedule: Schedule) -> Array:
    width = -(-len(schedule) // _POINTS)
    spans = zip(schedule.starts, schedule.starts[1:], strict=False)
    cuts = [np.linspace(start, end, -(-(end - start) // width) + 1) for start, end in spans]
    return np.unique(np.concatenate(cuts).round().astype(int))
