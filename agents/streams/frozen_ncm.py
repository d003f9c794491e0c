"""The nearest class mean of frozen features."""

from collections.abc import Mapping
from typing import Any, ClassVar

import torch
from torch import Tensor

from clenvs.agents.streams.examples import Examples
from clenvs.agents.streams.frozen import Frozen
from clenvs.agents.streams.holdout import claim
from clenvs.agents.streams.prototypes import distances, nearest


class FrozenNCM(Frozen):
    """Keeps a sum and a count for each class. It certifies from margins, and stores no example.

    An image can turn wrong only if a mean that moved later is nearer than its own. By the triangle
    inequality that needs it to lie at least half way from its own mean to that one. So of each
    held-out image that was right, only the class and the distance to its mean are kept.
    """

    certifying: ClassVar[Mapping[str, Any]] = {"holdout": 2000}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        size = self.layout.tasks, self.layout.classes
        self.sums = torch.zeros(*size, self.encoder.width, dtype=torch.float64)
        self.counts = torch.zeros(size, dtype=torch.int64)
        #: For each task, the prototype that won each held-out image, and by what distance.
        self.margins: dict[int, tuple[Tensor, Tensor]] = {}

    @property
    def means(self) -> Tensor:
        """Tasks by classes by features."""
        return self.sums / self.counts.clamp(min=1)[..., None]

    @property
    def stores_examples(self) -> bool:
        return False

    def begin_task(self, task: int) -> None:
        self.margins.pop(task, None)

    def train(self, batch: Examples) -> None:
        within = batch.labels.cpu() % self.layout.classes
        self.sums[batch.task].index_add_(0, within, self.encode(batch.images))
        self.counts[batch.task] += within.bincount(minlength=self.layout.classes)

    def predict(self, images: Tensor, task: int | None) -> Tensor:
        labels = nearest(self.layout, self.encode(images), self.means, self.counts > 0, task)
        return labels.to(self.device)

    def witness(self, examples: Examples) -> None:
        features = self.encode(examples.take(self.is_right(examples)).images)
        apart = distances(features, self.means.flatten(0, 1))
        reach, winners = apart.masked_fill(self.counts.flatten() == 0, torch.inf).min(1)
        self.margins[examples.task] = winners, reach
        del self.holdout.kept[examples.task]

    def certify(self) -> dict[int, float]:
        if self.layout.scenario == "task":
            return super().certify()
        claims, means = {}, self.means.flatten(0, 1)
        for task in self.margins.keys() & self.ended:
            still = self.ended[: self.ended.index(task) + 1]  # not trained on since it ended
            moved = self.counts > 0
            moved[still] = False
            gaps = distances(means, means).masked_fill(~moved.flatten(), torch.inf).amin(1)
            winners, reach = self.margins[task]
            claims[task] = claim(int((reach >= gaps[winners] / 2).sum()), len(reach))
        return claims
