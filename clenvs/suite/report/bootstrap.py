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
from clenvs.evaluation.intervals import Estimate, critical_t
from clenvs.evaluation.result import Samples

RESAMPLES = 2000
_BLOCK = 1 << 21  # resampled lifetimes held at once


class Resampled(NamedTuple):
    """A figure, its value in each resample, and the lifetimes of the smallest domain."""

    value: float
    resamples: Array
    count: int  # type: ignore[assignment]

    def estimate(self) -> Estimate:
        """The expanded percentile interval: the plain one is too narrow for few lifetimes."""
        if self.count < 2:
            return Estimate(self.value, None, None)
        tail = ndtr(-critical_t(self.count) * math.sqrt(self.count / (self.count - 1)))
        low, high = np.quantile(self.resamples, [tail, 1 - tail])
        return Estimate(self.value, float(low), float(high))

    def minus(self, other: "Resampled") -> "Resampled":
        count = min(self.count, other.count)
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
        return (
            interquartile_mean(scores, weights) if interquartile else np.asarray(scores @ weights)
        )

    generators = [np.random.default_rng([number, size]) for number, size in enumerate(sizes)]
    block = max(1, _BLOCK // sum(sizes))
    resamples = [
        figure(
            [
                rng.integers(n, size=(min(block, RESAMPLES - done), n))
                for rng, n in zip(generators, sizes, strict=True)
            ]
        )
        for done in range(0, RESAMPLES, block)
    ]
    value = figure([np.arange(size)[None] for size in sizes]).item()
    return Resampled(value, np.concatenate(resamples), min(sizes))


def interquartile_mean(scores: Array, weights: Array) -> Array:
    """For each row, the mean of the middle half by weight. The weights add up to 1."""
    if np.ptp(weights) == 0:
        ordered, reached = np.sort(scores, axis=1), np.cumsum(weights)[None]
    else:
        order = np.argsort(scores, axis=1)
        ordered, reached = (
            np.take_along_axis(scores, order, axis=1),
            np.cumsum(weights[order], axis=1),
        )
    shares = np.diff(reached.clip(0.25, 0.75), axis=1, prepend=0.25)
    return np.asarray((ordered * shares).sum(axis=1) * 2)
