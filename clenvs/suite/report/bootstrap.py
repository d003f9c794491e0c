"""Figures over several domains, with intervals by a stratified bootstrap.

Lifetimes are resampled within each domain (Agarwal et al., 2021). Domains weigh the same, however
many worlds each has. Agents that played the same worlds get the same resamples, and stay paired.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from clenvs.core.batches import Array
from clenvs.evaluation.stats.intervals import Estimate, critical_t
from clenvs.evaluation.stats.result import Samples

RESAMPLES = 2000
_BLOCK = 1 << 21  # resampled lifetimes held at once


class Resampled(NamedTuple):
    """A figure, its value in each resample, and the lifetimes of the smallest domain."""

    value: float
    resamples: Array
    lifetimes: int

    def estimate(self) -> Estimate:
        """The expanded percentile interval: the plain one is too narrow for few lifetimes."""
        count = self.lifetimes
        if count < 2:
            return Estimate(self.value, None, None)
        tail = ndtr(-critical_t(count) * math.sqrt(count / (count - 1)))
        low, high = np.quantile(self.resamples, [tail, 1 - tail])
        return Estimate(self.value, float(low), float(high))

    def minus(self, other: "Resampled") -> "Resampled":
        count = min(self.lifetimes, other.lifetimes)
        return Resampled(self.value - other.value, self.resamples - other.resamples, count)


def aggregate(domains: Sequence[Samples], interquartile: bool = False) -> Resampled:
    """The mean, or the interquartile mean, of the scores of all domains' lifetimes.

    A lifetime's score is its numerator over its domain's mean denominator.
    """
    sizes = [len(above) for above, _ in domains]
    weights = np.concatenate([np.full(size, 1 / size / len(sizes)) for size in sizes])

    def figure(picks: list[Array]) -> Array:
        parts = [
            above[rows] / (1.0 if below is None else below[rows].mean(axis=1, keepdims=True))
            for (above, below), rows in zip(domains, picks, strict=True)
        ]
        scores = np.concatenate(parts, axis=1)
        return interquartile_mean(scores, weights) if interquartile else scores.dot(weights)

    generators = [np.random.default_rng([number, size]) for number, size in enumerate(sizes)]
    block, resamples = max(1, _BLOCK // sum(sizes)), []
    for done in range(0, RESAMPLES, block):
        count, draws = min(block, RESAMPLES - done), zip(generators, sizes, strict=True)
        resamples.append(figure([rng.integers(size, size=(count, size)) for rng, size in draws]))
    value = figure([np.arange(size)[None] for size in sizes]).item()
    return Resampled(value, np.concatenate(resamples), min(sizes))


def interquartile_mean(scores: Array, weights: Array) -> Array:
    """For each row, the mean of the middle half by weight. The weights add up to 1."""
    if np.ptp(weights) == 0:
        ordered, reached = np.sort(scores, axis=1), np.cumsum(weights)[None]
    else:
        order = np.argsort(scores, axis=1)
        ordered = np.take_along_axis(scores, order, axis=1)
        reached = np.cumsum(weights[order], axis=1)
    shares = np.diff(reached.clip(0.25, 0.75), axis=1, prepend=0.25)
    return np.asarray((ordered * shares).sum(axis=1) * 2)
