"""``ppo``: proximal policy optimisation (Schulman et al., 2017), throughout a lifetime."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import stable_baselines3
from gymnasium import Space, spaces
from sb3_contrib import MaskablePPO
from stable_baselines3.common.torch_layers import MlpExtractor
from torch import Tensor, nn

from clenvs.agents.rl.sb3.experience import Transition
from clenvs.agents.rl.sb3.learner import Learner, network
from clenvs.core.batches import Array
from clenvs.core.config import checks


class PPO(Learner):
    """sb3-contrib's MaskablePPO for discrete actions, and stable-baselines3's PPO for others.

    ``hidden`` gives the widths of the hidden layers. The other keywords are the library's own.
    ``Learner`` lists the hooks for a subclass.
    """

    run_keywords = ("device",)

    def __init__(
        self,
        observation_space: Space[Any],
        action_space: Space[Any],
        seed: int = 0,
        *,
        hidden: int | Sequence[int] = (64, 64),
        learning_rate: float = 1e-3,
        n_steps: int = 256,
        batch_size: int = 128,
        n_epochs: int = 4,
        gamma: float = 0.99,
        gae_lambda: float = 0.95,
        clip_range: float = 0.2,
        ent_coef: float = 0.01,
        device: str = "auto",
    ) -> None:
        settings: dict[str, Any] = {
            "learning_rate": checks.positive("learning_rate", learning_rate),
            "n_steps": checks.whole("n_steps", n_steps, 2),
            "batch_size": checks.whole("batch_size", batch_size, 2),
            "n_epochs": checks.whole("n_epochs", n_epochs, 1),
            "gamma": checks.number("gamma", gamma, 0, 1),
            "gae_lambda": checks.number("gae_lambda", gae_lambda, 0, 1),
            "clip_range": checks.positive("clip_range", clip_range),
            "ent_coef": checks.number("ent_coef", ent_coef),
            "policy_kwargs": network(hidden),
            "device": device,
        }
        if isinstance(action_space, spaces.Box):
            settings["policy_kwargs"]["log_std_init"] = -1.5  # at 0, a third of draws are clipped
        self.discrete = isinstance(action_space, spaces.Discrete)
        algorithm = MaskablePPO if self.discrete else stable_baselines3.PPO
        super().__init__(observation_space, action_space, seed, algorithm, settings)

    def outputs(self, policy: Any, observations: Any) -> Tensor:
        """The logits of the actions, or their means."""
        features = policy.extract_features(observations)
        return policy.action_net(policy.mlp_extractor.forward_actor(features))

    def stack(self, policy: Any) -> list[nn.Module] | None:
        actor = policy.mlp_extractor
        is_stock = type(actor) is MlpExtractor and type(self).outputs is PPO.outputs
        return [*actor.policy_net, policy.action_net] if is_stock else None

    def choose(self, seen: Any, mask: Array | None) -> Any:
        if not self.discrete:
            return super().choose(seen, mask)
        # The largest logit under Gumbel noise is a draw from the policy, without its slow objects.
        logits = self.decide(seen)
        noisy = logits + self.rng.gumbel(size=len(logits))
        return (noisy if mask is None else np.where(mask, noisy, -np.inf)).argmax()

    def rewards(self, steps: list[Transition]) -> Array:
        return super().rewards(steps) / self.scale
