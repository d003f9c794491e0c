"""``batch-ppo``: proximal policy optimisation (Schulman et al., 2017)."""

from collections.abc import Sequence
from typing import Any

import torch
from gymnasium import Space
from torch import Tensor

from clenvs.agents.neural.policies import Policy, clipped_objective, policy_for
from clenvs.agents.neural.population import Samples
from clenvs.agents.rl.batched.learner import OnPolicyLearner
from clenvs.core.batches import Array
from clenvs.core.config import checks
from clenvs.core.kernels.arrays import Numbers


class BatchPPO(OnPolicyLearner):
    """PPO in which the policy and the value share one network, whose last output is the value.

    Args:
        gae_lambda: The λ of generalised advantage estimation.
        clip_range: How far the probability ratio may move from 1.
        ent_coef: The weight of the entropy bonus.
        vf_coef: The weight of the value loss.
    """

    ROLLOUT = 1024
    EXTRA_OUTPUTS = 1
    NOTED = "legal", "goals", "policy"

    head: Policy

    def __init__(
        self,
        observation_space: Space[Any],
        action_space: Space[Any],
        seeds: Sequence[int] | Array,
        *,
        gae_lambda: float = 0.9,
        clip_range: float = 0.2,
        ent_coef: float = 0.02,
        vf_coef: float = 0.5,
        **kwargs: Any,
    ) -> None:
        self.head = policy_for(action_space)
        self.trace = checks.number("gae_lambda", gae_lambda, 0, 1)
        self.clip_range = checks.positive("clip_range", clip_range)
        self.ent_coef = checks.number("ent_coef", ent_coef)
        self.vf_coef = checks.number("vf_coef", vf_coef)
        super().__init__(observation_space, action_space, seeds, **kwargs)

    def choose(self, outputs: Numbers, legal: Numbers, lanes: Numbers) -> tuple[Any, list[Any]]:
        policy = outputs[:, :-1]
        actions, goals = self.head.sample(policy, legal, self.rng.random(lanes, self.head.draws))
        return actions, [goals, policy]

    def values(self, outputs: Numbers, legal: Numbers) -> Numbers:
        return outputs[:, -1]

    def prepare(self, batch: Samples, advantages: Tensor) -> Samples:
        then = self.head.likelihood(batch.pop("policy"), batch["legal"], batch["goals"])
        advantages = torch.layer_norm(advantages.mT, advantages.shape[1:2], eps=1e-12).mT
        return batch | {"log_probs": then.log_probs, "advantages": advantages}

    def errors(self, outputs: Tensor, batch: Samples) -> Tensor:
        value = (outputs[..., -1:] - batch["returns"]).mul_(2 * self.vf_coef)
        return torch.cat([self._objective(outputs, batch)[1], value], 2)

    def loss(self, outputs: Tensor, batch: Samples) -> Tensor:
        return self._objective(outputs, batch)[0] + self.vf_coef * self.value_loss(outputs, batch)

    def value_loss(self, outputs: Tensor, batch: Samples) -> Tensor:
        return (outputs[..., -1:] - batch["returns"]).square()

    def _objective(self, outputs: Tensor, batch: Samples) -> tuple[Tensor, Tensor]:
        now = self.head.likelihood(outputs[..., :-1], batch["legal"], batch["goals"])
        old = batch["log_probs"], batch["advantages"]
        return clipped_objective(now, *old, self.clip_range, self.ent_coef)
