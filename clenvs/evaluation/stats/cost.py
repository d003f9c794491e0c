"""What lifetimes cost."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from clenvs.core.batches import Array

#: Amounts by name, each with one value a world. NaN is unknown.
Ledger = dict[str, Array]

NAMES = ("seconds", "steps", "memory_bytes", "tokens", "dollars", "cpu_seconds")


@dataclass(frozen=True)
class Cost:
    """Time, steps, memory and money. None is unknown, which is not the same as 0."""

    #: Time in the agent, without the environment's. The worlds of a batch share it.
    seconds: float | None
    #: The number of actions taken.
    steps: float | None
    #: The size of the snapshot at the end of a lifetime, pickled.
    memory_bytes: float | None
    #: The tokens that the agent was charged.
    tokens: float | None
    #: The money that the agent was charged. Unknown if some tokens had no price.
    dollars: float | None
    #: Anything else that the agent counted, such as cached tokens or empty replies.
    counts: dict[str, float] = field(default_factory=dict)
    #: The processor's time within ``seconds``, over all threads. Other work hardly changes it.
    cpu_seconds: float | None = None

    @classmethod
    def of(cls, amounts: Mapping[str, float]) -> "Cost":
        """The cost with these amounts. Those left out, and NaNs, are unknown."""
        counts = {name: float(amount) for name, amount in amounts.items() if not math.isnan(amount)}
        seconds, steps, size, tokens, dollars, cpu_seconds = (
            counts.pop(name, None) for name in NAMES
        )
        return cls(seconds, steps, size, tokens, dollars, counts, cpu_seconds)


def add(ledger: Ledger, amounts: Mapping[str, Array]) -> None:
    """Add amounts to a ledger."""
    for name, amount in amounts.items():
        ledger[name] = ledger.get(name, 0.0) + amount


def complete(ledger: Ledger) -> None:
    """Release 0.1.0 kept no processor time. Mark it unknown, so that no sum takes it for 0."""
    if "seconds" in ledger:
        ledger.setdefault("cpu_seconds", np.full(len(ledger["seconds"]), np.nan))


def join(ledgers: Iterable[tuple[Ledger, int]]) -> Ledger:
    """One ledger from those of several chunks, each given with its number of worlds."""
    parts = list(ledgers)
    names = {name: None for ledger, _ in parts for name in ledger}
    return {
        name: np.concatenate([ledger.get(name, np.zeros(size)) for ledger, size in parts])
        for name in names
    }
