"""What one arm of an evaluation earned and cost."""

from collections.abc import Sequence
from dataclasses import dataclass, field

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

    @classmethod
    def join(cls, arms: Sequence["Arm"]) -> "Arm":
        """One arm from several chunks of worlds."""
        if len(arms) == 1:
            return arms[0]
        probed = [arm.probes for arm in arms if arm.probes is not None]
        return cls(
            np.concatenate([arm.rewards for arm in arms]),
            np.concatenate(probed) if probed else None,
            cost.join((arm.costs, len(arm.rewards)) for arm in arms),
            cost.join((arm.probe_costs, len(arm.rewards)) for arm in arms),
        )

    def take(self, rows: Array) -> "Arm":
        """The arm of some of the worlds."""
        probes = None if self.probes is None else self.probes[rows]
        return Arm(self.rewards[rows], probes, take(self.costs, rows), take(self.probe_costs, rows))
