"""Changes the widths of layers. A unit's place never changes, so an older network is a corner."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn


def corner(tensor: Tensor, shape: Sequence[int]) -> Tensor:
    """The part of a tensor that was there when it had this shape."""
    return tensor[tuple(slice(size) for size in shape)]


def padded(tensor: Tensor, shape: Sequence[int], value: float) -> Tensor:
    """A tensor in the corner of a larger one, which has ``value`` elsewhere."""
    larger = tensor.new_full(tuple(shape), value)
    corner(larger, tensor.shape).copy_(tensor.detach())
    return larger


def within(tensor: Tensor, shape: Sequence[int]) -> Tensor:
    """A mask of a tensor's ``corner``."""
    return padded(tensor.new_ones(tuple(shape), dtype=torch.bool), tensor.shape, False)


def inherit(
    new: nn.Module, old: nn.Module, rows: Tensor | None = None, columns: Tensor | None = None
) -> None:
    """Put a layer's values in the corner of another: all, or these output and input units'."""
    for target, source in zip(new.state_dict().values(), old.state_dict().values(), strict=True):
        if rows is not None and source.ndim > 0:
            source = source[rows]
        if columns is not None and source.ndim > 1:
            source = source[:, columns]
        corner(target, source.shape).copy_(source)
