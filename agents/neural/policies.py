"""The heads of reinforcement learning: policies with their likelihoods, and action values."""

import math
from abc import abstractmethod
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import Space, spaces
from torch import Tensor
from torch.nn import functional

from clenvs.agents.neural.heads import Bits, Choices, Head, Reals, head_for, normal
from clenvs.core.batches import Array
from clenvs.core.kernels.arrays import Numbers, library, special, zeros
from clenvs.core.kernels.jit import inlined
from clenvs.core.kernels.rows import for_rows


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
    def sample(self, outputs: Numbers, legal: Numbers, uniform: Numbers) -> tuple[Numbers, Numbers]:
        """Actions, and the same as ``likelihood`` takes them."""

    def mode(self, outputs: Numbers, legal: Numbers) -> Numbers:
        """The likeliest actions."""
        exploring, uniform = zeros(outputs, (1, 1), bool), zeros(outputs, outputs.shape) + 0.5
        return self.choose(outputs, legal, exploring, uniform)

    @abstractmethod
    def likelihood(self, outputs: Tensor, legal: Tensor, goals: Tensor) -> Likelihood:
        """How likely the actions are, and how that changes with the outputs."""


class Categorical(Choices, Policy):
    """For ``Discrete`` and ``MultiDiscrete``."""

    def __init__(self, space: Any) -> None:
        super().__init__(space)
        self.draws = self._shape[0]

    def sample(self, outputs: Numbers, legal: Numbers, uniform: Numbers) -> tuple[Numbers, Numbers]:
        chosen, goals = _drawn(outputs, legal, uniform)
        return self._options_taken(chosen), goals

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

    def sample(self, outputs: Numbers, legal: Numbers, uniform: Numbers) -> tuple[Numbers, Numbers]:
        bits = uniform < special(outputs).expit(outputs)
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

    def sample(self, outputs: Numbers, legal: Numbers, uniform: Numbers) -> tuple[Numbers, Numbers]:
        log_std = (outputs[:, self.size :] + self.first_log_std).clip(*self.log_std_range)
        xp = library(outputs)
        drawn = outputs[:, : self.size] + xp.exp(log_std) * normal(uniform)
        return self.mode(drawn, legal), xp.hstack([drawn, xp.zeros_like(drawn)])

    def mode(self, outputs: Numbers, legal: Numbers) -> Numbers:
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
        self, outputs: Numbers, legal: Numbers, uniform: Numbers, exploration: float
    ) -> tuple[Numbers, Numbers]:
        """The best legal actions, or with some chance any, from two uniform numbers for each."""
        best, logits = self.best(outputs, legal), zeros(outputs, outputs.shape, np.float32)
        for_rows(_greedy, len(outputs), outputs, best, uniform, exploration, logits)
        chosen, goals = _drawn(logits, legal, uniform[:, 1:])
        return self._options_taken(chosen), goals

    def best(self, outputs: Numbers, legal: Numbers) -> Numbers:
        """The value of the best legal action."""
        best = zeros(outputs, len(outputs), np.float32)
        for_rows(_best, len(outputs), outputs, legal, best)
        return best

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


def _drawn(logits: Numbers, legal: Numbers, uniform: Numbers) -> tuple[Numbers, Numbers]:
    """From a softmax for each column of ``uniform``: the options, and the same one-hot."""
    chosen, goals = zeros(logits, uniform.shape, np.int64), zeros(logits, logits.shape, np.float32)
    for_rows(_draw, len(logits), logits, legal, uniform, chosen, goals)
    return chosen, goals


@inlined
def _draw(
    row: int, logits: Array, legal: Array, uniform: Array, chosen: Array, goals: Array
) -> None:
    options = logits.shape[1] // uniform.shape[1]
    for part in range(uniform.shape[1]):
        first, top, total = part * options, np.float32(-np.inf), np.float32(0)
        for column in range(first, first + options):
            top = max(top, logits[row, column] if legal[row, column] else top)
        for column in range(first, first + options):
            if legal[row, column]:
                total += math.exp(logits[row, column] - top)
            goals[row, column] = total  # scratch space, until the choice is made
        if total == 0:
            raise ValueError("a lane's action mask allows nothing")
        for column in range(first, first + options - 1):
            chosen[row, part] += goals[row, column] <= uniform[row, part] * total
        for option in range(options):
            goals[row, first + option] = option == chosen[row, part]


@inlined
def _best(row: int, values: Array, legal: Array, best: Array) -> None:
    top = np.float32(-np.inf)
    for column in range(values.shape[1]):
        top = max(top, values[row, column] if legal[row, column] else top)
    best[row] = top if top > -np.inf else 0  # an episode that was cut short may leave nothing to do


@inlined
def _greedy(
    row: int, values: Array, best: Array, uniform: Array, exploration: float, logits: Array
) -> None:
    """Logits that are even among the best actions, or among all in a row that explores."""
    for column in range(values.shape[1] if uniform[row, 0] >= exploration else 0):
        logits[row, column] = 0 if values[row, column] == best[row] else -np.inf
