"""A layer that can run on other weights than its own, such as a masked or narrower copy."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional


class Layer(nn.Module):
    """A convolution if ``shape`` has four numbers, and otherwise dense.

    A weight's first two axes are always the units that it joins: outputs, then inputs. So a dense
    layer that reads a convolution has the shape (outputs, channels, pixels).
    """

    def __init__(self, shape: Sequence[int], bias: bool = True) -> None:
        super().__init__()
        self.weight = nn.Parameter(initial(shape))
        self.bias = nn.Parameter(initial(shape, shape[:1])) if bias else None

    def forward(self, inputs: Tensor, weight: Tensor | None = None) -> Tensor:
        weight, bias = self.weight if weight is None else weight, self.bias
        if bias is not None and len(bias) > len(weight):
            return affine(inputs, weight, bias[: len(weight)])
        return affine(inputs, weight, bias)


def affine(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """What a layer with this weight computes."""
    if weight.ndim == 4:
        return functional.conv2d(inputs, weight, bias, padding=weight.shape[-1] // 2)
    return functional.linear(inputs.flatten(1), weight.flatten(1), bias)


def activate(outputs: Tensor) -> Tensor:
    """Rectify, and pool after a convolution."""
    if outputs.ndim == 4:
        outputs = functional.max_pool2d(outputs, 2, ceil_mode=True)
    return outputs.relu()


def initial(shape: Sequence[int], size: Sequence[int] | None = None) -> Tensor:
    """New values on the CPU, as PyTorch draws them for a layer with a weight of this shape."""
    bound = math.prod(shape[1:]) ** -0.5
    return torch.empty(tuple(size or shape)).uniform_(-bound, bound)


def along(values: Tensor, axis: int, tensor: Tensor) -> Tensor:
    """One value a unit, shaped to broadcast along that axis of a weight or of some outputs."""
    return values.reshape(-1, *[1] * (tensor.ndim - axis - 1))
