"""A domain whose instances are the episodes of Gymnasium environments."""

import reprlib
from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from clenvs.core.batches import Array
from clenvs.core.config import checks
from clenvs.core.config.errors import ConfigError, unknown
from clenvs.core.env.domain import Domain, Outcome
from clenvs.core.env.schedule import Phase, Schedule, revisits, standard_presets
from clenvs.core.env.single import Env
from clenvs.domains.games.padding import Actions, Observations

#: Where an episode is cut, if neither its environment nor the user sets a limit.
DEFAULT_MAX_STEPS = 10_000


class Hosted(Domain):
    """Each instance is one episode, seeded from the instance's key.

    Many environments can't be pickled, or forget their state when they are. So a copy holds none:
    it makes its own, and plays the current episode again from its seed and actions.
    """

    phase_length = 200
    short_length = 20
    ranked_by = "reward"
    max_worlds = 64

    #: How many different concepts there are. Higher numbers go round again.
    count: int
    observations: Observations
    actions: Actions

    def __init__(self) -> None:
        self._envs: dict[int, gym.Env[Any, Any]] = {}
        self._live = False  # whether the current episode's environment is where it should be
        self._played: list[Any] = []
        self._seed = self._host = 0
        self._score, self._mask = 0.0, None

    @abstractmethod
    def open(self, host: int) -> gym.Env[Any, Any]:
        """Make one of the environments."""

    @abstractmethod
    def title(self) -> str:
        """The current concept, in a few words."""

    def host(self) -> int:
        """The environment of the current concept."""
        return int(self.cursor["concept"]) % self.count

    def start(self, env: gym.Env[Any, Any], seed: int) -> tuple[Any, dict[str, Any]]:
        """Reset an environment for the current instance."""
        return env.reset(seed=seed)

    def presets(self) -> dict[str, Schedule]:
        """Every concept in turn, twice; and the other presets to match."""
        length, turn = self.phase_length, list(range(self.count))
        order, short = turn * 2, max(1, self.short_length // (2 * self.count))
        phases = {
            "default": [Phase(concept, length) for concept in order],
            "abrupt": [Phase(concept, length) for concept in turn],
            "gradual": [Phase(c, length, length // 2 if p else 0) for p, c in enumerate(order)],
            "recurring": [Phase(p % min(2, self.count), length) for p in range(6)],
            "short": [Phase(concept, short) for concept in order],
            "long": [Phase(concept, length) for concept in order * 10],
            "revisits": revisits(length, self.count),
        }
        own = {name: Schedule(preset, name) for name, preset in phases.items()}
        return {**standard_presets(length, self.short_length), **own}

    def begin(self, parameters: dict[str, Any], rng: np.random.Generator) -> Any:
        self._host, self._seed = self.host(), int(rng.integers(2**31))
        self._played, self._score = [], 0.0
        observation, info = self._replay()
        return self._seen(observation, info)

    def step(self, action: Any) -> Outcome:
        env, own = self._current(), self.actions.narrow(self._host, action)
        observation, reward, terminated, truncated, info = env.step(own)
        self._played.append(own)
        self._score += float(reward)
        seen = self._seen(observation, info)
        return Outcome(seen, float(reward), terminated, truncated=truncated and not terminated)

    def action_mask(self) -> Array | None:
        return self.actions.mask(self._host, self._mask)

    def describe(self) -> str:
        return f"{self.title()}\nstep {len(self._played)}, score {self._score:g}"

    def picture(self) -> Array | None:
        from clenvs.domains.games.drawing import framed

        env = self._current()
        try:
            frame = env.render() if env.render_mode == "rgb_array" else None
        except gym.error.DependencyNotInstalled:  # classic control draws with pygame
            frame = None
        return framed(frame, self.describe())

    def close(self) -> None:
        for host, env in self._envs.items():
            self.release(host, env)
        self._envs, self._live = {}, False

    def release(self, host: int, env: gym.Env[Any, Any]) -> None:
        """Be done with an environment that ``open`` made."""
        env.close()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_envs": {}, "_live": False}

    def _seen(self, observation: Any, info: dict[str, Any]) -> Any:
        self._mask = info.get("action_mask")
        return self.observations.widen(self._host, observation)

    def _current(self) -> gym.Env[Any, Any]:
        if not self._live:
            self._replay()
        return self._envs[self._host]

    def _replay(self) -> tuple[Any, dict[str, Any]]:
        if self._host not in self._envs:
            self._envs[self._host] = self.open(self._host)
        env = self._envs[self._host]
        first = self.start(env, self._seed)
        for action in self._played:
            env.step(action)
        self._live = True
        return first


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
        raise unknown("Gymnasium id", id, gym.registry) from None
    except (gym.error.Error, ImportError, TypeError) as error:
        raise ConfigError(f"can't make {id}: {str(error).splitlines()[0]}") from None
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


def listed(name: str, value: Any) -> list[Any]:
    """A list that is not empty. Names may also be one string, with commas between them."""
    if isinstance(value, str):
        value = [part.strip() for part in value.split(",") if part.strip()]
    if not isinstance(value, list | tuple) or not value:
        raise ConfigError(f"{name} must be a list that is not empty, not {reprlib.repr(value)}")
    return list(value)
