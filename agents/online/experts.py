"""``online-experts``: an online learner with a network for each concept that it finds."""

from typing import Any

import torch
from torch import Tensor

from clenvs.agents.neural.heads import Choices
from clenvs.agents.neural.networks import Networks
from clenvs.agents.neural.remedies.experts import Experts
from clenvs.agents.online.experts_convolution import ConvolvedExperts
from clenvs.agents.online.learner import Online
from clenvs.core.config import checks
from clenvs.core.config.errors import IncompatibleError
from clenvs.core.kernels.arrays import Numbers


class OnlineExperts(Online):
    """``Online`` with the remedy ``Experts``, whose settings it takes.

    Args:
        kernel_size: Unless 0, the observation is taken for channels along the action's positions,
            and a convolution of this width reads what the expert knows of them.
        kernel_lr: The share of the error against a target that the convolution corrects.
    """

    def __init__(
        self,
        observation_space: Any,
        action_space: Any,
        seeds: Any,
        max_experts: int = 6,
        threshold: float = 5.0,
        kernel_size: int = 0,
        kernel_lr: float = 0.5,
        **kwargs: Any,
    ) -> None:
        super().__init__(observation_space, action_space, seeds, **kwargs)
        kernel_size = checks.whole("kernel_size", kernel_size, 0, 255)
        kernel_lr = checks.number("kernel_lr", kernel_lr, 0, 1)
        #: 1 while a world's last update has left an instance unfinished.
        self.networks["unfinished"] = [self.zeros(1, 1)]
        experts = Experts(max_experts, threshold)
        if kernel_size:
            self._check_positions()
            for name in ("targets", "offsets"):
                self.networks[name] = [self.zeros(1, self.head.width)]
            experts = ConvolvedExperts(max_experts, threshold, kernel_size, kernel_lr)
        self._remedies.add(experts, self.networks)

    def prepare(self, lanes: Numbers, lessons: dict[str, Numbers]) -> dict[str, Numbers]:
        lessons["unfinished"] = self.rollout.length[lanes, None, None] > 0
        return super().prepare(lanes, lessons)

    def update(self, nets: Networks, lessons: dict[str, Tensor]) -> None:
        (unfinished,), first = nets["unfinished"], torch.zeros_like(lessons["present"])
        first[:, :1] = 1 - unfinished
        unfinished.copy_(lessons["unfinished"])
        super().update(nets, {**lessons, "first": first})

    def _check_positions(self) -> None:
        inputs, positions = self.inputs.width, self.head.width
        if isinstance(self.head, Choices) or positions < 2 or inputs % positions:
            raise IncompatibleError(
                "kernel_size needs a MultiBinary or Box action of several positions, with as many "
                f"inputs at each, not {inputs} inputs and {self.action_space}: give kernel_size=0"
            )
