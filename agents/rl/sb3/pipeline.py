"""Takes an agent's observations and actions through the wrappers that lie next to its model."""

import copy
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.utils.env_checker import data_equivalence

from clenvs.agents.rl.sb3.fitting import fitted
from clenvs.core.batches import Info, take
from clenvs.core.config.errors import IncompatibleError
from clenvs.wrappers.sb3.copies import Copy, chain, generators, reseed
from clenvs.wrappers.sb3.one_lane import SameLanes, repeated
from clenvs.wrappers.sb3.training import Stage


class Pipeline:
    """Copies of a training's wrappers, around an environment that repeats what the agent met.

    A ``VecEnv`` gives an episode's end together with the next one's start, so that step waits for
    the next observation.
    """

    def __init__(self, outer: list[Stage], vec: list[Stage], width: int, first: Any) -> None:
        # The environment may do already what the innermost did, such as stacking frames.
        while vec and not outer and not _fits(first, vec[0].observation_space):
            vec = vec[1:]
        self._spaces = next((stage[2:4] for stage in outer + vec), None)
        self._wraps = [stage.wrap for stage in outer], [stage.wrap for stage in vec]
        self._width, self._names = width, ", ".join(stage.name for stage in outer)
        self._is_standard = all(stage.is_standard for stage in outer + vec)
        #: The model's last action, until its step has been taken through.
        self._action: Any = None
        #: The result of that step, if it ended an instance.
        self._end: tuple[Any, ...] | None = None
        #: The last step's observation, as it came and as it went.
        self._latest: tuple[Any, Any] | None = None
        self._venv: Any = None

    def reseed(self, rng: np.random.Generator) -> None:
        """Give the wrappers the luck of an instance."""
        if not self._is_standard:
            base, *vec = chain(self._open()[0])
            reseed(generators([*chain(base.envs[0])[1:], *vec]), rng)

    def observe(self, observation: Any, info: Info, starts: bool) -> Any:
        """What the model is to act on. ``starts`` says that an instance does."""
        if not self._spaces:
            return observation
        observation, latest = fitted(observation, self._spaces[0]), self._latest
        if latest and not starts and data_equivalence(observation, latest[0], exact=True):
            return latest[1]
        venv, source = self._open()
        end, self._end, source.first = self._end, None, (observation, info)
        if end:  # within a lifetime that is one episode, the next instance's start follows it
            return self._step(*(end if any(end[2:4]) else (observation, *end[1:])))[0]
        if self._action is not None and not starts:  # a loop that never calls `learn`
            return self._step(observation, 0.0, False, False, info)[0]
        self._latest = None
        return _first(venv.reset())

    def send(self, action: Any) -> Any:
        """The environment's action for the model's."""
        if not self._spaces:
            return action
        venv, self._action, self._latest = self._open()[0], action, None
        venv.step_async(repeated(action, self._width))
        played = venv.unwrapped.actions[0]
        return played.item() if isinstance(played, np.generic) else played

    def follow(self, result: tuple[Any, ...], ends: bool, is_needed: bool) -> tuple[Any, float]:
        """Take in what ``step`` returned, and give its observation and reward as the model's.

        Those of a step that ``ends`` an instance are worked out only if they are needed.
        """
        if not self._spaces:
            return result[0], result[1]
        result = fitted(result[0], self._spaces[0]), *result[1:]
        if not ends:
            seen, reward = self._step(*result)
            self._latest = result[0], seen
            return seen, reward
        self._end = result
        if not is_needed:
            return result[0], result[1]
        twin = copy.deepcopy(self)
        twin._open()[1].first = result[0], result[4]
        return twin._step(*result, last=True)

    def __getstate__(self) -> dict[str, Any]:
        state = {**vars(self), "_venv": None}
        if self._venv is not None:
            base, *vec = chain(self._venv)
            state["_wraps"] = [*map(Copy, chain(base.envs[0])[1:])], [*map(Copy, vec)]
            state["_sent"] = vars(base).get("actions")
        return state

    def _open(self) -> tuple[Any, "_Source"]:
        if self._venv is None:
            assert self._spaces
            env: Any = _Source(*self._spaces)
            for wrap in self._wraps[0]:
                env = wrap(env)
            env = SameLanes(env, self._width)
            env.actions = vars(self).pop("_sent", None)
            for wrap in self._wraps[1]:
                env = wrap(env)
            self._venv = env
        return self._venv, self._venv.unwrapped.envs[0].unwrapped

    def _step(self, *result: Any, last: bool = False) -> tuple[Any, float]:
        venv, source = self._open()
        source.result, source.actions, self._action = result, [], None
        observations, rewards, _, infos = venv.step_wait()
        if not np.array_equal(source.actions, venv.unwrapped.actions[:1]):
            raise IncompatibleError(
                f"one of {self._names} changes or repeats actions: train with it inside "
                "LifetimeEpisode"
            )
        seen = infos[0].get("terminal_observation") if last else None
        return _first(observations) if seen is None else seen, float(rewards[0])


class _Source(gym.Env[Any, Any]):
    """Returns what it has been given."""

    first: Any = None
    result: Any = None

    def __init__(self, observation_space: Any, action_space: Any) -> None:
        self.observation_space, self.action_space = observation_space, action_space
        self.actions: list[Any] = []

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        return self.first

    def step(self, action: Any) -> Any:
        self.actions.append(action)
        return self.result


def _first(observations: Any) -> Any:
    return copy.deepcopy(take(observations, 0))  # a frame stack reuses its array


def _fits(observation: Any, space: Any) -> bool:
    try:
        fitted(observation, space)
    except IncompatibleError:
        return False
    return True
