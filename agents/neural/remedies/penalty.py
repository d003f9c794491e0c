"""A quadratic penalty that holds important weights near an anchor, as in EWC and SI."""

from collections.abc import Iterable

import torch
from torch import Tensor


class QuadraticPenalty:
    """``strength / 2 * sum(importance * (weight - anchor) ** 2)``; nothing until consolidated.

    Every method takes the same weights in the same order.
    """

    def __init__(self, strength: float) -> None:
        self.strength = strength
        self.importance: list[Tensor] = []
        self.anchor: list[Tensor] = []

    @torch.no_grad()
    def consolidate(
        self,
        weights: Iterable[Tensor],
        importance: Iterable[Tensor],
        decay: float = 1.0,
        keep_anchors: bool = False,
    ) -> None:
        """Fade the old importance by ``decay``, add the new, and anchor at today's weights.

        With ``keep_anchors``, each earlier importance goes on pulling to its own anchor, as in the
        original EWC. A sum of quadratics is one quadratic, so that takes no more memory or time.
        """
        anchor = [weight.detach().clone() for weight in weights]
        total = [new.detach().clone() for new in importance]
        for i, old in enumerate(self.importance):
            total[i].add_(old, alpha=decay)
            if keep_anchors:
                share = torch.where(total[i] > 0, decay * old / total[i], 0.0)
                anchor[i].lerp_(self.anchor[i], share)
        self.importance, self.anchor = total, anchor

    @torch.no_grad()
    def add_gradient(self, weights: Iterable[Tensor]) -> None:
        """Add the penalty's gradient to each ``.grad``. Call it after ``backward``."""
        if not self.importance or self.strength == 0:
            return
        weights = list(weights)
        gradients = []
        for weight in weights:
            if weight.grad is None:
                weight.grad = torch.zeros_like(weight)
            gradients.append(weight.grad)
        add_pull(gradients, weights, self.anchor, self.importance, self.strength)

    def value(self, weights: Iterable[Tensor]) -> Tensor | float:
        """The penalty itself, for logs. As part of a loss it is slower than ``add_gradient``."""
        if not self.importance:
            return 0.0
        parts = zip(weights, self.anchor, self.importance, strict=True)
        return self.strength / 2 * sum((i * (w - a) ** 2).sum() for w, a, i in parts)


def add_pull(
    gradients: list[Tensor],
    weights: list[Tensor],
    anchor: list[Tensor],
    importance: list[Tensor],
    strength: float,
) -> None:
    """``gradients += strength * importance * (weights - anchor)``, in two fused passes."""
    distance = torch._foreach_sub(weights, anchor)
    torch._foreach_addcmul_(gradients, importance, distance, value=strength)
