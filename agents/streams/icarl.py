"""Incremental classifier and representation learning, iCaRL (Rebuffi et al., 2017)."""

import copy
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from clenvs.agents.neural.remedies.reservoir import Reservoir
from clenvs.agents.streams.examples import Examples
from clenvs.agents.streams.prototypes import nearest
from clenvs.agents.streams.rehearsal import Rehearsing
from clenvs.core.config import checks


class ICaRL(Rehearsing):
    """Sigmoid outputs with distillation, herded exemplars, and the nearest mean of exemplars.

    Each step takes the new batch and as many exemplars, and herding chooses among a task's latest
    ``samples`` images. While a task has no exemplars yet, the outputs give the answer.
    """

    def __init__(self, *args: Any, samples: int = 4096, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.task_examples = checks.whole("samples", samples, 1)
        self.teacher: nn.Module | None = None
        size = self.layout.tasks, self.layout.classes
        self.means = torch.zeros(*size, self.network.width, device=self.device)
        self.known = torch.zeros(size, dtype=torch.bool, device=self.device)

    def begin_task(self, task: int) -> None:
        if self.seen and self.layout.scenario != "domain":  # there, every output is the new task's
            self.teacher = copy.deepcopy(self.network).eval().requires_grad_(False)

    def loss(self, batch: Examples) -> Tensor:
        layout, images, labels = self.layout, batch.images, batch.labels
        tasks = torch.full_like(labels, batch.task)
        if old := self.recall():
            images, labels = torch.cat([images, old["images"]]), torch.cat([labels, old["labels"]])
            tasks = torch.cat([tasks, old["tasks"]])
        columns = labels + tasks * layout.classes if layout.scenario == "task" else labels
        targets = functional.one_hot(columns, layout.outputs).float()
        outputs = self.network(images)
        if layout.scenario != "domain":
            outputs, targets = (t.unflatten(1, (layout.tasks, -1)) for t in (outputs, targets))
            if self.teacher is not None:
                earlier = [task for task in self.seen if task != self.task]
                targets[:, earlier] = self.teacher(images).view_as(targets)[:, earlier].sigmoid()
            outputs, targets = outputs[:, self.seen], targets[:, self.seen]
        total = functional.binary_cross_entropy_with_logits(outputs, targets, reduction="sum")
        return total / len(images)

    @torch.no_grad()
    def end_task(self, task: int, examples: Examples) -> None:
        self.set_mode(training=False)
        self.teacher, old = None, self.buffer.contents()
        self.buffer = Reservoir(self.buffer.capacity)
        share = self.buffer.capacity // (len(self.seen) * self.layout.classes)
        for each in self.seen:
            if each != task and not old:
                continue
            pool = examples
            if each != task:
                pool = Examples(old["images"], old["labels"], each).take(old["tasks"] == each)
            for within in range(self.layout.classes):
                own = pool.take(pool.labels % self.layout.classes == within)
                features = self.embed(own.images)
                # An older class's exemplars are in order of merit already.
                best = herd(features, share) if each == task else slice(share)
                self.keep(own.take(best))
                self.known[each, within] = len(features[best]) > 0
                self.means[each, within] = functional.normalize(features[best].sum(0), dim=0)

    def predict(self, images: Tensor, task: int | None) -> Tensor:
        if self.task is not None or not len(self.buffer):
            return super().predict(images, task)
        self.set_mode(training=False)
        return nearest(self.layout, self.embed(images), self.means, self.known, task)

    def embed(self, images: Tensor) -> Tensor:
        """Features of length 1."""
        return functional.normalize(self.network.features(images))


def herd(features: Tensor, count: int) -> list[int]:
    """Rows chosen in turn, each to bring the mean of those chosen nearest the mean of all."""
    features = features.cpu()
    mean, lengths = features.mean(0), features.square().sum(1)
    lacking, chosen = torch.zeros_like(mean), []
    for _ in range(min(count, len(features))):
        lacking += mean
        chosen.append(row := int((lengths - 2 * (features @ lacking)).argmin()))
        lacking -= features[row]
        lengths[row] = torch.inf
    return chosen
