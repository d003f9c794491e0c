"""Ridge regression on frozen features, from additive sufficient statistics."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from clenvs.agents.streams.examples import Examples
from clenvs.agents.streams.frozen import Frozen
from clenvs.core.config import checks


class FrozenRidge(Frozen):
    """At a task's end, its readout is the one that all the data so far would give, in any order.

    Within a task it is solved again whenever the task's batches have doubled.
    """

    def __init__(self, *args: Any, ridge: float = 1.0, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.ridge = checks.positive("ridge", ridge)
        #: For each head: features times features, features times one-hot labels, and the readout.
        self.gram: dict[int | None, Tensor] = {}
        self.moments: dict[int | None, Tensor] = {}
        self.readout: dict[int | None, Tensor] = {}
        self.batches = 0

    def begin_task(self, task: int) -> None:
        self.batches = 0

    def train(self, batch: Examples) -> None:
        head = batch.task if self.layout.scenario == "task" else None
        features = self.encode(batch.images)
        targets = functional.one_hot(batch.labels.cpu(), self.layout.labels).double()
        if head not in self.gram:
            self.gram[head] = self.ridge * torch.eye(features.shape[1], dtype=torch.float64)
            self.moments[head] = features.new_zeros(features.shape[1], self.layout.labels)
        self.gram[head].addmm_(features.T, features)
        self.moments[head].addmm_(features.T, targets)
        self.batches += 1
        if self.batches.bit_count() == 1:
            self._solve(head)

    def end_task(self, task: int, examples: Examples) -> None:
        for head in self.gram.keys() - set(self.ended):
            self._solve(head)

    def encode(self, images: Tensor) -> Tensor:
        return functional.pad(super().encode(images), (0, 1), value=1.0)  # for the intercept

    def predict(self, images: Tensor, task: int | None) -> Tensor:
        if task not in self.readout:
            return torch.zeros(len(images), dtype=torch.int64, device=self.device)
        scores = self.encode(images) @ self.readout[task]
        is_met = self.moments[task][-1] > 0  # the intercept's row counts each label
        return scores.masked_fill(~is_met, -torch.inf).argmax(1).to(self.device)

    def _solve(self, head: int | None) -> None:
        self.readout[head] = torch.linalg.solve(self.gram[head], self.moments[head])
