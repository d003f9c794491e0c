"""Learning without forgetting (Li and Hoiem, 2017), weighted as by van de Ven and Tolias (2019)."""

import copy
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from clenvs.agents.streams.examples import Examples
from clenvs.agents.streams.finetune import UNSEEN, Finetune
from clenvs.core.config import checks


class LwF(Finetune):
    """Keeps the softened answers that the network of the last task's end gives to new images.

    The distillation's weight is ``strength`` for each earlier task. As in the first release of
    those authors' code, it is a mean over the labels on offer, not a sum.
    """

    def __init__(
        self, *args: Any, strength: float = 1.0, temperature: float = 2.0, **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        self.strength = checks.number("strength", strength)
        self.temperature = checks.positive("temperature", temperature)
        self.teacher: nn.Module | None = None
        self.earlier: list[int] = []

    def begin_task(self, task: int) -> None:
        self.earlier = [other for other in self.seen if other != task]
        if self.earlier:
            self.teacher = copy.deepcopy(self.network).eval().requires_grad_(False)

    def end_task(self, task: int, examples: Examples) -> None:
        self.teacher = None

    def loss(self, batch: Examples) -> Tensor:
        if self.teacher is None:
            return super().loss(batch)
        outputs, taught = self.network(batch.images), self.teacher(batch.images)
        new = functional.cross_entropy(self.by_label(outputs, batch.task), batch.labels)
        if self.layout.scenario == "task":
            now, then = (
                torch.cat([self.by_label(each, task) for task in self.earlier])
                for each in (outputs, taught)
            )
        else:
            now, then = self.by_label(outputs, None), self.by_label(taught, None)
        labels = self.layout.classes
        if self.layout.scenario == "class":  # the teacher gives this task's classes no chance
            labels *= len(self.seen)
            then.unflatten(1, (self.layout.tasks, -1))[:, self.task] = UNSEEN
        heat = self.temperature
        old = functional.cross_entropy(now / heat, (then / heat).softmax(1)) * heat**2 / labels
        weight = self.strength * len(self.earlier)
        return (new + weight * old) / (1 + weight)
