"""``pqn``: Q(λ) on parallel lanes, with no replay or target network (Gallici et al., 2024)."""

from collections.abc import Sequence
from typing import Any

from gymnasium import Space, spaces
from torch import Tensor

from clenvs.agents.neural.policies import ActionValues
from clenvs.agents.neural.population import Samples
from clenvs.agents.rl.batched.learner import OnPolicyLearner
from clenvs.core.batches import Array
from clenvs.core.config import checks
from clenvs.core.config.errors import IncompatibleError
from clenvs.core.kernels.arrays import Numbers


class PQN(OnPolicyLearner):
    """Q(λ) with no replay buffer and no target network, for discrete actions.

    Adam has no momentum, with which it often settles on folding in Poker.

    Args:
        q_lambda: The λ of the returns.
        exploration: The chance that a lane takes any legal action. It never fades, since the world
            goes on drifting.
    """

    ROLLOUT = 256

    head: ActionValues

    def __init__(
        self,
        observation_space: Space[Any],
        action_space: Space[Any],
        seeds: Sequence[int] | Array,
        *,
        layer_norm: bool = True,
        momentum: float = 0.0,
        max_grad_norm: float = 10.0,
        q_lambda: float = 0.5,
        exploration: float = 0.02,
        **kwargs: Any,
    ) -> None:
        if not isinstance(action_space, spaces.Discrete):
            raise IncompatibleError(
                f"pqn needs Discrete actions, not {type(action_space).__name__}: "
                "batch-ppo takes any numeric ones"
            )
        self.head = ActionValues(action_space)
        self.trace = checks.number("q_lambda", q_lambda, 0, 1)
        self.exploration = checks.number("exploration", exploration, 0, 1)
        kwargs |= {"layer_norm": layer_norm, "momentum": momentum, "max_grad_norm": max_grad_norm}
        super().__init__(observation_space, action_space, seeds, **kwargs)

    def choose(self, outputs: Numbers, legal: Numbers, lanes: Numbers) -> tuple[Any, list[Any]]:
        uniform = self.rng.random(lanes, 2)
        actions, goals = self.head.sample(outputs, legal, uniform, self.exploration)
        return actions, [goals]

    def overridden(self, actions: Array, lanes: Array) -> None:
        self.rollouts.amend(lanes, self.head.width, self.head.goals(actions))

    def values(self, outputs: Numbers, legal: Numbers) -> Numbers:
        return self.head.best(outputs, legal)

    def errors(self, outputs: Tensor, batch: Samples) -> Tensor:
        return (outputs - batch["returns"]).mul_(batch["goals"])

    def loss(self, outputs: Tensor, batch: Samples) -> Tensor:
        return self.value_loss(outputs, batch) / 2

    def value_loss(self, outputs: Tensor, batch: Samples) -> Tensor:
        return self.errors(outputs, batch).square().sum(2, keepdim=True)
