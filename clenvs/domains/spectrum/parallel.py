"""``CL/Spectrum-v0`` for PettingZoo: several receivers, each on its own part of the band."""

import functools
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded
from gymnasium.vector.utils import concatenate
from pettingzoo import ParallelEnv

from clenvs.core.batches import FEEDBACK_KEYS, Array, Info
from clenvs.core.config import checks
from clenvs.core.config.errors import ActionError, unknown
from clenvs.core.env import actions as action_rules
from clenvs.core.env.clock import Clock
from clenvs.core.env.schedule import Schedule
from clenvs.core.env.single import Env
from clenvs.domains.spectrum.domain import Spectrum
from clenvs.domains.spectrum.world import BINS


class Marks(spaces.MultiBinary):
    """Can be batched from floats: stable-baselines3 gives those, and SuperSuit batches them."""


@concatenate.register(Marks)
def _concatenate(space: Marks, items: Iterable[Any], out: Array) -> Array:
    out[:] = action_rules.validator(space)(list(items), len(out))
    return out


class ParallelSpectrum(ParallelEnv):
    """Each receiver hears and marks its own bins, and all earn the whole band's overlap.

    The worlds, instances and keywords are those of the Gymnasium environment.
    """

    def __init__(self, receivers: int = 4, render_mode: str | None = None, **keywords: Any) -> None:
        parts = np.array_split(np.arange(BINS), checks.whole("receivers", receivers, 1, BINS))
        self._band = Env(Spectrum, render_mode, **keywords)
        self.metadata = {**self._band.metadata, "name": "CL/Spectrum-v0"}
        self.render_mode = self._band.render_mode
        #: The bins of each receiver.
        self.bins = {f"receiver_{number}": part for number, part in enumerate(parts)}
        self.possible_agents = list(self.bins)
        self.agents: list[str] = []
        self.state_space = self._band.observation_space
        self.action_spaces = {name: Marks(len(own)) for name, own in self.bins.items()}
        self.observation_spaces = {
            name: spaces.Box(-1.0, 1.0, (2 * len(own),)) for name, own in self.bins.items()
        }

    @property
    def clock(self) -> Clock:
        """Where the lifetime stands."""
        return self._band.lanes.clock

    @property
    def schedule(self) -> Schedule:
        """The schedule, stretched. Its length is a lifetime's instances."""
        return self._band.schedule

    def observation_space(self, agent: str) -> spaces.Box:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.MultiBinary:
        return self.action_spaces[agent]

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Array], dict[str, Info]]:
        observation, info = self._band.reset(seed=seed, options=options)
        self.agents = list(self.possible_agents)
        return self._heard(observation), self._told(info)

    def step(self, actions: Mapping[str, Any]) -> tuple[dict[str, Any], ...]:
        if not self.agents:
            raise ResetNeeded("no instance is being played: call reset()")
        observation, *shared, info = self._band.step(self._marks(actions))
        self.agents = []
        reward, terminated, truncated = (dict.fromkeys(self.bins, each) for each in shared)
        return self._heard(observation), reward, terminated, truncated, self._told(info)

    def state(self) -> Array:
        """The whole band's observation, for centralised training."""
        lanes = self._band.lanes
        self.clock.require_started()
        whole: Array = lanes.domain.observe(lanes.all)[0]
        return whole

    def truth(self) -> dict[str, Any]:
        """Everything hidden, for oracles and analysis."""
        return self._band.truth()

    def render(self) -> Any:
        return self._band.render()

    def close(self) -> None:
        self._band.close()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_validators"}

    @functools.cached_property
    def _validators(self) -> dict[str, action_rules.Validator]:
        return {name: action_rules.validator(space) for name, space in self.action_spaces.items()}

    def _marks(self, actions: Mapping[str, Any]) -> Array:
        if not isinstance(actions, Mapping):
            raise ActionError("the actions must be a dict, with the marks of each receiver")
        for name in actions:
            if name not in self.bins:
                raise unknown("receiver", name, self.bins)
        marks = []
        for name, validate in self._validators.items():
            if name not in actions:
                raise ActionError(f"{name} has no action")
            try:
                marks.append(validate([actions[name]], 1)[0])
            except ActionError as error:
                raise ActionError(f"{name}: {error}") from None
        return np.concatenate(marks)

    def _heard(self, observation: Array) -> dict[str, Array]:
        rows = observation.reshape(2, BINS)  # the power, and the spot checks
        return {name: rows[:, own].ravel() for name, own in self.bins.items()}

    def _told(self, info: Info) -> dict[str, Info]:
        # PettingZoo's own tests compare infos with ==, so feedback is given as lists.
        return {
            name: {
                key: value[own].tolist() if key in FEEDBACK_KEYS else value
                for key, value in info.items()
            }
            for name, own in self.bins.items()
        }
