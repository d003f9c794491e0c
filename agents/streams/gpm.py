"""Gradient projection memory (Saha, Garg and Roy, 2021)."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from clenvs.agents.neural.remedies.projection import Subspace
from clenvs.agents.streams.examples import Examples
from clenvs.agents.streams.finetune import Finetune
from clenvs.core.config import checks
from clenvs.core.config.errors import ConfigError


class GPM(Finetune):
    """A layer may change only in directions of its input that earlier tasks hardly used.

    ``threshold`` is the share of a task's input energy to protect: one number, or one a layer with
    the last repeated. A bias is the weight of a constant input. What is projected is the
    optimiser's step, since Adam, momentum and weight decay would all undo a projected gradient.
    Normalisation, and other tasks' heads, stand still after the first task.
    """

    def __init__(
        self,
        *args: Any,
        threshold: float | Sequence[float] = (0.95, 0.99),
        samples: int = 300,
        optimizer: str = "sgd",
        lr: float = 0.01,
        **kwargs: Any,
    ) -> None:
        super().__init__(*args, optimizer=optimizer, lr=lr, **kwargs)
        self.task_examples = checks.whole("samples", samples, 1)
        self.thresholds = [
            checks.number("threshold", t, 0, 1) for t in np.ravel(threshold).tolist()
        ]
        if not self.thresholds:
            raise ConfigError("threshold must be a number from 0 to 1, or one for each layer")
        layers = [m for m in self.network.modules() if isinstance(m, nn.Linear | nn.Conv2d)]
        shared = layers[:-1] if self.layout.scenario == "task" else layers
        self.spaces: list[tuple[Any, Subspace]] = [(layer, Subspace()) for layer in shared]
        self.protecting = False

    def end_task(self, task: int, examples: Examples) -> None:
        self.set_mode(training=False)
        with torch.no_grad(), self._watching() as calls:
            self.network(examples.images)
        for index, (layer, space) in enumerate(self.spaces):
            threshold = self.thresholds[min(index, len(self.thresholds) - 1)]
            space.extend(_rows(layer, calls[layer][0]), threshold)
        self.protecting = True
        for module in self.network.modules():
            if isinstance(module, nn.BatchNorm1d | nn.BatchNorm2d):
                module.requires_grad_(False)

    def set_mode(self, training: bool) -> None:
        super().set_mode(training and not self.protecting)

    def train(self, batch: Examples) -> None:
        is_plain = self.optimizer_name == "sgd" and not (self.momentum or self.weight_decay)
        if not self.protecting:
            super().train(batch)
        elif is_plain and not self.backbone.channels and self.layout.scenario != "task":
            self._descend(batch)
        else:
            self._project_step(batch)

    def report(self) -> dict[str, Any]:
        """``capacity`` is the share of input directions that are protected."""
        directions = sum(_matrix(layer).shape[1] for layer, _ in self.spaces)
        used = sum(space.rank for _, space in self.spaces)
        return {**super().report(), "capacity": used / max(directions, 1)}

    def _project_step(self, batch: Examples) -> None:
        head, classes = self.network.head, self.layout.classes
        before, heads = [_matrix(layer) for layer, _ in self.spaces], _matrix(head)
        super().train(batch)
        for (layer, space), old in zip(self.spaces, before, strict=True):
            step = _matrix(layer) - old
            space.project(step)
            _assign(layer, old + step)
        if self.layout.scenario == "task":
            own = slice(batch.task * classes, (batch.task + 1) * classes)
            heads[own] = _matrix(head)[own]
            _assign(head, heads)

    def _descend(self, batch: Examples) -> None:
        """The same step for plain SGD on dense layers, several times faster at small batches.

        A layer's gradient is ``errors.T @ inputs``, so it is enough to project the few inputs.
        """
        self.set_mode(training=True)
        with self._watching() as calls:
            loss = self.loss(batch)
        errors = torch.autograd.grad(loss, [calls[layer][1] for layer, _ in self.spaces])
        with torch.no_grad():
            for (layer, space), error in zip(self.spaces, errors, strict=True):
                rows = _rows(layer, calls[layer][0]).clone()
                space.project(rows)
                layer.weight.addmm_(error.T, rows[:, : layer.in_features], alpha=-self.lr)
                if layer.bias is not None:
                    layer.bias.addmv_(error.T, rows[:, -1], alpha=-self.lr)

    @contextmanager
    def _watching(self) -> Iterator[dict[nn.Module, tuple[Tensor, Tensor]]]:
        """Notes each protected layer's input and output."""
        calls: dict[nn.Module, tuple[Tensor, Tensor]] = {}

        def note(layer: nn.Module, inputs: tuple[Tensor], output: Tensor) -> None:
            calls[layer] = inputs[0], output

        hooks = [layer.register_forward_hook(note) for layer, _ in self.spaces]
        try:
            yield calls
        finally:
            for hook in hooks:
                hook.remove()


def _rows(layer: Any, inputs: Tensor) -> Tensor:
    """What a layer's ``_matrix`` multiplies: a row for each image, or for each patch of each."""
    if isinstance(layer, nn.Conv2d):
        inputs = functional.unfold(inputs, layer.kernel_size, padding=1).mT.flatten(0, 1)
    return inputs if layer.bias is None else functional.pad(inputs, (0, 1), value=1.0)


def _matrix(layer: Any) -> Tensor:
    """A copy of a layer's weights, outputs by inputs, with any bias as the last column."""
    return torch.cat([w.detach().reshape(len(w), -1) for w in layer.parameters()], 1)


@torch.no_grad()
def _assign(layer: Any, matrix: Tensor) -> None:
    layer.weight.copy_(matrix[:, : layer.weight[0].numel()].view_as(layer.weight))
    if layer.bias is not None:
        layer.bias.copy_(matrix[:, -1])
