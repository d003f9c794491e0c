"""``online-cbp``: continual backpropagation, which renews the least useful hidden units."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from clenvs.agents.online.learner import Online
from clenvs.agents.online.networks import Networks, weight_bound
from clenvs.core.batches import Array
from clenvs.core.config import checks
from clenvs.core.config.errors import ConfigError

_DECAY = 0.99


class OnlineCBP(Online):
    """A unit's utility is a running mean of its activation times the size of its outgoing weights.

    A renewed unit gets random incoming weights and no outgoing ones, and leaves its mean
    contribution in the next layer's biases.

    Args:
        replacement: The share of a layer that is renewed in an update, one unit at the most.
        maturity: The updates for which a new unit is safe.
    """

    def __init__(
        self,
        observation_space: Any,
        action_space: Any,
        seeds: Any,
        replacement: float = 1e-3,
        maturity: int = 100,
        **kwargs: Any,
    ) -> None:
        super().__init__(observation_space, action_space, seeds, **kwargs)
        if len(self.sizes) == 2:
            raise ConfigError("online-cbp needs a hidden layer, whose units it renews")
        self.replacement = checks.number("replacement", replacement, 0, 1)
        self.maturity = checks.whole("maturity", maturity, 1, 1 << 23)
        for name in ("age", "utility", "activity"):
            self.networks[name] = [self.zeros(1, units) for units in self.sizes[1:-1]]

    def prepare(self, lanes: Array, lessons: dict[str, Array]) -> dict[str, Array]:
        updates, chance = self.rollout.updates[lanes], self.chance(lanes)
        for layer, (inputs, units) in enumerate(zip(self.sizes, self.sizes[1:-1], strict=False)):
            rate = self.replacement * units
            due = updates * rate // 1 > (updates - 1) * rate // 1
            if due.any():
                lessons[f"renewing{layer}"] = due[:, None, None]
                fresh = lessons[f"fresh{layer}"] = np.zeros((len(lanes), inputs, 1))
                fresh[due] = weight_bound(inputs) * (2 * chance.random(lanes[due], inputs, 1) - 1)
        return super().prepare(lanes, lessons)

    def remedy(
        self, nets: Networks, lessons: dict[str, Tensor], flow: list[Tensor], _: Any
    ) -> None:
        present = lessons["present"]
        shares = (present / present.sum(1, keepdim=True)).mT
        for layer, age in enumerate(nets["age"]):
            active = shares @ flow[layer + 1]
            outgoing = nets["weights"][layer + 1].abs().sum(2)[:, None]
            nets["activity"][layer].lerp_(active, 1 - _DECAY)
            nets["utility"][layer].lerp_(active * outgoing, 1 - _DECAY)
            age += 1
            if f"fresh{layer}" in lessons:
                self._renew(nets, layer, lessons[f"renewing{layer}"], lessons[f"fresh{layer}"])

    def _renew(self, nets: Networks, layer: int, due: Tensor, fresh: Tensor) -> None:
        age, utility, activity = (nets[name][layer] for name in ("age", "utility", "activity"))
        filled, mature = 1 - _DECAY**age, age >= self.maturity  # the means start at 0
        weakest = (utility / filled).masked_fill(~mature, torch.inf).argmin(2, keepdim=True)
        chosen = torch.zeros_like(age).scatter_(2, weakest, due) * mature
        incoming, outgoing = nets["weights"][layer : layer + 2]
        nets["biases"][layer + 1].baddbmm_(chosen * activity / filled, outgoing)
        outgoing.mul_(1 - chosen.mT)
        incoming.lerp_(fresh, chosen)
        for own in (nets["biases"][layer], age, utility, activity):
            own.mul_(1 - chosen)
