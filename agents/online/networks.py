"""One multilayer perceptron for each world, and its step of normalised gradient descent.

Gradients are written out by hand. A layer's is the product of its inputs and errors, so it is
added to the weights in one pass and never stored.
"""

import itertools
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor

from clenvs.core.batches import Array

#: Named lists of tensors, most with one for each layer. Every tensor has one row a world.
#: ``weights`` are worlds by inputs by outputs, and ``biases`` are worlds by 1 by outputs. A
#: pre-trained network may have a ``context``: further inputs that are learned, not observed.
Networks: TypeAlias = dict[str, list[Tensor]]
#: What ``forward`` reads.
PLAYING = ("moments", "context", "weights", "biases")
#: A factor on each layer's errors.
Gains: TypeAlias = list[Tensor | float]

#: Standardised inputs are cut off here, so that a rare feature can't swamp the others.
INPUT_LIMIT = 5.0
#: The updates over which the size of a layer's errors is averaged.
POWER_SPAN = 200
TINY = 1e-20


def each(networks: Networks, change: Callable[[Tensor], Tensor]) -> Networks:
    """The networks with a function applied to every tensor."""
    return {name: [change(tensor) for tensor in tensors] for name, tensors in networks.items()}


def is_common(tensor: Tensor) -> bool:
    """Whether all worlds still have one copy between them, as they have of a base model."""
    return tensor.stride(0) == 0


def weight_bound(inputs: int) -> float:
    """Uniform weights within this keep the size of activations from layer to layer (He)."""
    return (6 / inputs) ** 0.5


def random_weights(seeds: Array, sizes: Sequence[int]) -> list[Array]:
    """Each world's hidden layers, from its own seed."""
    layers = [np.empty((len(seeds), *shape), np.float32) for shape in itertools.pairwise(sizes)]
    for world, seed in enumerate(seeds):
        rng = np.random.default_rng(seed)
        for layer in layers:
            rng.random(dtype=np.float32, out=layer[world])
    for layer in layers:
        layer -= 0.5
        layer *= 2 * weight_bound(layer.shape[1])
    return layers


def standardised(inputs: Tensor, mean: Tensor, variance: Tensor) -> Tensor:
    """Inputs as the first layer takes them."""
    return ((inputs - mean) * (variance + 1e-8).rsqrt()).clamp_(-INPUT_LIMIT, INPUT_LIMIT)


def forward(networks: Networks, inputs: Tensor) -> list[Tensor]:
    """What enters each layer, and then the outputs. All are worlds by rows by units."""
    flow = [standardised(inputs, *networks["moments"])]
    for context in networks["context"]:
        flow[0] = torch.cat([flow[0], context.expand(-1, inputs.shape[1], -1)], 2)
    for weight, bias in zip(networks["weights"], networks["biases"], strict=True):
        if len(flow) > 1:
            flow[-1].relu_()
        if is_common(weight):
            flow.append((flow[-1] @ weight[0]).add_(bias))
        else:
            flow.append(torch.baddbmm(bias, flow[-1], weight))
    return flow


def backward(networks: Networks, flow: list[Tensor], error: Tensor) -> list[Tensor]:
    """The gradient at each layer's outputs, from that at the last layer's.

    The value's error stops at the last layer. Let through, it would change the policy to make the
    value come true.
    """
    errors = [torch.nn.functional.pad(error[..., :-1], (0, 1))]
    for weight, entering in zip(networks["weights"][:0:-1], flow[-2:0:-1], strict=True):
        errors.append(torch.bmm(errors[-1], weight.mT).mul_(entering.sign()))
    return [*errors[:0:-1], error]


def gains(networks: Networks, errors: list[Tensor], hidden_lr: float) -> Gains:
    """What each layer's errors are multiplied by, after noting their size.

    The last layer's already carry their rates. A hidden layer's are scaled to move its units by
    about ``hidden_lr``.
    """
    pairs = zip(errors[:-1], networks["powers"], strict=True)
    return [*(hidden_lr * _to_unit_size(error, power) for error, power in pairs), 1.0]


def move_context(networks: Networks, first_error: Tensor, rate: float) -> None:
    """Step the context by about ``rate``, and shrink it so that noise can't carry it far."""
    for context, power in zip(networks["context"], networks["context_power"], strict=True):
        reading = networks["weights"][0][:, -context.shape[2] :]
        error = first_error.sum(1, keepdim=True) @ reading.mT
        context.mul_(1 - rate**2 / 2).addcmul_(error, _to_unit_size(error, power), value=-rate)


def spread(entering: Tensor) -> Tensor:
    """What a row's step is divided by, so that a layer's outputs move by no more than its error."""
    return entering.square().sum(2, keepdim=True) + 1


def descend(networks: Networks, flow: list[Tensor], errors: list[Tensor], scales: Gains) -> None:
    """Step every layer in place. Half of the move is the biases', and half is the weights'."""
    layers = zip(networks["weights"], networks["biases"], flow, errors, scales, strict=False)
    for weight, bias, entering, error, scale in layers:
        move = error * scale
        bias.sub_(move.sum(1, keepdim=True), alpha=0.5)
        weight.baddbmm_(entering.mT, move / spread(entering), alpha=-0.5)


def track_inputs(networks: Networks, inputs: Tensor, shares: Tensor) -> None:
    """Mix rows into the inputs' mean and variance, each with its share (worlds by rows by 1)."""
    mean, variance = networks["moments"]
    offset = inputs - mean
    shift = (shares * offset).sum(1, keepdim=True)
    kept = 1 - shares.sum(1, keepdim=True)
    variance.mul_(kept).add_((shares * offset.square()).sum(1, keepdim=True) - shift.square())
    mean.add_(shift)


def _to_unit_size(error: Tensor, power: Tensor) -> Tensor:
    """RMSprop's factor, one for a whole layer.

    ``power`` holds the running mean square, and that mean's weight, since it starts at 0.
    """
    square = error.square().sum((1, 2), keepdim=True) / error.shape[2]
    power.lerp_(torch.cat([square, square.sign()], 2), 1 / POWER_SPAN)
    return (power[..., 1:] / (power[..., :1] + TINY)).sqrt()
