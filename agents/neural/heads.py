"""How a network's outputs stand for actions, in each kind of action space.

Each head is a distribution, and learning is always a step on a weighted log-likelihood: of the
target, weighted by a rate, or of the action taken, weighted by its advantage.
"""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import torch
from gymnasium import Space, spaces
from torch import Tensor

from clenvs.core.batches import Array
from clenvs.core.config.errors import IncompatibleError
from clenvs.core.kernels.arrays import (
    Numbers,
    as_numbers,
    cast,
    constant,
    library,
    maybe_any,
    special,
)

#: Noise this faint only breaks ties, so an untrained network plays uniformly.
_FAINT = 1e-6
_EDGE = 1e-12


class Head(ABC):
    """``Numbers`` have one row a lane. Tensors have outputs as their last axis."""

    #: The number of outputs, and which of them stand for an action.
    width: int
    possible: Array
    #: A logit must move further than a value does, to correct the same share of an error.
    reach = 8.0
    #: The spread of exploration, where the outputs don't set it.
    noise = 0.0

    def __init__(self, space: Any) -> None:
        self.space = space
        self.width = int(np.prod(space.shape))
        self.possible = np.ones(self.width, bool)

    def legal(self, action_mask: Numbers | None) -> Numbers:
        """The outputs that may be chosen."""
        return self.possible

    @abstractmethod
    def choose(
        self, outputs: Numbers, legal: Numbers, exploring: Numbers, uniform: Numbers
    ) -> Numbers:
        """Actions: drawn where a lane is ``exploring``, and elsewhere the likeliest."""

    @abstractmethod
    def goals(self, actions: Numbers) -> Numbers:
        """What ``predict`` would give if it were sure of these actions."""

    def covered(self, mask: Numbers) -> Numbers:
        """The outputs that a mask in the action's shape is about."""
        return _rows(mask) != 0

    @abstractmethod
    def predict(self, outputs: Tensor, legal: Tensor) -> Tensor:
        """The distribution's mean."""

    def errors(self, outputs: Tensor, legal: Tensor, goals: Tensor, weights: Tensor) -> Tensor:
        """The gradient of the weighted negative log-likelihood of ``goals``."""
        return weights * (self.predict(outputs, legal) - goals)

    @abstractmethod
    def scores(self, outputs: Tensor, legal: Tensor, signs: Tensor) -> Tensor:
        """From random signs, errors whose covariance is the outputs' Fisher information."""

    def _actions(self, values: Numbers) -> Numbers:
        return cast(values.reshape(len(values), *self.space.shape), self.space.dtype)


class Choices(Head):
    """A softmax for ``Discrete``, and one for each part of ``MultiDiscrete``."""

    def __init__(self, space: spaces.Discrete[Any] | spaces.MultiDiscrete) -> None:
        super().__init__(space)
        counts = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec)
        self._start, self._options = np.ravel(space.start), np.arange(counts.max())
        self._shape = len(counts), len(self._options)
        self.possible = (self._options < counts[:, None]).ravel()
        self.width = len(self.possible)

    def legal(self, action_mask: Numbers | None) -> Numbers:
        if action_mask is None or not isinstance(self.space, spaces.Discrete):
            return self.possible
        return as_numbers(action_mask) != 0

    def choose(
        self, outputs: Numbers, legal: Numbers, exploring: Numbers, uniform: Numbers
    ) -> Numbers:
        xp = library(outputs)
        gumbel = -xp.log(-xp.log(uniform + _EDGE * (0.5 - uniform)))
        noisy = outputs + xp.where(exploring, gumbel, _FAINT * gumbel)
        noisy = xp.where(constant(outputs, legal), noisy, -np.inf)
        return self._options_taken(noisy.reshape(-1, *self._shape).argmax(2))

    def goals(self, actions: Numbers) -> Numbers:
        chosen = _rows(actions) - constant(actions, self._start)
        return _rows(chosen[..., None] == constant(actions, self._options))

    def covered(self, mask: Numbers) -> Numbers:
        return _rows(super().covered(mask)[..., None] & constant(mask, self._options >= 0))

    def predict(self, outputs: Tensor, legal: Tensor) -> Tensor:
        logits = outputs.masked_fill(legal == 0, -1e9)
        return logits.unflatten(-1, self._shape).softmax(-1).flatten(-2)

    def scores(self, outputs: Tensor, legal: Tensor, signs: Tensor) -> Tensor:
        probs = self.predict(outputs, legal).unflatten(-1, self._shape)
        free = probs.sqrt() * signs.unflatten(-1, self._shape)
        return (free - probs * free.sum(-1, keepdim=True)).flatten(-2)

    def _options_taken(self, options: Numbers) -> Numbers:
        """The actions, from each part's option as counted from 0."""
        return self._actions(constant(options, self._start) + options)


class Bits(Head):
    """A Bernoulli variable for each bit of ``MultiBinary``."""

    def choose(
        self, outputs: Numbers, legal: Numbers, exploring: Numbers, uniform: Numbers
    ) -> Numbers:
        noise = special(uniform).logit(uniform) if maybe_any(exploring) else uniform
        threshold = library(uniform).where(exploring, noise, _FAINT * (uniform - 0.5))
        return self._actions(outputs > threshold)

    def goals(self, actions: Numbers) -> Numbers:
        return _rows(actions)

    def predict(self, outputs: Tensor, legal: Tensor) -> Tensor:
        return outputs.sigmoid()

    def scores(self, outputs: Tensor, legal: Tensor, signs: Tensor) -> Tensor:
        probs = outputs.sigmoid()
        return (probs * (1 - probs)).sqrt() * signs


class Reals(Head):
    """A Gaussian for each value of a ``Box``, whose range runs from -1 to 1 in outputs."""

    reach = 1.0

    def __init__(self, space: spaces.Box) -> None:
        super().__init__(space)
        self._low, self._high = space.low.ravel().astype(float), space.high.ravel().astype(float)
        self._centre, self._radius = extent(self._low, self._high)
        self._limit = 1.0 if space.is_bounded() else torch.inf

    def choose(
        self, outputs: Numbers, legal: Numbers, exploring: Numbers, uniform: Numbers
    ) -> Numbers:
        values = outputs.clip(-self._limit, self._limit)
        if maybe_any(exploring):
            values = values + exploring * (self.noise * normal(uniform))
        ranges = self._centre, self._radius, self._low, self._high
        centre, radius, low, high = (constant(values, each) for each in ranges)
        values = (centre + radius * values).clip(low, high)
        return self._actions(values if self.space.dtype.kind == "f" else values.round())

    def goals(self, actions: Numbers) -> Numbers:
        return (_rows(actions) - constant(actions, self._centre)) / constant(actions, self._radius)

    def predict(self, outputs: Tensor, legal: Tensor) -> Tensor:
        return outputs.clamp(-self._limit, self._limit)

    def errors(self, outputs: Tensor, legal: Tensor, goals: Tensor, weights: Tensor) -> Tensor:
        # An output beyond the range is drawn back, whatever the sign of the advantage.
        within = self.predict(outputs, legal)
        return weights * (within - goals) + weights.abs() * (outputs - within)

    def scores(self, outputs: Tensor, legal: Tensor, signs: Tensor) -> Tensor:
        return signs


def normal(uniform: Numbers) -> Numbers:
    """Standard normal variates, from uniform ones."""
    return special(uniform).ndtri(uniform + _EDGE * (0.5 - uniform))


def extent(low: Array, high: Array) -> tuple[Array, Array]:
    """The centre and radius of each range. One without ends is taken to be 0, give or take 1."""
    bounded = (low > -1e9) & (high < 1e9) & (low < high)
    nearest = np.clip(0.0, low, high)
    low, high = np.where(bounded, low, nearest - 1), np.where(bounded, high, nearest + 1)
    return (low + high) / 2, (high - low) / 2


def head_for(space: Space[Any]) -> Head:
    """The head of an action space."""
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        return Choices(space)
    if isinstance(space, spaces.MultiBinary):
        return Bits(space)
    if isinstance(space, spaces.Box):
        return Reals(space)
    raise IncompatibleError(f"this learner needs numeric actions, not {type(space).__name__}")


def _rows(values: Numbers) -> Numbers:
    return as_numbers(values).reshape(len(values), -1)
