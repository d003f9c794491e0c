"""Experts for an action that has positions, such as the bins of a band.

A target may show few positions, but what it teaches about reading one holds for all of them.
"""

import torch
from torch import Tensor
from torch.nn.functional import pad

from clenvs.agents.neural.heads import Bits
from clenvs.agents.neural.networks import Networks, standardised, zeros
from clenvs.agents.neural.remedies.experts import Experts
from clenvs.agents.neural.remedies.experts_scores import MEAN, VARIANCE
from clenvs.agents.neural.update import Update
from clenvs.agents.online.update import OnlineUpdate

#: The size of a remembered target beside standardised features, and what a new expert keeps of it.
TARGET_SIZE, TARGET_KEPT = 2.0, 0.5


class ConvolvedExperts(Experts):
    """Adds to each output's bias what one kernel, shared by positions and experts, makes of it.

    The kernel reads the mean and the spread of each channel in the expert's profile, and the
    latest target that each position had under that expert. The networks have those as ``targets``,
    and what was added as ``offsets``.
    """

    stays_on_device = True
    parts = (*Experts.parts, "targets", "offsets")

    def __init__(self, max_experts: int, threshold: float, size: int, rate: float) -> None:
        super().__init__(max_experts, threshold)
        self.size, self.rate = size, rate

    def start(self, networks: Networks) -> None:
        super().start(networks)
        self.positions = networks["targets"][0].shape[2]
        channels = 2 * self.profile.shape[2] // self.positions + 1
        self.kernel = zeros(self.profile, channels * self.size + 1, 1)

    def after_update(self, update: Update) -> None:
        assert isinstance(update, OnlineUpdate)
        networks, taught = update.networks, update.lessons["taught"]
        goals, (targets,) = update.lessons["goals"][..., :-1], networks["targets"]
        errors = update.head.errors(update.activations[-1][..., :-1], update.legal, goals, taught)
        rate = self.rate * update.head.reach / taught.sum((1, 2), keepdim=True).clamp(min=1)
        patches = self._patches(networks)
        moves = rate * errors.sum(1)[..., None] / patches.square().sum(2, keepdim=True)
        self.kernel.baddbmm_(patches.mT, moves, alpha=-1)

        signed = 2 * goals - 1 if isinstance(update.head, Bits) else goals
        # Only the step that ends an instance has a target, so there is one row at the most.
        targets.lerp_((signed * taught).sum(1, keepdim=True), taught.sum(1, keepdim=True))
        super().after_update(update)

        offsets = (self._patches(networks) @ self.kernel).mT
        networks["biases"][-1][..., :-1] += offsets - networks["offsets"][0]
        networks["offsets"][0].copy_(offsets)

    def profiled(self, inputs: Tensor) -> Tensor:
        """Each channel less its mean. A level that the positions share would count many times."""
        channels = inputs.unflatten(2, (-1, self.positions))
        return (channels - channels.mean(3, keepdim=True)).flatten(2)

    def inherit(self, networks: Networks, is_new: Tensor) -> None:
        super().inherit(networks, is_new)
        networks["targets"][0].mul_(torch.where(is_new, TARGET_KEPT, 1.0))

    def _patches(self, networks: Networks) -> Tensor:
        """What the kernel reads, and a 1: worlds by positions by features."""
        channels = torch.cat([self.profile[:, MEAN], self.profile[:, VARIANCE].sqrt()], 1)
        channels = channels.unflatten(1, (-1, self.positions))
        channels = standardised(channels, channels.mean(2, True), channels.var(2, keepdim=True))
        channels = torch.cat([channels, TARGET_SIZE * networks["targets"][0]], 1)
        patches = pad(channels, (self.size // 2, (self.size - 1) // 2)).unfold(2, self.size, 1)
        return pad(patches.transpose(1, 2).flatten(2), (0, 1), value=1.0)
