"""``ppo-ewc`` and ``dqn-ewc``: elastic weight consolidation (Kirkpatrick et al., 2017).

Under ``reveal="drift"`` or ``"concept"``, each phase leaves a penalty of its own, as in the paper.
Otherwise one penalty follows the weights, and its importance is a running mean.
"""

from typing import Any

import torch
from torch import Tensor

from clenvs.agents.neural.remedies.fisher import categorical_scores, diagonal_fisher
from clenvs.agents.neural.remedies.penalty import QuadraticPenalty
from clenvs.agents.neural.sharing import Log
from clenvs.agents.rl.sb3.dqn import DQN
from clenvs.agents.rl.sb3.experience import Transition, column
from clenvs.agents.rl.sb3.learner import Learner
from clenvs.agents.rl.sb3.ppo import PPO
from clenvs.core.batches import Info
from clenvs.core.config import checks

_FISHER_BATCH = 128


class _Consolidating(Learner):
    def __init__(
        self, *args: Any, strength: float, samples: int = 1024, decay: float = 0.9, **kwargs: Any
    ) -> None:
        """The Fisher information is taken over the last ``samples`` steps. Where drift is not
        revealed, that happens after every so many steps, and older importance fades by ``decay``.
        """
        super().__init__(*args, **kwargs)
        self.penalty = QuadraticPenalty(checks.number("strength", strength))
        self.decay = checks.number("decay", decay, 0, 1)
        self.recent = Log((), checks.whole("samples", samples, 1))
        self.finished = Log()  # of the phase that has ended, until the next update
        self.revealed = False

    def scores(self, policy: Any, steps: list[Transition]) -> Tensor:
        """The terms whose squared gradients are the Fisher information."""
        raise NotImplementedError

    def begin(self, info: Info) -> None:
        super().begin(info)
        self.revealed = "drift" in info
        if info.get("drift") and self.recent:
            self.finished, self.recent = self.recent, Log((), self.recent.maxlen)

    def remember(self, step: Transition) -> None:
        super().remember(step)
        self.recent.append(step)

    def train(self, model: Any) -> None:
        if self.finished:
            self._consolidate(model.policy, self.finished, 1.0, 1.0)
        elif not self.revealed and len(self.recent) == self.recent.maxlen:
            self._consolidate(model.policy, self.recent, self.decay, 1 - self.decay)
        super().train(model)

    def before_step(self, model: Any) -> None:
        self.penalty.add_gradient(model.policy.parameters())

    def _consolidate(self, policy: Any, log: Log, decay: float, share: float) -> None:
        steps = list(log)
        log.clear()
        batches = [steps[i : i + _FISHER_BATCH] for i in range(0, len(steps), _FISHER_BATCH)]
        fisher = diagonal_fisher(policy, lambda batch: self.scores(policy, batch), batches)
        importance = [share * each for each in fisher]
        self.penalty.consolidate(policy.parameters(), importance, decay, self.revealed)


class PPOEWC(_Consolidating, PPO):
    """Holds the weights that the policy's choices depend on. The critic's own stay free."""

    def __init__(self, *args: Any, strength: float = 10.0, **kwargs: Any) -> None:
        super().__init__(*args, strength=strength, **kwargs)

    def scores(self, policy: Any, steps: list[Transition]) -> Tensor:
        observations = column(steps, "observation", policy.device)
        if not self.discrete:
            # The actions were drawn from the policy, a few updates ago at most.
            actions = column(steps, "action", policy.device)
            return policy.get_distribution(observations).log_prob(actions)
        logits, masks = self.outputs(policy, observations), column(steps, "mask", policy.device)
        return categorical_scores(
            logits if masks is None else logits.masked_fill(masks == 0, -torch.inf)
        )


class DQNEWC(_Consolidating, DQN):
    """Holds the weights that the values of legal actions depend on."""

    def __init__(self, *args: Any, strength: float = 1.0, **kwargs: Any) -> None:
        super().__init__(*args, strength=strength, **kwargs)

    def scores(self, policy: Any, steps: list[Transition]) -> Tensor:
        values = self.outputs(policy, column(steps, "observation", policy.device))
        masks = column(steps, "mask", policy.device)
        return values if masks is None else values * masks
