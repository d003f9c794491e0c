"""What outlasts the batches of an agent that pays for its answers."""

from dataclasses import dataclass, field
from typing import Any


@dataclass
class Account:
    """One agent's account over a whole run: all arms and chunks, and a run that is resumed.

    An agent gets it through its ``run_keywords``. It is not memory, and holds no secret.
    """

    #: ``tokens`` and ``dollars`` so far, with those of instances that were never finished.
    spent: dict[str, float] = field(default_factory=dict)
    #: Answers from the instances that a stop cut short, by request, so that none is bought twice.
    answers: dict[str, Any] = field(default_factory=dict)
    #: The part of a budget that may be spent: below 1 in a shard, which has an account of its own.
    share: float = field(default=1.0, compare=False)
