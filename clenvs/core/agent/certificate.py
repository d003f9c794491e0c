"""Retention certificates: what an agent offers, and the limits that it and its examiner use.

They are one-sided Clopper-Pearson limits on a probability, from hits among independent trials.
"""

from collections.abc import Mapping
from typing import Protocol, runtime_checkable

from scipy.special import betaincinv


@runtime_checkable
class Certifying(Protocol):
    """An agent that commits to how little it has forgotten."""

    def certify(self) -> Mapping[int, float] | None:
        """By task, a bound on the share of its right answers that have since turned wrong."""


def upper_limit(hits: int, trials: int, risk: float) -> float:
    """The probability under which so few hits have a chance of just ``risk``."""
    return 1.0 if hits == trials else float(betaincinv(hits + 1, trials - hits, 1 - risk))


def lower_limit(hits: int, trials: int, risk: float) -> float:
    """The probability under which so many hits have a chance of just ``risk``."""
    return 0.0 if hits == 0 else float(betaincinv(hits, trials - hits + 1, risk))
