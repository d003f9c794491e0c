"""Holds weights still, or slows them, whatever the optimiser.

A zero gradient doesn't freeze a weight, since momentum and weight decay still move it, and Adam
undoes a scaled one. So both are done to the step that the optimiser has taken.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn


def freeze(module: nn.Module) -> None:
    """Stop all of a module: its weights, and its normalisation statistics."""
    module.requires_grad_(False).eval().zero_grad()


class Freezer:
    """Remembers the entries of float32 ``weights`` where ``held`` is true, and puts them back.

    It works on their bits. That is ten times faster than ``torch.where`` on a CPU, and unlike
    arithmetic it also undoes a step that made a weight infinite.
    """

    def __init__(self, weights: Iterable[Tensor] = (), held: Iterable[Tensor] = ()) -> None:
        self.entries = []
        for weight, mask in zip(weights, held, strict=True):
            if mask.any():
                free = mask.int() - 1  # every bit is set where the weight may move
                self.entries.append((weight, free, _bits(weight) & ~free))

    def restore(self) -> None:
        """Call it after each step."""
        for weight, free, kept in self.entries:
            _bits(weight).bitwise_and_(free).bitwise_or_(kept)


@contextmanager
def braked(weights: list[Tensor], brakes: list[Tensor]) -> Iterator[None]:
    """Of each weight's move within this, take back the share ``brakes``: at 1 it stays as it is."""
    before = [weight.detach().clone() for weight in weights]
    yield
    for weight, old, brake in zip(weights, before, brakes, strict=True):
        weight.detach().lerp_(old, brake)


def _bits(weight: Tensor) -> Tensor:
    return weight.detach().view(torch.int32)
