"""``online-replay``: each update also rehearses steps from the whole lifetime."""

from typing import Any

import torch
from torch import Tensor

from clenvs.agents.neural.layout import require_room
from clenvs.agents.neural.networks import Networks
from clenvs.agents.neural.remedies.reservoir import keep, kept_rows
from clenvs.agents.online.learner import Online
from clenvs.core.config import checks
from clenvs.core.kernels.arrays import Numbers, is_tensor

_FIELDS = ("inputs", "legal", "goals", "weights")


class OnlineReplay(Online):
    """Each world keeps a reservoir of its steps on the device.

    A step with a target is learned again. One without is too stale for a policy gradient, so the
    policy is drawn back to what it then was.

    Args:
        capacity: The steps kept.
        replayed: The steps rehearsed in an update.
        strength: Their weight together, against that of one new step.
        cloning: A further factor on it, for steps without a target.
    """

    def __init__(
        self,
        observation_space: Any,
        action_space: Any,
        seeds: Any,
        capacity: int = 128,
        replayed: int = 8,
        strength: float = 1.0,
        cloning: float = 0.1,
        **kwargs: Any,
    ) -> None:
        super().__init__(observation_space, action_space, seeds, **kwargs)
        self.capacity = checks.whole("capacity", capacity, 1, 1 << 24)
        self.replayed = checks.whole("replayed", replayed, 1, 1 << 16)
        self.strength = checks.number("strength", strength, 0, 2)
        self.cloning = checks.number("cloning", cloning, 0, 1)
        widths = self.inputs.width, self.head.width, self.sizes[-1], self.sizes[-1]
        numbers = (self.capacity + self.replayed) * sum(widths) + self.replayed * sum(self.sizes)
        what = f"keeping {self.capacity:,} steps and replaying {self.replayed:,}"
        require_room(numbers, self.size, what, "capacity or replayed", self.device)
        self.networks["reservoir"] = [self.zeros(self.capacity, width) for width in widths]

    def prepare(self, lanes: Numbers, lessons: dict[str, Numbers]) -> dict[str, Numbers]:
        chance, present = self.chance(lanes), lessons["present"][..., 0]
        before = self.rollout.seen[lanes] - present.sum(1)
        # An empty reservoir gives its first slot, whose weights are 0.
        held = before.clip(max=self.capacity)[:, None]
        lessons["drawn"] = chance.integers(lanes, held, self.replayed)
        uniform = chance.random(lanes, present.shape[1])
        lessons["kept"] = kept_rows(before, self.capacity, uniform, present)
        return super().prepare(lanes, lessons)

    def update(self, nets: Networks, lessons: dict[str, Tensor]) -> None:
        drawn = lessons["drawn"].long()
        worlds = torch.arange(len(drawn), device=self.device)[:, None]
        stores = dict(zip(_FIELDS, nets["reservoir"], strict=True))
        old = {name: store[worlds, drawn] for name, store in stores.items()}
        old["weights"] *= self.strength / self.replayed
        both = {name: torch.cat([lessons[name], old[name]], 1) for name in _FIELDS}
        super().update(nets, {**lessons, **both})

    def remedy(
        self, nets: Networks, lessons: dict[str, Tensor], flow: list[Tensor], _: Any
    ) -> None:
        lane, row, _ = kept = lessons["kept"].long()
        new = {name: lessons[name][lane, row] for name in _FIELDS}
        taught = lessons["taught"][lane, row] != 0
        policy = self.head.predict(flow[-1][lane, row, :-1], new["legal"])
        goals, weights = new["goals"][:, :-1], new["weights"][:, :-1]
        goals.copy_(goals.where(taught, policy))
        weights.copy_(weights.where(taught, self.cloning * weights.abs()))
        for name, store in zip(_FIELDS, nets["reservoir"], strict=True):
            keep(store, kept, new[name], is_tensor(self._due))
