"""Makes the Gymnasium environments that a user names."""

import copy
import reprlib
import warnings
from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.wrappers import TimeLimit

from clenvs.core.config import checks
from clenvs.core.config.errors import ConfigError, cause_of, unknown
from clenvs.core.config.loading import loaded
from clenvs.core.env.single import Env
from clenvs.domains.games.padding import is_numeric

#: Where an episode is cut, if neither its environment nor the user sets a limit.
DEFAULT_MAX_STEPS = 10_000
#: A seeded reset leaves nothing of the last episode in these. In Box2D's it does.
_FORGETFUL = tuple(f"gymnasium.envs.{name}." for name in ("classic_control", "toy_text", "mujoco"))
_TRIAL_STEPS = 8
#: The entries that have been tried. Every lane makes its members anew.
_TRIED: set[str] = set()


class Member:
    """An id, or a table of an ``"id"``, keywords and ``"wrappers"``, checked."""

    def __init__(self, entry: Any, max_steps: int | None, reuse: bool) -> None:
        table = dict(entry) if isinstance(entry, Mapping) else {"id": entry}
        wrappers = table.pop("wrappers", [])
        self._wrappers = list(wrappers) if isinstance(wrappers, list | tuple) else [wrappers]
        #: The limit that takes the place of the environment's own.
        self.limit = None if "max_episode_steps" in table else max_steps
        with made(table if isinstance(entry, Mapping) else entry) as env:
            self.spec, base = drawn(env), env.unwrapped
            home = type(base).__module__
            is_minigrid = any(c.__name__ == "MiniGridEnv" for c in type(base).__mro__)
            # It counts steps itself, and its reward falls to 0.1 at its limit.
            if is_minigrid and "max_steps" in table:
                self.limit = None
            elif is_minigrid and self.limit and self.limit > _own_limit(base):
                self.spec.kwargs["max_steps"] = self.limit
            seen = self._wrapped(env)
            self.observation_space, self.action_space = seen.observation_space, seen.action_space
        if is_minigrid and not is_numeric(self.observation_space):
            id, wrapper = f"minigrid:{self.spec.id}", "minigrid.wrappers:ImgObsWrapper"
            raise ConfigError(
                f"{self.spec.id} shows its mission as text, and observations must be numbers: give "
                f'{{"id": "{id}", "wrappers": ["{wrapper}"]}}, or FlatObsWrapper to keep it'
            )
        is_plain = not (self._wrappers or self.spec.additional_wrappers)
        #: Whether one environment may play episode after episode.
        self.reuse = reuse or (is_plain and home.startswith(_FORGETFUL))
        self._is_trusted = is_plain and home.startswith("gymnasium.")
        self._key = repr((self.spec, self._wrappers, self.reuse))

    @classmethod
    def of(cls, spec: EnvSpec) -> "Member":
        """The member that a spec alone describes."""
        member = object.__new__(cls)
        vars(member).update(spec=spec, limit=None, reuse=False, _wrappers=[])
        return member

    def make(self) -> gym.Env[Any, Any]:
        """A new environment."""
        env = layer = gym.make(self.spec)
        while self.limit and isinstance(layer, gym.Wrapper):
            if isinstance(layer, TimeLimit):  # an entry point may add one of its own
                layer._max_episode_steps = self.limit
            layer = layer.env
        return self._wrapped(env)

    def try_out(self) -> None:
        """Warn if a short episode does not repeat. What a class or a global holds outlasts it."""
        if self._is_trusted or self._key in _TRIED:
            return
        _TRIED.add(self._key)
        try:
            with self.make() as env:
                first, second = _opening(env), _opening(env)
            if not self.reuse:
                with self.make() as env:
                    second = _opening(env)
        except Exception:  # it may refuse random actions, which tells nothing
            return
        if not data_equivalence(first, second):
            cure = "leave reuse off" if self.reuse else "keep no state in a class or a global"
            warnings.warn(
                f"{self.spec.id} plays differently from the same seed and actions, so the arms are "
                f"not paired and a copy can't go on: draw from its np_random alone, and {cure}",
                stacklevel=2,
            )

    def _wrapped(self, env: gym.Env[Any, Any]) -> gym.Env[Any, Any]:
        for entry in self._wrappers:
            wrapper = loaded(entry)
            try:
                env, cause = wrapper(env), ""
            except (TypeError, ValueError, AssertionError) as error:
                cause = f": {cause_of(error)}"
            if cause or not isinstance(env, gym.Env):
                raise ConfigError(
                    f"a wrapper of {self.spec.id} must be a 'module:Class', or a function from an "
                    f"environment to another, not {reprlib.repr(entry)}{cause}"
                )
        return env


def made(entry: Any) -> gym.Env[Any, Any]:
    """The environment that an id, or a table of an ``"id"`` and keywords, names."""
    keywords = dict(entry) if isinstance(entry, Mapping) else {"id": entry}
    id = keywords.pop("id", None)
    if not isinstance(id, str):
        raise ConfigError(
            f"expected a Gymnasium id, or a table with an 'id', not {reprlib.repr(entry)}"
        )
    try:
        env = gym.make(id, disable_env_checker=True, **keywords)
    except (gym.error.UnregisteredEnv, gym.error.DeprecatedEnv):
        if id.startswith(("MiniGrid-", "BabyAI-")):
            raise ConfigError(f"unknown Gymnasium id {id!r}; try 'minigrid:{id}'") from None
        raise unknown("Gymnasium id", id, gym.registry) from None
    except (gym.error.Error, ImportError, TypeError) as error:
        raise ConfigError(f"can't make {id}: {cause_of(error)}") from None
    if isinstance(env.unwrapped, Env):
        env.close()
        raise ConfigError(f"{id} has a schedule of its own, and can't be put on another")
    return env


def drawn(env: gym.Env[Any, Any]) -> EnvSpec:
    """The spec of an environment, set to draw itself if it can. Another process can make it."""
    assert env.spec is not None
    if "rgb_array" in env.metadata.get("render_modes", ()):
        env.spec.kwargs["render_mode"] = "rgb_array"
    return env.spec


def step_limit(specs: list[EnvSpec], max_steps: int | None) -> int:
    """The user's limit on an instance's steps, or else the environments' longest."""
    if max_steps is not None:
        return checks.whole("max_steps", max_steps, 1)
    return max(spec.max_episode_steps or DEFAULT_MAX_STEPS for spec in specs)


def _own_limit(minigrid: Any) -> int:
    if not minigrid.max_steps:  # a level of BabyAI works it out from its mission
        minigrid.reset(seed=0)
    return int(minigrid.max_steps)


def _opening(env: gym.Env[Any, Any]) -> list[Any]:
    """The first observations and rewards of one seed's episode."""
    observation, info = env.reset(seed=0)
    space, seen = copy.deepcopy(env.action_space), [copy.deepcopy(observation)]
    space.seed(0)
    for _ in range(_TRIAL_STEPS):
        mask = info.get("action_mask") if isinstance(space, gym.spaces.Discrete) else None
        action = space.sample() if mask is None else space.sample(np.asarray(mask, np.int8))
        observation, reward, terminated, truncated, info = env.step(action)
        seen += [copy.deepcopy(observation), float(reward)]
        if terminated or truncated:
            break
    return seen
