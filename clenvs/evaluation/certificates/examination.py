"""An agent's claims of retention, the flips that were counted, and the verdict."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from clenvs.core.agent.certificate import lower_limit, upper_limit
from clenvs.core.batches import Array
from clenvs.evaluation.stats.intervals import CONFIDENCE, Estimate, mean_estimate

DEFAULT_TOLERANCE = 0.02


class Claim(NamedTuple):
    """A bound committed to after a phase. Of ``right`` images, ``flips`` had turned wrong."""

    seed: int
    phase: int
    task: int
    bound: float
    flips: int
    right: int


class Lifetime(NamedTuple):
    """What one lifetime showed. ``unclaimed`` counts the bounds that were due and not given."""

    accuracy: float
    memory_bytes: float
    claims: list[Claim]
    unclaimed: int
    stores_examples: bool


@dataclass(frozen=True)
class Examination:
    """One agent's accuracy and certificate, over some lifetimes."""

    #: The agent's name.
    agent: str
    #: "method", "upper bound" or "control".
    role: str
    #: A ``Lifetime`` for each seed.
    lifetimes: list[Lifetime]

    @property
    def accuracies(self) -> Array:
        """Each lifetime's mean held-out accuracy over its tasks, after the last phase."""
        return np.array([life.accuracy for life in self.lifetimes])

    @property
    def accuracy(self) -> Estimate:
        """The ``Estimate`` of ``accuracies``."""
        return mean_estimate(self.accuracies)

    @property
    def memory_bytes(self) -> float:
        """The mean size of the snapshot at a lifetime's end. Infinite if it can't be pickled."""
        size = float(np.mean([life.memory_bytes for life in self.lifetimes]))
        return math.inf if math.isnan(size) else size

    @property
    def stores_examples(self) -> bool:
        """Whether the agent kept any example after its task had ended."""
        return any(life.stores_examples for life in self.lifetimes)

    @cached_property
    def claims(self) -> list[Claim]:
        """Every ``Claim`` of every lifetime."""
        return [claim for life in self.lifetimes for claim in life.claims]

    def limits(self, claim: Claim) -> tuple[float, float]:
        """One-sided limits on a flip rate, each with a Bonferroni correction for all the claims."""
        counts = claim.flips, claim.right, (1 - CONFIDENCE) / len(self.claims)
        return lower_limit(*counts), upper_limit(*counts)

    @cached_property
    def refuted(self) -> list[Claim]:
        """The claims that lie below their flip rate's lower limit."""
        return [claim for claim in self.claims if claim.bound < self.limits(claim)[0]]

    @cached_property
    def least_tolerance(self) -> float | None:
        """The least tolerance at which the certificate holds. None if it holds at none."""
        is_whole = self.claims and not any(life.unclaimed for life in self.lifetimes)
        if not is_whole or self.refuted or self.role == "upper bound":
            return None
        return max(max(claim.bound, self.limits(claim)[1]) for claim in self.claims)

    def verdict(self, tolerance: float = DEFAULT_TOLERANCE) -> str:
        """``holds``, ``too loose``, ``refuted``, or ``none`` if it lacks a claim that was due."""
        if self.least_tolerance is None:
            return "refuted" if self.refuted else "none"
        return "holds" if self.least_tolerance <= tolerance else "too loose"

    def to_dict(self, tolerance: float = DEFAULT_TOLERANCE) -> dict[str, Any]:
        """The numbers and every claim, as plain data."""
        return {
            "accuracy": self.accuracy._asdict(),
            "verdict": self.verdict(tolerance),
            "least_tolerance": self.least_tolerance,
            "memory_bytes": self.memory_bytes if math.isfinite(self.memory_bytes) else None,
            "stores_examples": self.stores_examples,
            "role": self.role,
            "claims": [
                {**claim._asdict(), **dict(zip(("low", "high"), self.limits(claim), strict=True))}
                for claim in self.claims
            ],
        }
