"""Runs the wrappers of a vector environment on a single one.

They may hold arrays with a row for each lane of their training. So every lane gets the same step,
and the first is read.
"""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from stable_baselines3.common.vec_env import DummyVecEnv

from clenvs.core.batches import Info, gather, stack, stack_infos, take, unstack, unstack_infos
from clenvs.wrappers.trained import Wrap


def repeated(value: Any, width: int) -> Any:
    """A batch with the same value in every lane."""
    return gather(stack([value]), np.zeros(width, int))


class FirstLane(gym.Wrapper[Any, Any, Any, Any]):
    """A single wrapper, made of a Gymnasium vector wrapper."""

    def __init__(self, env: gym.Env[Any, Any], wrap: Wrap, width: int) -> None:
        super().__init__(env)
        self._vector, self._width = wrap(_Lanes(env, width)), width
        self.observation_space = self._vector.single_observation_space
        self.action_space = self._vector.single_action_space

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        between = {"reset_mask": np.ones(self._width, bool)}  # as in training
        observations, info = self._vector.reset(
            seed=seed, options=between if seed is None else None
        )
        return take(observations, 0), _first(info)

    def step(self, action: Any) -> Any:
        observations, *columns, info = self._vector.step(repeated(action, self._width))
        return take(observations, 0), *(column[0].item() for column in columns), _first(info)


class _Lanes(VectorEnv[Any, Any, Any]):
    def __init__(self, env: gym.Env[Any, Any], width: int) -> None:
        self.env, self.num_envs = env, width
        self.metadata = {"autoreset_mode": AutoresetMode.DISABLED}
        self.single_observation_space = env.observation_space
        self.single_action_space = env.action_space
        self.observation_space = batch_space(env.observation_space, width)
        self.action_space = batch_space(env.action_space, width)

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> Any:
        observation, info = self.env.reset(seed=seed)
        return repeated(observation, self.num_envs), self._infos(info)

    def step(self, actions: Any) -> Any:
        *fields, info = self.env.step(take(actions, 0))
        return *(repeated(field, self.num_envs) for field in fields), self._infos(info)

    def _infos(self, info: Info) -> Info:
        masks = {f"_{key}": np.ones(self.num_envs, bool) for key in info}
        return {**gather(stack_infos([info]), np.zeros(self.num_envs, int)), **masks}


class SameLanes(DummyVecEnv):
    """A ``VecEnv`` whose lanes are all one environment."""

    def __init__(self, env: gym.Env[Any, Any], width: int) -> None:
        super().__init__([lambda: env])
        self.envs, self.num_envs = [env] * width, width

    def reset(self) -> Any:
        observation, info = self.envs[0].reset()
        self.reset_infos = [info] * self.num_envs
        return repeated(observation, self.num_envs)

    def step_wait(self) -> Any:
        env, width = self.envs[0], self.num_envs
        observation, reward, terminated, truncated, info = env.step(self.actions[0])
        info, done = (
            {**info, "TimeLimit.truncated": truncated and not terminated},
            terminated or truncated,
        )
        infos = [dict(info) for _ in range(width)]
        if done:
            for own, last in zip(infos, unstack(repeated(observation, width)), strict=True):
                own["terminal_observation"] = last
            observation, first = env.reset()
            self.reset_infos = [first] * width
        return repeated(observation, width), np.full(width, reward), np.full(width, done), infos


def _first(info: Info) -> Info:
    own = {key: rows for key, rows in info.items() if not key.startswith("_")}
    return unstack_infos(gather(own, np.zeros(1, int)))[0]
