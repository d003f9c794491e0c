"""The base of the methods that learn a binary mask on the weights for each task."""

from typing import Any

import torch
from torch import Tensor

from clenvs.agents.neural.structure.growing import corner
from clenvs.agents.neural.structure.masking import Bits, LearnedMasks, masked, share
from clenvs.agents.streams.examples import Examples
from clenvs.agents.streams.structured import Structured


class Masking(Structured):
    """A subclass sets ``learning`` when a task begins. Its masks are kept, as bits, at the end."""

    exact = True

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.learning: LearnedMasks | None = None
        self.masks: dict[int, list[Bits]] = {}

    def subnetwork(self, task: int) -> list[Tensor]:
        """The weights that a task computes with."""
        if task not in self.masks:
            return self.learning.masked if self.learning else self.network.weights
        pairs = zip(self.network.weights, self.masks[task], strict=True)
        return [masked(corner(weight, bits.shape), bits.unpack()) for weight, bits in pairs]

    def final_masks(self) -> list[Tensor]:
        """The masks of the task that is ending."""
        if self.learning is None:
            return [torch.ones_like(weight) for weight in self.network.weights]
        return self.learning.final()

    def used(self) -> list[Tensor]:
        """Masks of the weights that any ended task reads."""
        used = [torch.zeros_like(weight, dtype=torch.bool) for weight in self.network.weights]
        for masks in self.masks.values():
            for union, bits in zip(used, masks, strict=True):
                corner(union, bits.shape).logical_or_(bits.unpack())
        return used

    def logits(self, images: Tensor, task: Any) -> Tensor:
        logits: Tensor = self.network(images, task, self.subnetwork(task))
        return logits

    def before_step(self, batch: Examples) -> None:
        if self.learning:
            self.learning.pass_back()

    def after_step(self, batch: Examples) -> None:
        super().after_step(batch)
        if self.learning:
            self.learning.apply()

    def end_task(self, task: int, examples: Examples) -> None:
        self.masks[task] = [Bits(mask) for mask in self.final_masks()]
        self.learning = None

    def capacity(self) -> float:
        return share(self.used())

    def report(self) -> dict[str, Any]:
        size = sum(len(bits.bytes) for masks in self.masks.values() for bits in masks)
        return {**super().report(), "mask_bytes": size}
