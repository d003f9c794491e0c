"""``online-ewc``: elastic weight consolidation that needs no task boundaries."""

from typing import Any

import torch
from torch import Tensor

from clenvs.agents.neural.remedies.penalty import add_pull
from clenvs.agents.online import networks
from clenvs.agents.online.learner import Online
from clenvs.agents.online.networks import Networks
from clenvs.core.batches import Array
from clenvs.core.config import checks


class OnlineEWC(Online):
    """Sums each step's Fisher information, and consolidates every ``period`` updates.

    Args:
        strength: The weight of the penalty.
        period: The updates between moves of the anchor to the current weights.
        decay: What is kept of the earlier importance at each.
    """

    def __init__(
        self,
        observation_space: Any,
        action_space: Any,
        seeds: Any,
        strength: float = 30.0,
        period: int = 50,
        decay: float = 0.9,
        **kwargs: Any,
    ) -> None:
        super().__init__(observation_space, action_space, seeds, **kwargs)
        self.strength = checks.number("strength", strength, 0, 1e12)
        self.period = checks.whole("period", period, 1)
        self.decay = checks.number("decay", decay, 0, 1)
        for name in ("fisher", "anchor", "pull"):
            self.networks[name] = [self.zeros(*each.shape[1:]) for each in _held(self.networks)]

    def prepare(self, lanes: Array, lessons: dict[str, Array]) -> dict[str, Array]:
        lessons["signs"] = self.chance(lanes).random(lanes, *lessons["goals"].shape[1:]) < 0.5
        due = self.rollout.updates[lanes] % self.period == 0
        if due.any():
            lessons["consolidating"] = due[:, None, None]
        return super().prepare(lanes, lessons)

    def remedy(
        self, nets: Networks, lessons: dict[str, Tensor], flow: list[Tensor], gains: networks.Gains
    ) -> None:
        self._add_information(nets, lessons, flow, gains)
        held = _held(nets)
        add_pull(held, held, nets["anchor"], nets["pull"], -1.0)
        if "consolidating" in lessons:
            due = lessons["consolidating"]
            parts = zip(held, nets["fisher"], nets["anchor"], nets["pull"], strict=True)
            for weight, fisher, anchor, pull in parts:
                stiffness = self.strength / self.period * fisher
                # An implicit step on the penalty, which can't overshoot however strong it is.
                pull.lerp_(stiffness / (1 + stiffness), due)
                anchor.lerp_(weight, due)
                fisher.mul_(1 - (1 - self.decay) * due)

    def _add_information(
        self, nets: Networks, lessons: dict[str, Tensor], flow: list[Tensor], gains: networks.Gains
    ) -> None:
        """Each row's squared gradient for an outcome from the model, times the size of its step."""
        signs = 2 * lessons["signs"] - 1
        scores = self.head.scores(flow[-1][..., :-1], lessons["legal"], signs[..., :-1])
        scores = torch.cat([scores, signs[..., -1:]], 2) * lessons["weights"].abs().sqrt()
        errors, layers = networks.backward(nets, flow, scores), len(gains)
        for layer, (entering, error, gain) in enumerate(zip(flow, errors, gains, strict=False)):
            square = error.square() * (gain / 2)
            nets["fisher"][layer].baddbmm_(entering.square().mT, square / networks.spread(entering))
            nets["fisher"][layers + layer] += square.sum(1, keepdim=True)


def _held(nets: Networks) -> list[Tensor]:
    return nets["weights"] + nets["biases"]
