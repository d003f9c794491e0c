"""A ReLU network for each world, with its forward and backward pass.

Gradients are written out by hand. That spares autograd's overhead, which small networks feel, and
leaves each layer's inputs and errors for optimisers and remedies to use.
"""

import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import torch
from torch import Tensor

from clenvs.agents.neural.convolution import Convolution
from clenvs.core.batches import Array

#: Named lists of tensors, most with one for each layer. Every tensor has one row a world.
#: ``weights`` are worlds by inputs by outputs, and ``biases`` are worlds by 1 by outputs.
#: ``moments`` are the inputs' mean and variance. A pre-trained network may have a ``context``:
#: further inputs that are learned, not observed.
Networks: TypeAlias = dict[str, list[Tensor]]
#: What ``forward`` reads.
PLAYING = ("moments", "context", "weights", "biases")

#: Standardised inputs are cut off here, so that a rare feature can't swamp the others.
INPUT_LIMIT = 5.0
#: The first guess at the inputs' moments counts as this many observations.
GUESS_WEIGHT = 10


class Architecture(NamedTuple):
    """What the shapes of the weights don't tell."""

    #: The first layers. They read the first inputs as a picture, and any others join after them.
    convolutions: tuple[Convolution, ...] = ()
    #: Whether each hidden layer is normalised before its ReLU, with no gain or bias of its own.
    layer_norm: bool = False
    #: Whether the error of the last output, a value, stops at the last layer.
    detach_value: bool = False

    def positions(self, layer: int) -> int:
        """At how many places a layer's weights are applied to one observation."""
        return self.convolutions[layer].positions if layer < len(self.convolutions) else 1

    def outgoing(self, layer: int, weights: Sequence[Tensor]) -> Tensor:
        """A view of the weights that read a hidden layer: worlds by places by units by outputs."""
        units, following = weights[layer].shape[2], weights[layer + 1]
        if layer == len(self.convolutions) - 1:
            following = following[:, : self.positions(layer) * units]
        return following.unflatten(1, (-1, units))


#: Let through, the value's error would change the policy to make the value come true.
PERCEPTRON = Architecture(detach_value=True)


class Activations(list[Tensor]):
    """What enters each layer, and then the outputs. All are worlds by rows by units.

    A convolution has a row for each position of each observation.
    """

    def __init__(self) -> None:
        super().__init__()
        #: What leaves each hidden layer.
        self.hidden: list[Tensor] = []
        #: What each layer normalisation took, with the mean and the reciprocal spread.
        self.norms: list[tuple[Tensor, Tensor, Tensor]] = []


def each(networks: Networks, change: Callable[[Tensor], Tensor]) -> Networks:
    """The networks with a function applied to every tensor."""
    return {name: [change(tensor) for tensor in tensors] for name, tensors in networks.items()}


def is_common(tensor: Tensor) -> bool:
    """Whether all worlds still have one copy between them, as they have of a base model."""
    return tensor.stride(0) == 0


def zeros(like: Tensor, *shape: int) -> Tensor:
    """Zeros for each world of ``like``, in its shape or another. They take no memory until used."""
    shape = shape or like.shape[1:]
    return like.new_zeros(shape).expand(len(like), *shape)


def weight_bound(inputs: int) -> float:
    """Uniform weights within this keep the size of activations from layer to layer (He)."""
    return (6 / inputs) ** 0.5


def random_weights(seeds: Array, sizes: Sequence[int]) -> list[Array]:
    """Each world's weights between dense layers of these sizes, from its own seed."""
    return random_matrices(seeds, list(itertools.pairwise(sizes)))


def random_matrices(seeds: Array, shapes: Sequence[tuple[int, int]]) -> list[Array]:
    """The same for layers with these inputs and outputs."""
    layers = [np.empty((len(seeds), *shape), np.float32) for shape in shapes]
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
    return (inputs - mean).mul_((variance + 1e-8).rsqrt()).clamp_(-INPUT_LIMIT, INPUT_LIMIT)


def track_inputs(networks: Networks, inputs: Tensor, shares: Tensor) -> None:
    """Mix rows into the inputs' mean and variance, each with its share (worlds by rows by 1)."""
    mean, variance = networks["moments"]
    offset = inputs - mean
    shift, kept = shares.mT @ offset, 1 - shares.sum(1, keepdim=True)
    variance.mul_(kept).add_(shares.mT @ offset.square_() - shift.square())
    mean.add_(shift)


def forward(
    networks: Networks, inputs: Tensor, architecture: Architecture = PERCEPTRON
) -> Activations:
    """The pass over observations, which are worlds by rows by inputs."""
    entering = standardised(inputs, *networks["moments"])
    for context in networks.get("context", ()):
        entering = torch.cat([entering, context.expand(-1, inputs.shape[1], -1)], 2)
    return propagate(networks, entering, architecture)


def propagate(networks: Networks, inputs: Tensor, architecture: Architecture) -> Activations:
    """``forward``, for inputs that are standardised already."""
    activations, convolutions, entering = Activations(), architecture.convolutions, inputs
    weights, biases = networks["weights"], networks["biases"]
    if convolutions:
        entering = inputs[..., : convolutions[0].size]
    for layer, (weight, bias) in enumerate(zip(weights, biases, strict=True)):
        if layer < len(convolutions):
            entering = convolutions[layer].patches(entering)
        elif convolutions and layer == len(convolutions):
            entering = entering.view(*inputs.shape[:2], -1)
            if inputs.shape[2] > convolutions[0].size:
                entering = torch.cat([entering, inputs[..., convolutions[0].size :]], 2)
        activations.append(entering)
        if is_common(weight):
            entering = (entering @ weight[0]).add_(bias)
        else:
            entering = torch.baddbmm(bias, entering, weight)
        if layer < len(weights) - 1:
            if architecture.layer_norm:
                sums = entering
                entering, *moments = torch.native_layer_norm(sums, sums.shape[2:], None, None, 1e-5)
                activations.norms.append((sums, moments[0], moments[1]))
            activations.hidden.append(entering.relu_())
    activations.append(entering)
    return activations


def backward(
    networks: Networks, flow: Activations, error: Tensor, architecture: Architecture = PERCEPTRON
) -> list[Tensor]:
    """The gradient at each layer's outputs, from that at the last layer's."""
    errors, convolutions = [error], architecture.convolutions
    if architecture.detach_value:
        error = torch.nn.functional.pad(error[..., :-1], (0, 1))
    for layer, hidden in reversed(list(enumerate(flow.hidden))):
        error = torch.bmm(error, networks["weights"][layer + 1].mT)
        if layer + 1 < len(convolutions):
            error = convolutions[layer + 1].unpatched(error)
        elif layer + 1 == len(convolutions):
            read = convolutions[layer].positions * hidden.shape[2]
            error = error[..., :read].reshape(hidden.shape)
        error = torch.ops.aten.threshold_backward.default(error, hidden, 0)
        if architecture.layer_norm:
            sums, mean, scale = flow.norms[layer]
            error = torch.ops.aten.native_layer_norm_backward.default(
                error, sums, sums.shape[2:], mean, scale, None, None, (True, False, False)
            )[0]
        errors.append(error)
    return errors[::-1]


def gradients(activations: Activations, errors: list[Tensor]) -> list[Tensor]:
    """Those of the weights, and then of the biases."""
    weights = [torch.bmm(x.mT, error) for x, error in zip(activations, errors, strict=False)]
    return weights + [error.sum(1, keepdim=True) for error in errors]


def add_squared_gradients(
    totals: Sequence[Tensor],
    entering: Tensor,
    error: Tensor,
    scales: Sequence[Tensor | float] = (1.0, 1.0),
    positions: int = 1,
) -> None:
    """Add each observation's squared gradient to a layer's ``totals``: of weights, of biases."""
    if positions == 1:  # a gradient is an outer product, and so is its square
        totals[0].baddbmm_(entering.square().mT, error.square() * scales[0])
    else:
        entering, error = (rows.unflatten(1, (-1, positions)) for rows in (entering, error))
        totals[0].add_((entering.mT @ error).square_().sum(1) * scales[0])
        error = error.sum(2)
    totals[1].add_((error.square() * scales[1]).sum(1, keepdim=True))
