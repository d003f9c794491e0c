"""What the methods that keep examples share."""

from collections.abc import Mapping
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.nn import functional

from clenvs.agents.neural.remedies.reservoir import Reservoir
from clenvs.agents.streams.examples import Examples
from clenvs.agents.streams.finetune import Finetune
from clenvs.core.config import checks


class Recalling(Finetune):
    """A method with a buffer of examples."""

    rehearses = True
    buffer: Reservoir

    def keep(self, examples: Examples, **more: Tensor) -> None:
        """Offer examples to the buffer."""
        tasks = torch.full_like(examples.labels, examples.task)
        self.buffer.add(
            self.rng, images=examples.images, labels=examples.labels, tasks=tasks, **more
        )

    def recall(self) -> dict[str, Tensor]:
        """A random batch from the buffer; empty if that is."""
        return self.buffer.sample(self.rng, self.layout.batch_size)

    def outputs(self, batch: Examples, old: dict[str, Tensor]) -> tuple[Tensor, ...]:
        """The network's outputs for the new images and for the recalled, in one pass."""
        outputs: Tensor = self.network(torch.cat([batch.images, old["images"]]))
        return tuple(outputs.tensor_split([len(batch.labels)]))

    def error(self, outputs: Tensor, labels: Tensor, task: int | Tensor) -> Tensor:
        """The cross-entropy of some outputs."""
        return functional.cross_entropy(self.by_label(outputs, task), labels)


class Rehearsing(Recalling):
    """A method that keeps up to ``capacity`` examples, and so can afford to hold some out too."""

    certifying: ClassVar[Mapping[str, Any]] = {"holdout": 1000}

    def __init__(self, *args: Any, capacity: int = 2000, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.buffer = Reservoir(checks.whole("capacity", capacity))
        self.rehearses = self.buffer.capacity > 0
