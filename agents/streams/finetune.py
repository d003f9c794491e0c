"""Fine-tuning: gradient descent on each batch, and nothing against forgetting."""

import math
import warnings
from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from clenvs.agents.streams.examples import Examples
from clenvs.agents.streams.loop import StreamAgent, widths
from clenvs.agents.streams.networks import BACKBONES, Backbone, Classifier
from clenvs.core.config import checks, limits
from clenvs.core.config.errors import ConfigError
from clenvs.core.kernels.devices import gpu_memory

OPTIMIZERS = ("adam", "adamw", "sgd")
#: The logit of a class not met yet. It is finite, so that a weight of 0 on it gives 0.
UNSEEN = -1e9


class Finetune(StreamAgent):
    """The base of every method that trains a network. Each overrides the steps that set it apart.

    A training step is ``loss``, its gradient, ``before_step``, the optimiser, and ``after_step``.

    Args:
        hidden: The widths of the dense layers. One number means two layers of that width.
        lr: The learning rate.
        optimizer: ``"adam"``, ``"adamw"`` or ``"sgd"``.
        backbone: ``"mlp"``, or ``"conv"`` for convolutions before the dense layers.
        channels: The channels of those convolutions.
    """

    def __init__(
        self,
        *args: Any,
        hidden: int | Sequence[int] = (400, 400),
        lr: float = 0.001,
        optimizer: str = "adam",
        momentum: float = 0.0,
        weight_decay: float = 0.0,
        backbone: str = "mlp",
        channels: int | Sequence[int] = (16, 32),
        bias: bool = True,
        batch_norm: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(*args, **kwargs)
        is_conv = checks.one_of("backbone", backbone, BACKBONES) == "conv"
        self.backbone = Backbone(
            widths("channels", channels) if is_conv else (),
            widths("hidden", hidden),
            checks.flag("bias", bias),
            checks.flag("batch_norm", batch_norm),
        )
        if is_conv and 1 in self.layout.shape[1:]:
            warnings.warn(
                f"backbone='conv' is given rows of numbers, of shape {self.layout.shape}, and "
                "convolves along them. If they are pictures, give the stream their image_shape",
                stacklevel=2,
            )
        if batch_norm and self.layout.batch_size < 2:
            raise ConfigError("batch_norm needs a batch_size of 2 or more")
        self.lr = checks.positive("lr", lr)
        self.optimizer_name = checks.one_of("optimizer", optimizer, OPTIMIZERS)
        self.momentum = checks.number("momentum", momentum, 0, 1)
        if self.momentum and self.optimizer_name != "sgd":
            raise ConfigError("momentum is for optimizer='sgd'")
        self.weight_decay = checks.number("weight_decay", weight_decay)
        self._require_room()
        with self.seeded():
            self.network: Any = self.build().to(self.device)
        #: Made before the first step. Set it to None for a new one, or to one of your own.
        self.optimizer: torch.optim.Optimizer | None = None
        #: Added to the outputs in the class scenario: ``UNSEEN``, until a class's task begins.
        self._unseen = torch.full((self.layout.tasks, self.layout.classes), UNSEEN).to(self.device)

    def planned_weights(self) -> int:
        """The fewest weights that it will hold, told before any is made."""
        return sum(map(math.prod, self.backbone.shapes(self.layout.shape, self.layout.outputs)))

    def _require_room(self) -> None:
        """Refuse a network that could not be trained on a batch in this machine's memory."""
        weights, (_, height, width) = self.planned_weights(), self.layout.shape
        maps = sum(n * (height * width >> 2 * k) for k, n in enumerate(self.backbone.channels))
        batch, one = self.layout.batch_size, Finetune.planned_weights(self)
        state = 1 + bool(self.momentum) if self.optimizer_name == "sgd" else 3  # with the gradient
        limits.require_memory(
            4 * (weights + state * one + batch * (maps + sum(self.backbone.hidden))),
            f"training {weights:,} weights on batches of {batch:,}",
            "make the network or the batches smaller",
            gpu_memory(self.device),
        )

    def build(self) -> nn.Module:
        """The network, on the CPU."""
        return Classifier(self.layout, self.backbone)

    def logits(self, images: Tensor, task: int | Tensor | None) -> Tensor:
        """A score for each image and label. ``task`` may have a row for each image."""
        return self.by_label(self.network(images), task)

    def loss(self, batch: Examples) -> Tensor:
        """What a step minimises."""
        return functional.cross_entropy(self.logits(batch.images, batch.task), batch.labels)

    def before_step(self, batch: Examples) -> None:
        """The gradients are in, and the optimiser has not used them yet."""

    def after_step(self, batch: Examples) -> None:
        """The optimiser has moved the weights."""

    def by_label(self, outputs: Tensor, task: int | Tensor | None) -> Tensor:
        """Of ``layout.outputs`` scores, those of the task's head, or of the classes met so far."""
        layout = self.layout
        if layout.scenario == "task":
            heads = outputs.unflatten(1, (layout.tasks, layout.classes))
            rows = torch.arange(len(heads), device=self.device) if torch.is_tensor(task) else ...
            return heads[rows, task, :]
        return outputs + self._unseen.flatten() if layout.scenario == "class" else outputs

    @property
    def weights(self) -> list[Tensor]:
        """The network's parameters."""
        return list(self.network.parameters())

    def trainable(self) -> list[Any]:
        """What a new optimiser is given: parameters, or groups of them."""
        return self.weights

    def make_optimizer(self, weights: Iterable[Any]) -> torch.optim.Optimizer:
        """A new optimiser of the kind that the user chose, for parameters or groups of them."""
        shared: dict[str, Any] = {"lr": self.lr, "weight_decay": self.weight_decay, "fused": True}
        if self.optimizer_name == "sgd":
            return torch.optim.SGD(weights, momentum=self.momentum, **{**shared, "fused": False})
        kind = torch.optim.Adam if self.optimizer_name == "adam" else torch.optim.AdamW
        return kind(weights, **shared)

    def predict(self, images: Tensor, task: int | None) -> Tensor:
        self.set_mode(training=False)
        return self.logits(images, task).argmax(1)

    def set_mode(self, training: bool) -> None:
        """Choose between a batch's own normalisation statistics and the running ones."""
        self.network.train(training)

    def train(self, batch: Examples) -> None:
        if self.optimizer is None:
            self.optimizer = self.make_optimizer(self.trainable())
        self.set_mode(training=len(batch.labels) > 1 or not self.backbone.batch_norm)
        self.loss(batch).backward()
        self.before_step(batch)
        self.optimizer.step()
        self.after_step(batch)
        self.optimizer.zero_grad()

    def report(self) -> dict[str, Any]:
        return {"parameters": sum(weight.numel() for weight in self.weights)}

    def _begin(self, task: int) -> None:
        super()._begin(task)
        self._unseen[task] = 0
