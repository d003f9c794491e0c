"""PackNet (Mallya and Lazebnik, 2018)."""

from typing import Any

from torch import Tensor

from clenvs.agents.neural.structure.packing import Packing
from clenvs.agents.streams.examples import Examples
from clenvs.agents.streams.structured import Structured
from clenvs.core.config import checks


class PackNet(Structured):
    """A task trains the free weights, gives back the smallest, and retrains those that it keeps.

    ``prune`` is the share given back in each layer. By default it leaves every task of the stream
    an equal part. The last ``retrain`` of a phase is the retraining, so no example is stored.
    Its learning rate falls to 0, where the paper's is a constant tenth. Free weights are drawn anew
    for each task, where the paper leaves them at zero. Biases stand still after the first task, as
    there, but normalisation is a task's own.
    """

    exact = True

    def __init__(
        self, *args: Any, prune: float | None = None, retrain: float = 1 / 3, **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        self.prune = None if prune is None else checks.number("prune", prune, 0, 1)
        self.prune_at = 1 - checks.number("retrain", retrain, 0, 1)
        self.packing = Packing(self.network.weights)
        self.pruned = False

    def begin_task(self, task: int) -> None:
        if self.prune is not None:  # otherwise this task's part was set aside for it
            self.check_room(task, "raise prune, or widen hidden")
        self.packing.take_free(len(self.seen))
        self.packing.redraw(len(self.seen))
        self.freezer, self.pruned = self.packing.freezer(len(self.seen)), False

    def logits(self, images: Tensor, task: Any) -> Tensor:
        weights = None if task == self.task else self.packing.visible(self.seen.index(task))
        logits: Tensor = self.network(images, task, weights)
        return logits

    def train(self, batch: Examples) -> None:
        if self.progress > self.prune_at:
            self._prune()
        super().train(batch)

    def before_step(self, batch: Examples) -> None:
        if self.pruned and self.optimizer:
            left = (1 - self.progress) / (1 - self.prune_at)
            self.optimizer.param_groups[0]["lr"] = self.lr * left

    def end_task(self, task: int, examples: Examples) -> None:
        self._prune()
        for bias in self.network.biases:
            bias.requires_grad_(False)

    def capacity(self) -> float:
        return self.packing.used

    def _prune(self) -> None:
        if not self.pruned:
            owner = len(self.seen) - 1
            even = 1 - 1 / (self.layout.tasks - owner)
            self.packing.prune(owner, even if self.prune is None else self.prune)
            self.freezer, self.pruned = self.packing.freezer(owner), True
