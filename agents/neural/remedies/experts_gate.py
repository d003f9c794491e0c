"""How ``experts`` chooses: by sums of evidence that stay near 0 until there is a lasting change.

Each is a CUSUM (Page, 1954), in standard deviations of a score.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from clenvs.agents.neural.networks import zeros
from clenvs.agents.neural.remedies.experts_scores import COUNT, LOSS, MEAN, MISFIT

#: A score counts once its usual level rests on this many updates.
SETTLED = 8
#: The most evidence from one score of one update, so that an outlier alone is no drift.
LIMIT = 4.0
#: What each update takes from the evidence: of the loss, of the misfit, and for a rival.
LOSS_SLACK, MISFIT_SLACK, RIVAL_SLACK = 1.25, 0.5, 0.5
#: Shares of the threshold. Under the first, there is no doubt of the expert. Over the second, a
#: rival is preferred to a new expert.
CALM, LIKELY = 0.25, 0.5


class Verdict(NamedTuple):
    """For each world: whether it goes back to an expert, adds one, and saves its working copy."""

    returns: Tensor
    adds: Tensor
    saves: Tensor


class Gate(NamedTuple):
    """Which expert each world uses, and the evidence against it. Its methods work in place."""

    #: The expert in use, and how many there are.
    current: Tensor
    experts: Tensor
    #: For each expert's place: the updates since it was saved, and the evidence that it is better.
    idle: Tensor
    rivals: Tensor
    #: The evidence that each score has risen above what is usual.
    surprise: Tensor

    @classmethod
    def start(cls, like: Tensor, places: int) -> "Gate":
        """One expert in each world of ``like``."""
        first = like.new_zeros(len(like), dtype=torch.long)
        return cls(first, first + 1, zeros(like, places), zeros(like, places), zeros(like, 2))

    @property
    def place(self) -> tuple[Tensor, Tensor]:
        """Indexes worlds by experts, for the one in use."""
        return torch.arange(len(self.current), device=self.current.device), self.current

    def weigh(self, scores: Tensor, usual: Tensor, spread: Tensor) -> None:
        """Take in an update's scores, which are worlds by experts by 2."""
        own, is_settled = scores[self.place], usual[:, COUNT] >= SETTLED
        # A misfit under 0 beats the recent inputs' own Gaussian, which is no sign of drift.
        rise = _limited((own - usual[:, MEAN].clamp(min=0)) / spread)
        rise[:, LOSS] -= LOSS_SLACK
        rise[:, MISFIT] -= MISFIT_SLACK
        self.surprise.add_(rise * is_settled).clamp_(min=0)

        leads = _limited((own[:, None] - scores) / spread[:, None]) * is_settled[:, None]
        exists = torch.arange(scores.shape[1], device=scores.device) < self.experts[:, None]
        self.rivals[:, : scores.shape[1]].add_(leads.sum(2) * exists - RIVAL_SLACK).clamp_(min=0)

    def choose(self, threshold: float) -> Verdict:
        """Change the expert where the evidence is enough. A new one takes the idlest's place."""
        lead, best = self.rivals.max(1)
        doubt = torch.maximum(lead, self.surprise.amax(1))
        leaves = doubt > threshold
        returns = leaves & (lead > LIKELY * threshold)
        adds = leaves & ~returns
        saves = adds | (doubt < CALM * threshold)

        self.idle.add_(1)
        self.current.copy_(best.where(returns, self.idle.argmax(1).where(adds, self.current)))
        self.idle[self.place] *= ~saves
        self.experts.clamp_(min=self.current + 1)
        self.rivals.mul_(~leaves[:, None])
        self.surprise.mul_(~leaves[:, None])
        return Verdict(returns, adds, saves)


def _limited(deviations: Tensor) -> Tensor:
    """Bounded by ``LIMIT``, and still in order."""
    return deviations * (1 + (deviations / LIMIT).square()).rsqrt()
