"""The base of the methods that give each task a part of the network."""

from abc import abstractmethod
from typing import Any

from torch import Tensor, nn
from torch.nn import functional

from clenvs.agents.neural.structure.capacity import LAST_SHARE, warn_full
from clenvs.agents.neural.structure.freezing import Freezer, freeze
from clenvs.agents.streams.examples import Examples
from clenvs.agents.streams.finetune import Finetune
from clenvs.agents.streams.task_network import TaskNetwork
from clenvs.core.config.errors import ConfigError


class Structured(Finetune):
    """A task is learned once, with a new optimiser. What it has to itself is then frozen.

    ``logits`` are those of the task's own classes. Single entries of a weight are held by
    ``self.freezer``, which lasts until the task ends.
    """

    needs_task = learns_once = True

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if not self.backbone.widths:
            raise ConfigError(f"{type(self).__name__} needs a hidden layer")
        self.freezer = Freezer()
        #: Whether it has run out of capacity.
        self.full = False

    @abstractmethod
    def capacity(self) -> float:
        """The share of the layers' weights, as many as there are now, that ended tasks rely on."""

    def build(self) -> nn.Module:
        return TaskNetwork(self.layout, self.backbone, self.layout.tasks)

    def own(self, task: int) -> nn.Module:
        """What a task has to itself. Only this may hold normalisation statistics."""
        head: nn.Module = self.network.heads[task]
        return head

    def logits(self, images: Tensor, task: Any) -> Tensor:
        logits: Tensor = self.network(images, task)
        return logits

    def loss(self, batch: Examples) -> Tensor:
        return self.error(self.logits(batch.images, batch.task), batch.labels % self.layout.classes)

    def error(self, logits: Tensor, labels: Tensor) -> Tensor:
        """The loss of a training batch's logits. A method that keeps score overrides it."""
        return functional.cross_entropy(logits, labels)

    def trainable(self) -> list[Any]:
        return [weight for weight in self.weights if weight.requires_grad]

    def after_step(self, batch: Examples) -> None:
        self.freezer.restore()

    def set_mode(self, training: bool) -> None:
        if self.backbone.batch_norm and self.task in self.seen:
            self.own(self.task).train(training)

    def check_room(self, task: int, remedy: str = "widen hidden") -> None:
        """Say so if a fixed network is all but used up."""
        if self.seen and self.capacity() > 1 - LAST_SHARE:
            self.run_out(task, remedy)

    def run_out(self, task: int, remedy: str) -> None:
        """Say, once in a lifetime and then in each report, that there is no room for a task."""
        if not self.full:
            warn_full(type(self).__name__, task, remedy)
        self.full = True

    def report(self) -> dict[str, Any]:
        return {**super().report(), "capacity": self.capacity(), "full": self.full}

    def _begin(self, task: int) -> None:
        super()._begin(task)
        self.own(task).requires_grad_()

    def _end(self) -> None:
        task = self.task
        self.set_mode(training=False)
        super()._end()
        if task is not None:
            freeze(self.own(task))
            self.optimizer, self.freezer = None, Freezer()
