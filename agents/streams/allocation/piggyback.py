"""Piggyback (Mallya, Davis and Lazebnik, 2018)."""

from typing import Any

from clenvs.agents.neural.structure.freezing import freeze
from clenvs.agents.neural.structure.masking import Picks
from clenvs.agents.streams.allocation.masks import Masking
from clenvs.agents.streams.examples import Examples
from clenvs.core.config import checks


class Piggyback(Masking):
    """A task learns a head, and one bit for each weight of a fixed backbone.

    The paper's backbone is pretrained on ImageNet. Ours is trained on the first task, whose mask
    is all ones. As in the paper, the masks learn by Adam, at ``mask_lr``, whatever ``optimizer``.
    """

    def __init__(self, *args: Any, mask_lr: float = 0.001, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.mask_lr = checks.positive("mask_lr", mask_lr)

    def begin_task(self, task: int) -> None:
        if self.seen:
            self.learning = Picks(self.network.weights, self.mask_lr)

    def end_task(self, task: int, examples: Examples) -> None:
        super().end_task(task, examples)
        freeze(self.network.layers)
