"""Forage's reference agents. They share a planner, and differ in what they know and keep."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import Space

from clenvs.agents.scripted.forage import belief, mind, planner
from clenvs.core.agent.base import BatchAgent, Step
from clenvs.core.batches import Array, Batch, Info
from clenvs.core.config import checks
from clenvs.core.config.errors import ConfigError, IncompatibleError
from clenvs.domains.forage import observation
from clenvs.domains.forage.rules import AT_HOME, ELSEWHERE
from clenvs.domains.forage.world import KINDS, NOTHING, SIGHT, TERRAINS, WALL

#: The sets of looks that ``adaptive`` keeps. A new one replaces the one that was met longest ago.
FLORAS = 8


class _Foraging(BatchAgent):
    def __init__(
        self,
        observation_space: Space[Any],
        action_space: Space[Any],
        seeds: Sequence[int] | Array,
        floras: int = 1,
        **habits: float,
    ) -> None:
        super().__init__(observation_space, action_space, seeds)
        if observation_space not in [*map(observation.observation_space, (False, True))]:
            raise IncompatibleError(
                f"forage's agents need its own observation, not {observation_space}"
            )
        self.habits = np.zeros(1, mind.HABITS)
        for name, value in {"span": np.inf, **habits}.items():
            self.habits[name] = value
        self.minds = np.zeros(self.size, mind.MIND)
        self.floras = np.zeros((self.size, floras), belief.FLORA)
        self.charts = np.zeros(self.size, planner.CHART)

    def act(self, observations: Batch, info: Info, lanes: Array) -> Array:
        seen = _rows(observations)
        lanes = self._checked(lanes, seen)
        mind.perceive(self.minds, self.floras, self.charts, self.habits, lanes, seen)
        return planner.decide(self.charts, lanes)

    def learn(self, step: Step, lanes: Array) -> None:
        before, after = _rows(step.observation), _rows(step.next_observation)
        rows = before, np.asarray(step.reward, np.float64), after
        mind.taste(self.minds, self.floras, self.charts, self._checked(lanes, *rows), *rows)

    def _checked(self, lanes: Array, *arrays: Array) -> Array:
        """Kernels don't check bounds."""
        if any(len(rows) != len(lanes) for rows in arrays):
            raise ValueError(f"expected a row for each of {len(lanes)} lanes")
        return np.arange(self.size)[lanes]


class Heuristic(_Foraging):
    """Finds out what it can within an instance, and begins each one knowing nothing."""

    def __init__(
        self, observation_space: Space[Any], action_space: Space[Any], seeds: Sequence[int] | Array
    ) -> None:
        super().__init__(observation_space, action_space, seeds, span=0)


class Adaptive(_Foraging):
    """Keeps the map, and a posterior over the roles, which change with chance ``hazard``."""

    def __init__(
        self,
        observation_space: Space[Any],
        action_space: Space[Any],
        seeds: Sequence[int] | Array,
        hazard: float = 0.02,
    ) -> None:
        habits = {"hazard": checks.number("hazard", hazard, 0, 1), "expects_new_looks": True}
        super().__init__(observation_space, action_space, seeds, FLORAS, **habits)


class Stubborn(_Foraging):
    """Believes that roles never change, and takes a new kind for the old one most like it."""

    def __init__(
        self, observation_space: Space[Any], action_space: Space[Any], seeds: Sequence[int] | Array
    ) -> None:
        super().__init__(observation_space, action_space, seeds)


class Forgetful(_Foraging):
    """Its evidence fades, with a mean life of ``span`` instances."""

    def __init__(
        self,
        observation_space: Space[Any],
        action_space: Space[Any],
        seeds: Sequence[int] | Array,
        span: int = 2,
    ) -> None:
        habits = {"span": checks.whole("span", span, 1), "expects_new_looks": True}
        super().__init__(observation_space, action_space, seeds, 1, **habits)


class Oracle(_Foraging):
    """Told the map and the kinds. It sees items only in its window, as any agent does."""

    privileged = True

    def __init__(
        self, observation_space: Space[Any], action_space: Space[Any], seeds: Sequence[int] | Array
    ) -> None:
        super().__init__(observation_space, action_space, seeds, is_told=True)

    def tell(self, parameters: dict[str, Batch]) -> None:
        margins = (0, 0), (SIGHT, SIGHT), (SIGHT, SIGHT)
        ground = np.pad(parameters["map"], margins, constant_values=WALL)
        self.minds["ground"] = ground.reshape(self.size, -1)
        self.floras["looks"][:, 0] = np.dot(parameters["looks"], [1 << 16, 1 << 8, 1])
        self.floras["known"] = KINDS
        needs, worth, habitat = (parameters[n][:, None] for n in ("needs", "worth", "habitat"))
        is_ripe = (needs == NOTHING) | (needs == np.arange(KINDS + 1)[:, None])
        self.charts["means"] = worth * is_ripe
        is_home = habitat == np.arange(TERRAINS)[:, None]
        self.charts["growth"] = np.where(is_home, AT_HOME, ELSEWHERE)

    def act(self, observations: Batch, info: Info, lanes: Array) -> Array:
        if not self.floras["known"][0, 0]:
            raise ConfigError("the oracle must be told the map and the kinds before it acts")
        return super().act(observations, info, lanes)

    def learn(self, step: Step, lanes: Array) -> None:
        """It has nothing to find out."""


def _rows(observations: Batch) -> Array:
    given = np.asarray(observations)
    rows = observation.numbers_in(given) if given.ndim == 4 else given
    return np.ascontiguousarray(rows, np.float32).reshape(len(rows), observation.LENGTH)
