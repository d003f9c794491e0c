"""The agent that plays uniformly over legal actions, in any numeric space."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from clenvs.core.agent.base import BatchAgent
from clenvs.core.batches import Array, Batch, Info
from clenvs.core.config.errors import IncompatibleError


class Random(BatchAgent):
    """Uniform over legal actions. An unbounded ``Box`` has no uniform, and gets a normal."""

    def __init__(
        self, observation_space: Space[Any], action_space: Space[Any], seeds: Sequence[int] | Array
    ) -> None:
        super().__init__(observation_space, action_space, seeds)
        if action_space.shape is None:
            raise IncompatibleError(f"random doesn't know the legal actions of {action_space}")

    def act(self, observations: Batch, info: Info, lanes: Array) -> Any:
        space, rng = self.action_space, self.rng
        if isinstance(space, spaces.Discrete):
            if "action_mask" in info:
                return space.start + rng.choice(lanes, info["action_mask"])
            return space.start + rng.integers(lanes, space.n)
        if isinstance(space, spaces.MultiDiscrete):
            return space.start + rng.integers(lanes, space.nvec, *space.shape)
        if isinstance(space, spaces.MultiBinary):
            return rng.integers(lanes, 2, *space.shape).astype(np.int8)
        assert isinstance(space, spaces.Box)
        if not space.is_bounded():
            return rng.normal(lanes, *space.shape).clip(space.low, space.high)
        return space.low + (space.high - space.low) * rng.random(lanes, *space.shape)
