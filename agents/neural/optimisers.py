"""Optimisers whose state is each world's own.

``Adam`` and ``SGD`` step one vector of parameters a world, by its gradient. Normalised descent
takes each layer's inputs and errors instead, and so never stores a gradient.
"""

import functools
from dataclasses import dataclass
from typing import TypeAlias

import torch
from torch import Tensor

from clenvs.agents.neural.networks import Networks, zeros

#: A factor on each layer's errors.
Gains: TypeAlias = list[Tensor | float]

#: The updates over which the size of a layer's errors is averaged.
POWER_SPAN = 200
TINY = 1e-20


@dataclass
class SGD:
    """Plain gradient descent. Parameters and gradients are worlds by parameters."""

    learning_rate: float
    #: A world's gradient is scaled down to this length.
    max_grad_norm: float | None = None

    def start(self, parameters: Tensor) -> list[Tensor]:
        """The state before any step."""
        return []

    def step(self, parameters: Tensor, gradient: Tensor, state: list[Tensor]) -> None:
        """Change all three in place."""
        parameters.sub_(self._clipped(gradient), alpha=self.learning_rate)

    def restart(self, state: list[Tensor], chosen: Tensor) -> None:
        """Forget what is known of some parameters, given one layer's part of the state."""

    def _clipped(self, gradient: Tensor) -> Tensor:
        if self.max_grad_norm is None:
            return gradient
        length = torch.linalg.vector_norm(gradient, dim=1, keepdim=True)
        return gradient.mul_(length.reciprocal_().mul_(self.max_grad_norm).clamp_(max=1))


@dataclass
class Adam(SGD):
    """Kingma and Ba (2015). Its state is two running means, and how many steps each is over."""

    betas: tuple[float, float] = (0.9, 0.999)
    eps: float = 1e-5

    def start(self, parameters: Tensor) -> list[Tensor]:
        return [zeros(parameters), zeros(parameters), zeros(parameters, 2)]

    def step(self, parameters: Tensor, gradient: Tensor, state: list[Tensor]) -> None:
        (mean, square, spans), gradient = state, self._clipped(gradient)
        # With these as the new gradient's shares, the means need no correction for their bias.
        shares = spans.mul_(_constant(self.betas, spans.device)).add_(1).reciprocal()
        first, second = shares.split_with_sizes((1, 1), 1)
        mean.lerp_(gradient, first)
        square.lerp_(gradient.square_(), second)
        parameters.addcdiv_(mean, square.sqrt().add_(self.eps), value=-self.learning_rate)

    def restart(self, state: list[Tensor], chosen: Tensor) -> None:
        """A mean square of 0 would make their next steps many times too long."""
        mean, square = state
        mean.mul_(1 - chosen)
        square.lerp_(square.mean(list(range(1, square.ndim)), keepdim=True), chosen)


@functools.cache
def _constant(values: tuple[float, ...], device: torch.device) -> Tensor:
    return torch.tensor(values, device=device)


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
    """A step of normalised descent. Half of the move is the biases', and half is the weights'."""
    layers = zip(networks["weights"], networks["biases"], flow, errors, scales, strict=False)
    for weight, bias, entering, error, scale in layers:
        move = error * scale
        bias.sub_(move.sum(1, keepdim=True), alpha=0.5)
        weight.baddbmm_(entering.mT, move / spread(entering), alpha=-0.5)


def _to_unit_size(error: Tensor, power: Tensor) -> Tensor:
    """RMSprop's factor, one for a whole layer.

    ``power`` holds the running mean square, and that mean's weight, since it starts at 0.
    """
    square = error.square().sum((1, 2), keepdim=True) / error.shape[2]
    power.lerp_(torch.cat([square, square.sign()], 2), 1 / POWER_SPAN)
    return (power[..., 1:] / (power[..., :1] + TINY)).sqrt()
