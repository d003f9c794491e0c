"""What an audit found: its checks, and the claims that each rests on."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from clenvs.evaluation.stats.intervals import Estimate
from clenvs.evaluation.stats.terms import Terms


class Claim(NamedTuple):
    """One thing that a check needs to be true. ``passed`` is None if it could not be tested."""

    #: The claim in words.
    text: str
    #: Whether it holds.
    passed: bool | None
    #: The ``Estimate`` that decides it.
    estimate: Estimate | None = None
    #: Why it could not be tested.
    skipped: str | None = None

    def to_dict(self) -> dict[str, Any]:
        limits = self.estimate._asdict() if self.estimate else dict.fromkeys(Estimate._fields)
        return {"passed": self.passed, **limits, "skipped": self.skipped}


@dataclass(frozen=True)
class Check:
    """A check fails if any of its claims does, and passes only if all were tested and hold."""

    #: A list of ``Claim``.
    claims: list[Claim]

    @property
    def deciding(self) -> Claim:
        """The first claim that failed, or else that was skipped, or else the first."""
        return min(self.claims, key=lambda claim: (False, None, True).index(claim.passed))

    @property
    def passed(self) -> bool | None:
        """True or False, or None if no claim failed and one could not be tested."""
        return self.deciding.passed

    def to_dict(self) -> dict[str, Any]:
        claims = [{"claim": claim.text, **claim.to_dict()} for claim in self.claims]
        return {**self.deciding.to_dict(), "claims": claims}


@dataclass(frozen=True)
class Audit:
    """The checks of one environment, by name."""

    #: The ``Terms`` of the environment.
    terms: Terms
    #: The name of the learner that played.
    agent: str
    #: The number of worlds played.
    worlds: int
    #: A ``Check`` for each of ``headroom``, ``shared_structure``, ``learning_signal``,
    #: ``plasticity`` and ``stability``.
    checks: dict[str, Check]

    @property
    def passed(self) -> bool:
        """Whether every check was run and holds."""
        return all(check.passed for check in self.checks.values())

    @property
    def failed(self) -> list[str]:
        """The checks that were run and do not hold."""
        return [name for name, check in self.checks.items() if check.passed is False]

    def to_dict(self) -> dict[str, Any]:
        """What ``clenvs audit --json`` prints."""
        checks = {name: check.to_dict() for name, check in self.checks.items()}
        return {
            "checks": checks,
            "agent": self.agent,
            "worlds": self.worlds,
            **self.terms.to_dict(),
        }
