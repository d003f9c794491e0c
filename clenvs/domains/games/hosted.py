"""A domain whose instances are the episodes of Gymnasium environments."""

import math
import reprlib
import warnings
from abc import abstractmethod
from typing import Any

import gymnasium as gym
import numpy as np

from clenvs import moved
from clenvs.core.batches import Array
from clenvs.core.config import checks
from clenvs.core.config.errors import ConfigError
from clenvs.core.env.domain import Domain, Outcome
from clenvs.core.env.schedule import Phase, Schedule, revisits, standard_presets
from clenvs.domains.games.members import Member, step_limit
from clenvs.domains.games.padding import Actions, Observations


class Hosted(Domain):
    """Each instance is one episode, seeded from the instance's key.

    Some environments keep state through a seeded reset, so each episode has a new one, unless it is
    known to be safe to reuse. Many can't be pickled, or forget their state when they are. So a copy
    holds none: it makes its own, and plays the current episode again from its seed and actions.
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

    def reuses(self, host: int) -> bool:
        """Whether one environment may play episode after episode."""
        return True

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
        if self._host in self._envs and not self.reuses(self._host):
            self.release(self._host, self._envs.pop(self._host))
        if self._host not in self._envs:
            self._envs[self._host] = self.open(self._host)
        env = self._envs[self._host]
        first = self.start(env, self._seed)
        for action in self._played:
            env.step(action)
        self._live = True
        return first


class Members(Hosted):
    """Hosts the environments that a user names, with their spaces padded to match."""

    revision = 2

    def __init__(
        self, entries: list[Any], label: bool, bound: Any, max_steps: int | None, reuse: bool
    ) -> None:
        super().__init__()
        label, reuse = checks.flag("label", label), checks.flag("reuse", reuse)
        is_off = bound is None or np.array_equal(bound, math.inf)
        bound = math.inf if is_off else checks.positive("bound", bound)
        limit = None if max_steps is None else checks.whole("max_steps", max_steps, 1)
        self.members = [Member(entry, limit, reuse) for entry in entries]
        self.specs = [member.spec for member in self.members]
        seen = [member.observation_space for member in self.members]
        self.observations = Observations(seen, bound, label, [spec.id for spec in self.specs])
        self.actions = Actions([member.action_space for member in self.members])
        self.observation_space, self.action_space = self.observations.space, self.actions.space
        self.max_steps = step_limit(self.specs, limit)
        for member in self.members:
            member.try_out()

    def open(self, host: int) -> gym.Env[Any, Any]:
        return self.members[host].make()

    def reuses(self, host: int) -> bool:
        return self.members[host].reuse

    def step(self, action: Any) -> Outcome:
        outcome, member = super().step(action), self.members[self._host]
        if outcome.truncated and len(self._played) < (member.limit or 0):
            warnings.warn(
                f"{member.spec.id} cuts its episodes short of max_steps, by a limit of its own: "
                "raise that with a keyword in its table",
                stacklevel=2,
            )
        return outcome

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "members" not in state:  # release 0.1.0 held only their specs
            self.members = [Member.of(spec) for spec in state.get("specs") or [state["spec"]]]


def listed(name: str, value: Any) -> list[Any]:
    """A list that is not empty. Names may also be one string, with commas between them."""
    if isinstance(value, str):
        value = [part.strip() for part in value.split(",") if part.strip()]
    if not isinstance(value, list | tuple) or not value:
        raise ConfigError(f"{name} must be a list that is not empty, not {reprlib.repr(value)}")
    return list(value)


__getattr__ = moved.forwarding(__name__)
