"""What outlasts the batches of an agent that pays for its answers."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple


class Allowance(NamedTuple):
    """A shard has an account of its own, and may spend a share of what its store has left."""

    share: float
    #: What that store has spent, and how much of it is in the shard's account too.
    spent: dict[str, float]
    merged: dict[str, float]


WHOLE = Allowance(1.0, {}, {})


@dataclass
class Account:
    """One agent's account over a whole run: all arms and chunks, and a run that is resumed.

    An agent gets it through its ``run_keywords``. It is not memory, and holds no secret.
    """

    #: ``tokens`` and ``dollars`` so far, with those of instances that were never finished.
    spent: dict[str, float] = field(default_factory=dict)
    #: Answers from the instances that a stop cut short, by request, so that none is bought twice.
    answers: dict[str, Any] = field(default_factory=dict)
    allowance: Allowance = field(default=WHOLE, compare=False)

    def left(self, name: str, limit: float) -> float:
        """What may still be spent of a limit on the whole run's ``tokens`` or ``dollars``."""
        share, elsewhere, merged = self.allowance
        unmerged = self.spent.get(name, 0) - merged.get(name, 0)
        return share * (limit - elsewhere.get(name, 0)) - unmerged
