"""What ``ppo`` and ``dqn`` share: a new model for each world, and hooks for remedies."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar
from weakref import WeakKeyDictionary

import numpy as np
import torch
from gymnasium import Space, spaces
from stable_baselines3.common.preprocessing import is_image_space, is_image_space_channels_first
from stable_baselines3.common.vec_env import VecTransposeImage
from torch import nn

from clenvs.agents.rl.sb3.agent import SB3Agent
from clenvs.agents.rl.sb3.dense import in_numpy
from clenvs.agents.rl.sb3.experience import Transition
from clenvs.agents.rl.sb3.fitting import scaled, unscaled
from clenvs.agents.rl.sb3.seeding import seeded
from clenvs.core.agent.declarations import SometimesOnGpu
from clenvs.core.batches import Array
from clenvs.core.config import checks, limits
from clenvs.core.config.errors import IncompatibleError
from clenvs.core.kernels.devices import choose_device, gpu_memory

#: The least side of an image that the convolutions of ``CnnPolicy`` fit in.
_CNN_SIDE = 36
MAX_WIDTH = 1 << 19

#: Each policy in NumPy. They are kept apart from it, because a copy would read the old weights.
_FORWARDS: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()


class Learner(SB3Agent, SometimesOnGpu):
    """A model that starts untrained and learns throughout a lifetime.

    A remedy is a subclass. It may override ``begin`` (an instance starts; ``info`` has what is
    revealed), ``train`` (one update), and ``before_step`` and ``after_step`` (one step of the
    optimiser). Outside ``train``, it changes the model through ``own_model()``.
    """

    revision = 1  # its model has no environment, and so no wrappers
    max_worlds = 64
    run_keywords: ClassVar[tuple[str, ...]] = ()  # `settings` here are the algorithm's

    def __init__(
        self,
        observation_space: Space[Any],
        action_space: Space[Any],
        seed: int,
        algorithm: Any,
        settings: dict[str, Any],
        horizon: int | None = None,
    ) -> None:
        parts = _parts(observation_space)
        if any(part.shape is None for part in [*parts, action_space]):
            raise IncompatibleError("an RL policy needs numeric observations and actions")
        if isinstance(action_space, spaces.Box) and not action_space.is_bounded():
            raise IncompatibleError("an RL policy needs bounded actions")
        seen = _channels_first(observation_space)
        pictured = _is_pictured(observation_space)
        policy = "CnnPolicy" if pictured else "MlpPolicy"
        # One observation at a time through a small network is quickest on the CPU.
        named = settings["device"]
        device = choose_device("cpu" if named == "auto" and not pictured else named)
        _require_room(settings, seen, pictured, device)
        model = algorithm(
            "MultiInputPolicy" if isinstance(seen, spaces.Dict) else policy,
            None,
            **{**settings, "device": device},
            _init_setup_model=False,
        )
        model.observation_space, model.action_space, model.n_envs = seen, scaled(action_space), 1
        with seeded(np.random.default_rng(seed), device):
            self.build(model)
        super().__init__(model, learn=True, horizon=horizon, seed=seed)
        self.observation_space, self.action_space = observation_space, action_space
        self._return = self._squares = 0.0

    @classmethod
    def would_take_gpu(cls, observation_space: Space[Any], keywords: Mapping[str, Any]) -> bool:
        return _is_pictured(observation_space)

    def computes_on(self) -> Any:
        return self.model.device

    def build(self, model: Any) -> None:
        """Make the model's networks and optimiser.

        It is called once, within the constructor. An override must call ``super().build(model)``.
        """
        model._setup_model()

    def stack(self, policy: Any) -> list[nn.Module] | None:
        """The modules that take a flat observation to its ``outputs``, if that is all there is."""
        return None

    def decide(self, seen: Any) -> Array:
        policy = self.model.policy
        if policy not in _FORWARDS:
            space, modules = policy.observation_space, self.stack(policy)
            is_flat = isinstance(space, spaces.Box) and not is_image_space(space)
            _FORWARDS[policy] = in_numpy(modules) if is_flat and modules else None
        forward = _FORWARDS[policy]
        return forward(seen) if forward else super().decide(seen)

    def own_model(self) -> Any:
        model = super().own_model()
        _FORWARDS.pop(model.policy, None)
        return model

    def before_step(self, model: Any) -> None:
        """Change the gradients, which are already clipped, before the optimiser steps."""

    def after_step(self, model: Any) -> None:
        """Change the weights after the optimiser has stepped."""

    @property
    def scale(self) -> float:
        """The unit of reward in training: the root mean square of discounted returns so far."""
        return math.sqrt(self._squares / self.played) if self._squares else 1.0

    def remember(self, step: Transition) -> None:
        super().remember(step)
        self._return = self.model.gamma * self._return + step.reward
        self._squares += self._return**2
        if step.done:
            self._return = 0.0

    def train(self, model: Any) -> None:
        optimizer = model.policy.optimizer
        with (
            optimizer.register_step_pre_hook(lambda *_: self.before_step(model)),
            optimizer.register_step_post_hook(lambda *_: self.after_step(model)),
        ):
            super().train(model)

    def to_environment(self, action: Any) -> Any:
        space = self.action_space
        if isinstance(space, spaces.Discrete):
            return int(space.start + action)
        return unscaled(space, action[None])[0]


def network(hidden: int | Sequence[int]) -> dict[str, Any]:
    """A policy's keywords, for hidden layers of these widths."""
    widths = hidden if isinstance(hidden, list | tuple) else [hidden]
    return {
        "net_arch": [
            checks.whole("a hidden layer's width", width, 1, MAX_WIDTH) for width in widths
        ],
        "optimizer_class": torch.optim.Adam,
        "optimizer_kwargs": {"eps": 1e-5, "fused": True},
    }


def _require_room(
    settings: dict[str, Any], space: Space[Any], pictured: bool, device: torch.device
) -> None:
    """For one network with its gradients and moments, a rollout, and a minibatch's pass."""
    hidden = (settings.get("policy_kwargs") or {}).get("net_arch")
    widths = [1 if pictured else spaces.flatdim(space), *(hidden if type(hidden) is list else ())]
    weights, steps = sum(map(math.prod, itertools.pairwise(widths))), settings.get("n_steps", 0)
    batch = min(settings.get("batch_size") or 0, steps or math.inf)
    observed = sum(math.prod(part.shape) for part in _parts(space))
    limits.require_memory(
        16 * weights + (steps + batch) * observed + 4 * batch * sum(widths[1:]) + 24 * steps,
        f"training {weights:,} weights on {max(steps, batch):,} steps at a time",
        "lower hidden, n_steps or batch_size",
        gpu_memory(device),
    )


def _is_pictured(observation_space: Space[Any]) -> bool:
    parts = _parts(_channels_first(observation_space))
    return any(is_image_space(part) and min(part.shape[1:]) >= _CNN_SIDE for part in parts)


def _parts(space: Space[Any]) -> list[Any]:
    return list(space.values()) if isinstance(space, spaces.Dict) else [space]


def _channels_first(space: Any) -> Any:
    if isinstance(space, spaces.Dict):
        return spaces.Dict({key: _channels_first(part) for key, part in space.items()})
    if is_image_space(space) and not is_image_space_channels_first(space):
        return VecTransposeImage.transpose_space(space)
    return space
