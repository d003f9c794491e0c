"""95% intervals over lifetimes: Student's t for means, and Fieller's method for ratios."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from clenvs.core.batches import Array

CONFIDENCE = 0.95


class Estimate(NamedTuple):
    """A metric and its 95% interval. One lifetime has no interval: both limits are None."""

    mean: float
    low: float | None
    high: float | None

    def __format__(self, spec: str) -> str:
        spec = spec or ".3f"
        limits = "" if self.low is None else f" [{self.low:{spec}}, {self.high:{spec}}]"
        return f"{self.mean:{spec}}{limits}"

    def __str__(self) -> str:
        return format(self)


def critical_t(count: int) -> float:
    """How many standard errors a mean of ``count`` lifetimes may be off."""
    return float(stdtrit(count - 1, (1 + CONFIDENCE) / 2))


def mean_estimate(samples: Array) -> Estimate:
    """The mean of independent samples, with the interval ``mean ± t * s / sqrt(n)``."""
    count, mean = len(samples), float(np.mean(samples))
    if count < 2:
        return Estimate(mean, None, None)
    margin = critical_t(count) * float(np.std(samples, ddof=1)) / math.sqrt(count)
    return Estimate(mean, mean - margin, mean + margin)


def ratio_estimate(numerators: Array, denominators: Array) -> Estimate | None:
    """The ratio of two paired means, or None if the denominator's interval holds 0.

    Its interval is every r for which the t interval of ``numerators - r * denominators`` holds 0
    (Fieller, 1954).
    """
    count, below = len(numerators), float(np.mean(denominators))
    if below == 0:
        return None
    ratio = float(np.mean(numerators)) / below + 0.0  # never -0.0
    if count < 2:
        return Estimate(ratio, None, None)
    # With r = ratio + d, the limits solve a d² + 2 b d - c = 0. Centring on the ratio keeps the
    # interval exactly a point when the arms are proportional.
    residuals = numerators - ratio * denominators
    (c, b), (_, spread) = np.cov(residuals, denominators) * critical_t(count) ** 2 / count
    a = below**2 - spread
    if a <= 0:
        return None
    root = math.sqrt(b * b + a * c)
    return Estimate(ratio, ratio + float(-b - root) / float(a), ratio + float(root - b) / float(a))


def linearised(numerators: Array, denominators: Array) -> Array | None:
    """Samples whose mean and spread are a ratio's, by the delta method. None if it is undefined.

    Fieller's method needs one denominator, so a difference between ratios is made of these.
    """
    if (ratio := ratio_estimate(numerators, denominators)) is None:
        return None
    return np.asarray(ratio.mean + (numerators - ratio.mean * denominators) / denominators.mean())


def estimate(numerators: Array, denominators: Array | None = None) -> Estimate | None:
    """A mean, or with denominators a ratio of means."""
    if denominators is None:
        return mean_estimate(numerators)
    return ratio_estimate(numerators, denominators)
