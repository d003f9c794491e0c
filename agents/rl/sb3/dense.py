"""Runs a small dense network in NumPy. On one observation, PyTorch is mostly overhead."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from torch import nn

from clenvs.core.batches import Array

_ACTIVATIONS: dict[type, Any] = {nn.Tanh: np.tanh, nn.ReLU: lambda x: np.maximum(x, 0)}


def in_numpy(modules: Iterable[nn.Module]) -> Callable[[Array], Array] | None:
    """The modules in turn, as a function of one input, or None unless all are plain and on the CPU.

    It reads the weights where they lie, and so follows changes that are made in place.
    """
    layers: list[Any] = []
    for module in modules:
        if module._forward_hooks or module._forward_pre_hooks:
            return None
        if type(module) is nn.Linear and module.weight.is_cpu and module.bias is not None:
            weight, bias = module.weight.detach().numpy(), module.bias.detach().numpy()
            layers.append(lambda x, weight=weight, bias=bias: weight @ x + bias)
        elif type(module) in _ACTIVATIONS:
            layers.append(_ACTIVATIONS[type(module)])
        else:
            return None

    def forward(x: Array) -> Array:
        x = x.astype(np.float32, copy=False).ravel()
        for layer in layers:
            x = layer(x)
        return x

    return forward
