"""What one arm of an evaluation earned and cost."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from clenvs.core.batches import Array, take
from clenvs.evaluation.stats import cost


@dataclass
class Arm:
    """What some lifetimes earned and cost. Every array has one row a world."""

    #: Worlds by instances.
    rewards: Array
    #: Worlds by rounds of probes by concepts: one round before the first phase, one after each.
    probes: Array | None = None
    costs: cost.Ledger = field(default_factory=dict)
    probe_costs: cost.Ledger = field(default_factory=dict)
    #: What the terms don't tell. Under random timing, worlds by phases by the fields of ``Phase``;
    #: then, and with a salt or lanes, each instance's concept.
    phases: Array | None = None
    concepts: Array | None = None
    #: Why the agent's results may be wrong.
    warnings: tuple[str, ...] = ()
    #: By name, worlds by instances: the mean of what the agent logged, and NaN for nothing.
    logs: dict[str, Array] = field(default_factory=dict)
    #: Each world's final agent, if they were kept.
    agents: list[Any] = field(default_factory=list)
    #: Where they were played.
    devices: tuple[str, ...] = ()

    @classmethod
    def join(cls, arms: Sequence["Arm"]) -> "Arm":
        """One arm from several chunks of worlds."""
        if len(arms) == 1:
            return arms[0]
        return cls(
            np.concatenate([arm.rewards for arm in arms]),
            _joined([arm.probes for arm in arms]),
            cost.join((arm.costs, len(arm.rewards)) for arm in arms),
            cost.join((arm.probe_costs, len(arm.rewards)) for arm in arms),
            _joined([arm.phases for arm in arms]),
            _joined([arm.concepts for arm in arms]),
            tuple(dict.fromkeys(text for arm in arms for text in arm.warnings)),
            {
                name: np.concatenate(
                    [arm.logs.get(name, np.full(arm.rewards.shape, np.nan)) for arm in arms]
                )
                for name in dict.fromkeys(name for arm in arms for name in arm.logs)
            },
            [agent for arm in arms for agent in arm.agents],
            tuple(dict.fromkeys(name for arm in arms for name in arm.devices)),
        )

    def take(self, rows: Array) -> "Arm":
        """The arm of some of the worlds, without their agents."""
        probes, phases, concepts = (
            None if each is None else each[rows]
            for each in (self.probes, self.phases, self.concepts)
        )
        costs = take(self.costs, rows), take(self.probe_costs, rows)
        logs = take(self.logs, rows)
        return Arm(self.rewards[rows], probes, *costs, phases, concepts, self.warnings, logs)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"logs": {}, "agents": [], **state})  # release 0.1.0 had neither
        for ledger in (self.costs, self.probe_costs):
            cost.complete(ledger)


def _joined(parts: list[Array | None]) -> Array | None:
    found = [part for part in parts if part is not None]
    return np.concatenate(found) if found else None
