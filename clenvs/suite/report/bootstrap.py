"""Metrics over several domains, with intervals by a stratified bootstrap.

Lifetimes are resampled within each domain (Agarwal et al., 2021). Domains weigh the same, however
many worlds each has. Agents that played the same worlds get the same resamples, and stay paired.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from clenvs.core.batches import Array
from clenvs.evaluation.stats.base_result import Samples
from clenvs.evaluation.stats.intervals import Estimate, critical_t
from clenvs.suite.report.statistics import (
    interquartile_mean,
    performance_profile,
    probability_of_improvement,
)

RESAMPLES = 2000
_BLOCK = 1 << 21  # resampled lifetimes held at once


class Resampled(NamedTuple):
    """A statistic, its value in each resample, and the lifetimes of the smallest domain."""

    value: float
    resamples: Array
    lifetimes: int

    def estimate(self) -> Estimate:
        """The expanded percentile interval: the plain one is too narrow for few lifetimes."""
        return estimates([self])[0]

    def minus(self, other: "Resampled") -> "Resampled":
        count = min(self.lifetimes, other.lifetimes)
        return Resampled(self.value - other.value, self.resamples - other.resamples, count)


def estimates(statistics: Sequence[Resampled]) -> list[Estimate]:
    """The ``estimate`` of each of some statistics of the same lifetimes, in one pass."""
    count = statistics[0].lifetimes
    if count < 2:
        return [Estimate(each.value, None, None) for each in statistics]
    tail = ndtr(-critical_t(count) * math.sqrt(count / (count - 1)))
    limits = np.quantile(
        [each.resamples for each in statistics], [tail, 1 - tail], axis=1
    ).T.tolist()
    return [Estimate(each.value, *own) for each, own in zip(statistics, limits, strict=True)]


def aggregate(domains: Sequence[Samples], interquartile: bool = False) -> Resampled:
    """The mean, or the interquartile mean, of the scores of all domains' lifetimes."""
    sizes = [len(above) for above, _ in domains]
    weights = np.concatenate([np.full(size, 1 / size / len(sizes)) for size in sizes])

    def statistic(picks: list[Array]) -> Array:
        scores = np.concatenate(list(map(_scores, domains, picks)), axis=1)
        return interquartile_mean(scores, weights) if interquartile else scores.dot(weights)

    return _bootstrap(statistic, sizes)[0]


def profile(domains: Sequence[Samples], thresholds: Array) -> list[Resampled]:
    """For each threshold, the share of a domain's lifetimes above it, averaged over domains."""

    def statistic(picks: list[Array]) -> Array:
        shares = (performance_profile(each, thresholds) for each in map(_scores, domains, picks))
        return np.asarray(sum(shares) / len(domains))

    return _bootstrap(statistic, [len(above) for above, _ in domains])


def improvement(ours: Sequence[Samples], theirs: Sequence[Samples]) -> Resampled:
    """The probability of improvement, averaged over domains. Both agents have the same worlds."""
    # A resample rescales both agents' scores alike, which leaves their order as it is.
    xs, ys = ([above / _scale(below) for above, below in each] for each in (ours, theirs))

    def statistic(picks: list[Array]) -> Array:
        chances = map(probability_of_improvement, xs, ys, map(_counts, picks))
        return np.asarray(np.mean(list(chances), axis=0))

    return _bootstrap(statistic, [len(x) for x in xs])[0]


def _bootstrap(statistic: Callable[[list[Array]], Array], sizes: list[int]) -> list[Resampled]:
    """Each column of a statistic, which is given every domain's picks: resamples by lifetimes."""
    is_small = RESAMPLES * sum(sizes) <= _BLOCK
    blocks = [*map(statistic, _kept_picks(*sizes) if is_small else _picks(*sizes))]
    values = statistic([np.arange(size)[None] for size in sizes]).ravel().tolist()
    columns = np.concatenate(blocks).reshape(RESAMPLES, -1).T
    return [Resampled(*each, min(sizes)) for each in zip(values, columns, strict=True)]


def _picks(*sizes: int) -> Iterator[list[Array]]:
    """Every domain's picks, a block of resamples at a time."""
    generators = [np.random.default_rng([number, size]) for number, size in enumerate(sizes)]
    block = max(1, _BLOCK // sum(sizes))
    for done in range(0, RESAMPLES, block):
        count, draws = min(block, RESAMPLES - done), zip(generators, sizes, strict=True)
        yield [rng.integers(size, size=(count, size)) for rng, size in draws]


@lru_cache(1)  # each metric of each agent has the same
def _kept_picks(*sizes: int) -> list[list[Array]]:
    return [*_picks(*sizes)]


def _scores(samples: Samples, picks: Array) -> Array:
    """Each lifetime's numerator over the mean denominator: a world's own may be near 0."""
    above, below = samples
    if below is None:
        return np.asarray(above.take(picks))
    scales = below.take(picks).mean(axis=1, keepdims=True)
    # A resample may hold only worlds with nothing to gain. It then keeps the whole sample's scale.
    return np.asarray(above.take(picks) / np.where(scales == 0, _scale(below), scales))


def _scale(denominators: Array | None) -> float:
    return 1.0 if denominators is None else float(denominators.mean())


def _counts(picks: Array) -> Array:
    """How many times each resample picked each lifetime."""
    places = picks + np.arange(0, picks.size, picks.shape[1])[:, None]
    return np.bincount(places.ravel(), minlength=picks.size).reshape(picks.shape)
