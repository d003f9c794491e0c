"""The base of the methods that work out which task an image is from."""

from abc import abstractmethod
from typing import Any

import torch
from torch import Tensor

from clenvs.agents.streams.examples import Examples
from clenvs.agents.streams.loop import CHUNK
from clenvs.agents.streams.structured import Structured


class Routing(Structured):
    """Sends each image to one task's part of the network, unless the stream tells the task."""

    needs_task = False
    task_examples = CHUNK

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._errors: dict[str, float] = {}

    @abstractmethod
    def misfit(self, images: Tensor) -> Tensor:
        """For each task in ``seen`` and each image, a number that is least for the image's task."""

    def route(self, images: Tensor) -> Tensor:
        """Each image's task."""
        return torch.tensor(self.seen, device=self.device)[self.misfit(images).argmin(0)]

    def predict(self, images: Tensor, task: int | None) -> Tensor:
        labels = torch.zeros(len(images), dtype=torch.int64, device=self.device)
        if task is not None or not self.seen:
            return super().predict(images, task) if task in self.seen else labels
        self.set_mode(training=False)
        routes = self.route(images)
        for each in routes.unique().tolist():
            chosen = routes == each
            labels[chosen] = self.layout.label(each, self.logits(images[chosen], each).argmax(1))
        return labels

    @torch.no_grad()
    def errors(self, *examples: Examples) -> dict[str, float]:
        """The share of images sent to a wrong task, and the share that their own task mislabels."""
        self.set_mode(training=False)
        gate, expert = [], []
        for images, labels, task in (part for each in examples for part in each.split(CHUNK)):
            gate.append(self.route(images) != task)
            expert.append(self.logits(images, task).argmax(1) != labels % self.layout.classes)
        wrong = {"gate_error": gate, "expert_error": expert}
        return {name: float(torch.cat(each).float().mean()) for name, each in wrong.items() if each}

    def end_task(self, task: int, examples: Examples) -> None:
        super().end_task(task, examples)
        held_out = [self.held_out(each) for each, kept in self.holdout.kept.items() if kept]
        self._errors = self.errors(*held_out or [examples])

    def report(self) -> dict[str, Any]:
        """The errors are on all tasks' held-out examples, or else on this task's latest."""
        return {**super().report(), **self._errors}
