"""``dqn``: double deep Q-learning (van Hasselt et al., 2016), throughout a lifetime."""

from collections.abc import Sequence
from typing import Any

import stable_baselines3
import torch
from gymnasium import Space, spaces
from torch import nn

from clenvs.agents.rl.sb3.experience import column
from clenvs.agents.rl.sb3.learner import Learner, network
from clenvs.core.config import checks
from clenvs.core.config.errors import IncompatibleError


class MaskedDQN(stable_baselines3.DQN):
    """Takes the next action among the legal ones. An illegal one's value is never corrected."""

    #: The unit of reward.
    scale = 1.0

    def train(self, gradient_steps: int, batch_size: int = 100) -> None:
        replay: Any = self.replay_buffer
        self.policy.set_training_mode(True)
        for _ in range(gradient_steps):
            steps = replay.draw(batch_size)
            before, action, reward, after, legal, terminated = (
                column(steps, field, self.device) for field in _FIELDS
            )
            with torch.no_grad():
                ranks = self.q_net(after)
                if legal is not None:
                    ranks[legal == 0] = -torch.inf
                later = self.q_net_target(after).gather(1, ranks.argmax(1, keepdim=True))[:, 0]
                target = reward / self.scale + self.gamma * ~terminated * later
            # A squared error, since Huber's would learn the median of a skewed reward.
            loss = (self.q_net(before).gather(1, action[:, None])[:, 0] - target).square().mean()
            self.policy.optimizer.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(self.q_net.parameters(), self.max_grad_norm)
            self.policy.optimizer.step()
        self._n_updates += gradient_steps


_FIELDS = ("observation", "action", "reward", "next_observation", "next_mask", "terminated")


class DQN(Learner):
    """Explores at a rate that falls from 1 to ``exploration`` over ``exploration_steps``."""

    run_keywords = ("device",)

    def __init__(
        self,
        observation_space: Space[Any],
        action_space: Space[Any],
        seed: int = 0,
        *,
        hidden: int | Sequence[int] = (64, 64),
        learning_rate: float = 1e-3,
        buffer_size: int = 10_000,
        learning_starts: int = 128,
        batch_size: int = 64,
        train_freq: int = 8,
        target_update_interval: int = 256,
        gamma: float = 0.99,
        exploration: float = 0.05,
        exploration_steps: int = 2_000,
        device: str = "auto",
    ) -> None:
        if not isinstance(action_space, spaces.Discrete):
            raise IncompatibleError(
                f"dqn needs Discrete actions, not {type(action_space).__name__}"
            )
        settings = {
            "learning_rate": checks.positive("learning_rate", learning_rate),
            "buffer_size": checks.whole("buffer_size", buffer_size, 1),
            "learning_starts": checks.whole("learning_starts", learning_starts),
            "batch_size": checks.whole("batch_size", batch_size, 1),
            "train_freq": checks.whole("train_freq", train_freq, 1),
            "target_update_interval": checks.whole(
                "target_update_interval", target_update_interval, 1
            ),
            "gamma": checks.number("gamma", gamma, 0, 1),
            "exploration_final_eps": checks.number("exploration", exploration, 0, 1),
            "exploration_fraction": 1.0,
            "policy_kwargs": network(hidden),
            "device": device,
        }
        horizon = checks.whole("exploration_steps", exploration_steps, 1)
        super().__init__(observation_space, action_space, seed, MaskedDQN, settings, horizon)

    def build(self, model: Any) -> None:
        # The agent keeps the steps, so the model's own buffer would only take up room.
        size, model.buffer_size = model.buffer_size, 1
        super().build(model)
        model.buffer_size = size

    def stack(self, policy: Any) -> list[nn.Module] | None:
        return list(policy.q_net.q_net) if type(self).outputs is Learner.outputs else None

    def train(self, model: Any) -> None:
        model.scale = self.scale
        super().train(model)
