"""The heads of reinforcement learning: policies with their likelihoods, and action values."""

import math
from abc import abstractmethod
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import Space, spaces
from scipy.special import expit
from torch import Tensor
from torch.nn import functional

from clenvs.agents.neural.heads import Bits, Choices, Head, Reals, head_for, normal
from clenvs.core.batches import Array
from clenvs.core.kernels.jit import kernel


class Likelihood(NamedTuple):
    """Of some actions. The first two have one column, and the others are their gradients."""

    log_probs: Tensor
    entropy: Tensor
    log_prob_gradients: Tensor
    entropy_gradients: Tensor


class Policy(Head):
    """A distribution to draw actions from. ``legal`` has a row for each row of the outputs."""

    #: The uniform numbers that one action takes.
    draws: int

    def __init__(self, space: Any) -> None:
        super().__init__(space)
        self.draws = self.width

    @abstractmethod
    def sample(self, outputs: Array, legal: Array, uniform: Array) -> tuple[Array, Array]:
        """Actions, and the same as ``likelihood`` takes them."""

    def mode(self, outputs: Array, legal: Array) -> Array:
        """The likeliest actions."""
        return self.choose(outputs, legal, np.zeros((1, 1), bool), np.full(outputs.shape, 0.5))

    @abstractmethod
    def likelihood(self, outputs: Tensor, legal: Tensor, goals: Tensor) -> Likelihood:
        """How likely the actions are, and how that changes with the outputs."""


class Categorical(Choices, Policy):
    """For ``Discrete`` and ``MultiDiscrete``."""

    def __init__(self, space: Any) -> None:
        super().__init__(space)
        self.draws = self._shape[0]

    def sample(self, outputs: Array, legal: Array, uniform: Array) -> tuple[Array, Array]:
        chosen, goals = _draw(outputs, legal, uniform)
        return self._actions(self._start + chosen), goals

    def likelihood(self, outputs: Tensor, legal: Tensor, goals: Tensor) -> Likelihood:
        # With the rows last, a few options are still a long vector for the processor.
        logits = (outputs + (legal - 1) * 1e9).mT.contiguous()
        log_probs = logits.unflatten(-2, self._shape).log_softmax(-2)
        probs, goals = log_probs.exp(), goals.mT.contiguous()
        terms = probs * log_probs
        entropies = -terms.sum(-2, keepdim=True)
        return Likelihood(
            (log_probs.flatten(-3, -2) * goals).sum(-2)[..., None],
            entropies.sum(-3).mT,
            (goals - probs.flatten(-3, -2)).mT,
            terms.addcmul_(probs, entropies).neg_().flatten(-3, -2).mT,
        )


class Bernoulli(Bits, Policy):
    """For ``MultiBinary``."""

    def sample(self, outputs: Array, legal: Array, uniform: Array) -> tuple[Array, Array]:
        bits = uniform < expit(outputs)
        return self._actions(bits), bits

    def likelihood(self, outputs: Tensor, legal: Tensor, goals: Tensor) -> Likelihood:
        probs, normaliser = outputs.sigmoid(), functional.softplus(outputs)
        return Likelihood(
            (goals * outputs - normaliser).sum(-1, keepdim=True),
            (normaliser - probs * outputs).sum(-1, keepdim=True),
            goals - probs,
            outputs * probs * (probs - 1),
        )


class Gaussian(Reals, Policy):
    """For a ``Box``. The outputs are the means, and then the logarithms of the spreads.

    A draw is clipped when it is played, and learned from as it was drawn.
    """

    #: What an output of 0 stands for. At a spread of 1, a third of all draws would be clipped.
    first_log_std = -1.5
    #: The logarithm of a spread stays within these.
    log_std_range = -5.0, 1.0

    def __init__(self, space: spaces.Box) -> None:
        super().__init__(space)
        self.size = self.width
        self.width, self.possible = 2 * self.size, np.ones(2 * self.size, bool)

    def sample(self, outputs: Array, legal: Array, uniform: Array) -> tuple[Array, Array]:
        log_std = (outputs[:, self.size :] + self.first_log_std).clip(*self.log_std_range)
        drawn = outputs[:, : self.size] + np.exp(log_std) * normal(uniform)
        return self.mode(drawn, legal), np.pad(drawn, ((0, 0), (0, self.size)))

    def mode(self, outputs: Array, legal: Array) -> Array:
        return super().mode(outputs[:, : self.size], legal)

    def likelihood(self, outputs: Tensor, legal: Tensor, goals: Tensor) -> Likelihood:
        log_std, is_free = self._log_std(outputs)
        precision = (-log_std).exp()
        z = (goals[..., : self.size] - outputs[..., : self.size]) * precision
        spread = (log_std + math.log(2 * math.pi) / 2).sum(-1, keepdim=True)
        return Likelihood(
            -z.square().sum(-1, keepdim=True) / 2 - spread,
            spread + self.size / 2,
            torch.cat([z * precision, (z.square() - 1) * is_free], -1),
            torch.cat([torch.zeros_like(z), is_free], -1),
        )

    def predict(self, outputs: Tensor, legal: Tensor) -> Tensor:
        return outputs

    def scores(self, outputs: Tensor, legal: Tensor, signs: Tensor) -> Tensor:
        log_std, is_free = self._log_std(outputs)
        return signs * torch.cat([(-log_std).exp(), 2**0.5 * is_free], -1)

    def _log_std(self, outputs: Tensor) -> tuple[Tensor, Tensor]:
        """With 1 where it is within its range."""
        unbounded = outputs[..., self.size :] + self.first_log_std
        log_std = unbounded.clamp(*self.log_std_range)
        return log_std, (log_std == unbounded).float()


class ActionValues(Choices):
    """An output for each ``Discrete`` action, which is its value."""

    def sample(
        self, outputs: Array, legal: Array, uniform: Array, exploration: float
    ) -> tuple[Array, Array]:
        """The best legal actions, or with some chance any, from two uniform numbers for each."""
        chosen, goals = _draw(_greedy(outputs, legal, uniform, exploration), legal, uniform[:, 1:])
        return self._actions(self._start + chosen), goals

    def best(self, outputs: Array, legal: Array) -> Array:
        """The value of the best legal action."""
        return _best(outputs, legal)

    def predict(self, outputs: Tensor, legal: Tensor) -> Tensor:
        return outputs * legal

    def scores(self, outputs: Tensor, legal: Tensor, signs: Tensor) -> Tensor:
        return signs * legal


def policy_for(space: Space[object]) -> Policy:
    """The policy of an action space."""
    head = head_for(space)
    if isinstance(head, Choices):
        return Categorical(space)
    return Bernoulli(space) if isinstance(head, Bits) else Gaussian(head.space)


def clipped_objective(
    likelihood: Likelihood,
    old_log_probs: Tensor,
    advantages: Tensor,
    clip_range: float,
    ent_coef: float,
) -> tuple[Tensor, Tensor]:
    """Each row's PPO loss with its entropy bonus, and the gradient of that at the outputs."""
    # With hundreds of values in an action, a ratio could overflow.
    ratios = (likelihood.log_probs - old_log_probs).clamp_(max=20).exp_()
    free = ratios * advantages
    objective = torch.minimum(free, ratios.clamp_(1 - clip_range, 1 + clip_range).mul_(advantages))
    errors = likelihood.log_prob_gradients * free.where(free <= objective, 0).neg_()
    errors.sub_(likelihood.entropy_gradients, alpha=ent_coef)
    return objective.add_(likelihood.entropy, alpha=ent_coef).neg_(), errors


@kernel
def _draw(logits: Array, legal: Array, uniform: Array) -> tuple[Array, Array]:
    """From a softmax for each column of ``uniform``: the options, and the same one-hot."""
    rows, parts = uniform.shape
    options = logits.shape[1] // parts
    chosen, goals = np.zeros((rows, parts), np.int64), np.zeros(logits.shape, np.float32)
    sums = np.empty(options, np.float32)
    for row in range(rows):
        for part in range(parts):
            first, top, total = part * options, np.float32(-np.inf), np.float32(0)
            for column in range(first, first + options):
                top = max(top, logits[row, column] if legal[row, column] else top)
            for option in range(options):
                if legal[row, first + option]:
                    total += math.exp(logits[row, first + option] - top)
                sums[option] = total
            if total == 0:
                raise ValueError("a lane's action mask allows nothing")
            for option in range(options - 1):
                chosen[row, part] += sums[option] <= uniform[row, part] * total
            goals[row, first + chosen[row, part]] = 1
    return chosen, goals


@kernel
def _best(values: Array, legal: Array) -> Array:
    best = np.full(len(values), -np.inf, np.float32)
    for row in range(len(values)):
        for column in range(values.shape[1]):
            best[row] = max(best[row], values[row, column] if legal[row, column] else best[row])
        if best[row] == -np.inf:  # an episode that was cut short may have left nothing to do
            best[row] = 0
    return best


@kernel
def _greedy(values: Array, legal: Array, uniform: Array, exploration: float) -> Array:
    """Logits that are even among the best actions, or among all in a row that explores."""
    best, logits = _best(values, legal), np.zeros(values.shape, np.float32)
    for row in range(len(values)):
        for column in range(values.shape[1] if uniform[row, 0] >= exploration else 0):
            logits[row, column] = 0 if values[row, column] == best[row] else -np.inf
    return logits
