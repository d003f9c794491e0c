"""Additive parameter decomposition (Yoon, Kim, Yang and Hwang, 2020)."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from clenvs.agents.neural.structure.layers import along
from clenvs.agents.streams.examples import Examples
from clenvs.agents.streams.structured import Structured
from clenvs.core.config import checks

#: A new task's mask starts at the sigmoid of this.
OPEN = 1.0


class Sparse(NamedTuple):
    """The entries of a flattened weight that are not zero."""

    places: Tensor
    values: Tensor


class APD(Structured):
    """A task's weights are the shared ones times its mask on each unit, plus its own.

    Its own are under an L1 penalty, ``sparsity``. As the shared weights move, each earlier task
    pays ``stability`` times its squared distance from its old weights, and makes up for the move
    with its own. The paper does that by gradient descent. We use the exact minimum, a soft
    threshold at ``sparsity / (2 * stability)``, which is thus the most that a later task can change
    an old weight. Old masks stay as they are, biases stand still after the first task, and there
    is no hierarchical consolidation: this is the paper's APD(1).
    """

    def __init__(
        self, *args: Any, sparsity: float = 0.0004, stability: float = 0.1, **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        self.sparsity = checks.positive("sparsity", sparsity)
        self.stability = checks.positive("stability", stability)
        self.slack = self.sparsity / (2 * self.stability)
        #: The ended tasks' own weights.
        self.sparse: dict[int, list[Sparse]] = {}
        self._own: list[Tensor] = []  # the current task's
        self._wanted: dict[int, list[Tensor]] = {}  # earlier tasks' weights when this one began

    def build(self) -> nn.Module:
        network: Any = super().build()
        for head in network.heads:
            masks = nn.ParameterList(torch.full((units,), OPEN) for units in self.backbone.widths)
            head.masks = masks.requires_grad_(False)
        return network

    def masks(self, task: int) -> list[Tensor]:
        """A task's mask for each layer, shaped to multiply the shared weights."""
        pairs = zip(self.network.heads[task].masks, self.network.weights, strict=True)
        return [along(mask.sigmoid(), 0, weight) for mask, weight in pairs]

    def task_weights(self, task: int) -> list[Tensor]:
        """What a task computes with."""
        pairs = zip(self.network.weights, self.masks(task), strict=True)
        shared = [weight * mask for weight, mask in pairs]
        if task == self.task:
            return [part + own for part, own in zip(shared, self._own, strict=True)]
        if task in self._wanted:
            return [part + own for part, own in zip(shared, self._made_up(task), strict=True)]
        return [
            part.flatten().index_add(0, *own).view_as(part)
            for part, own in zip(shared, self.sparse[task], strict=True)
        ]

    def logits(self, images: Tensor, task: Any) -> Tensor:
        logits: Tensor = self.network(images, task, self.task_weights(task))
        return logits

    @torch.no_grad()
    def begin_task(self, task: int) -> None:
        self._wanted = {earlier: self.task_weights(earlier) for earlier in self.seen}
        self._own = [torch.zeros_like(weight).requires_grad_() for weight in self.network.weights]

    def trainable(self) -> list[Any]:
        return [*super().trainable(), *self._own]

    @torch.no_grad()
    def before_step(self, batch: Examples) -> None:
        for own in self._own:
            assert own.grad is not None
            own.grad.add_(own.sign(), alpha=self.sparsity)
        for task, wanted in self._wanted.items():
            for weight, mask, old in zip(
                self.network.weights, self.masks(task), wanted, strict=True
            ):
                left = old.addcmul(weight, mask, value=-1).clamp_(-self.slack, self.slack)
                weight.grad.addcmul_(left, mask, value=-2 * self.stability)

    @torch.no_grad()
    def end_task(self, task: int, examples: Examples) -> None:
        owns = {earlier: self._made_up(earlier) for earlier in self._wanted}
        owns[task] = [functional.hardshrink(own, self.slack) for own in self._own]
        self.sparse = {each: [_sparse(own) for own in layers] for each, layers in owns.items()}
        self._own, self._wanted = [], {}
        for bias in self.network.biases:
            bias.requires_grad_(False)

    def capacity(self) -> float:
        return 1.0

    def report(self) -> dict[str, Any]:
        """``density`` is the share of the tasks' own weights that are not zero."""
        report = super().report()
        count = sum(len(own.values) for layers in self.sparse.values() for own in layers)
        room = len(self.sparse) * sum(weight.numel() for weight in self.network.weights)
        return {**report, "parameters": report["parameters"] + count, "density": count / room}

    def _made_up(self, task: int) -> list[Tensor]:
        layers = zip(self._wanted[task], self.network.weights, self.masks(task), strict=True)
        return [functional.softshrink(old - w * mask, self.slack) for old, w, mask in layers]


def _sparse(weight: Tensor) -> Sparse:
    places = weight.flatten().nonzero().flatten()
    return Sparse(places.int(), weight.flatten()[places])
