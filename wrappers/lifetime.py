"""Makes one episode of a lifetime, for meta-learning."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.utils import RecordConstructorArgs

from clenvs.core.batches import Array, stack, take
from clenvs.core.kernels import draw
from clenvs.wrappers.chain import (
    JoiningInstances,
    clocks_of,
    is_wiped,
    require_instances,
    require_single,
)
from clenvs.wrappers.features import Recap

_NEXT = 0x11FE


def next_seed(seed: int) -> int:
    """The seed of the lifetime after this one. It is not ``seed + 1``, the next lane's."""
    return draw.derive(int(seed), _NEXT) >> 1


class LifetimeEpisode(gym.Wrapper[Any, Any, Any, Any], RecordConstructorArgs, JoiningInstances):
    """A lifetime is one episode, so that exploring now can earn reward in a later instance.

    The observation also has the last action and reward, and after an instance's end its feedback:
    see ``Recap``. An unseeded reset starts another lifetime, whose seed follows from the last.
    """

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        require_single(env, "LifetimeEpisode")
        require_instances(env, "LifetimeEpisode")
        RecordConstructorArgs.__init__(self)
        gym.Wrapper.__init__(self, env)
        (self._clock,) = clocks_of(env)
        self._recap = Recap(env.observation_space, env.action_space)
        self.observation_space = self._recap.space
        self._wiped, self._played = is_wiped(env), False

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        if seed is None and self._played:
            seed = next_seed(self._clock.cursors["seed"][0])
        observation, info = self.env.reset(seed=seed, options=options)
        self._played = False
        return self._join(observation, self._recap.blank(1)), info

    def step(self, action: Any) -> Any:
        observation, reward, terminated, truncated, info = self.env.step(action)
        self._played, ended = True, terminated or truncated
        rows = self._recap.of(stack([observation]), [action], np.array([reward]), np.array([ended]))
        over = bool(ended and info["instance"] >= len(self._clock.schedule) - 1)
        if ended and not over:
            observation, first = self.env.reset()
            info = {**info, **first}
            if self._wiped:
                rows[:] = 0
        return self._join(observation, rows), reward, over, False, info

    def _join(self, observation: Any, rows: Array) -> Any:
        return take(self._recap.join(stack([observation]), rows), 0)
