"""Poker's reference agents. They share a planner, and differ in their model of the opponent."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import Space

from clenvs.agents.scripted.poker import belief, library, planner
from clenvs.agents.scripted.poker.vectors import aligned_zeros
from clenvs.core.agent.base import BatchAgent, Step
from clenvs.core.batches import Array, Batch, Info
from clenvs.core.config import checks
from clenvs.core.config.errors import ConfigError, IncompatibleError
from clenvs.domains.poker import observation, world
from clenvs.domains.poker.tables import TABLES


class _Planning(BatchAgent):
    def __init__(
        self, observation_space: Space[Any], action_space: Space[Any], seeds: Sequence[int] | Array
    ) -> None:
        super().__init__(observation_space, action_space, seeds)
        if observation_space.shape != (observation.SIZE,):
            raise IncompatibleError(
                f"poker's agents need its own observation, not {observation_space}"
            )

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "plans" in state:  # an earlier release's have fewer fields
            self.plans = aligned_zeros(len(state["plans"]), planner.PLAN)
            for name in ("policy", "endings"):
                self.plans[name] = state["plans"][name]


class Heuristic(_Planning):
    """The best response to an opponent drawn from the prior."""

    def act(self, observations: Batch, info: Info, lanes: Array) -> Array:
        chosen = np.zeros(len(lanes), np.int64)
        return planner.decide(library.library().prior, chosen, _rows(observations))


class Oracle(_Planning):
    """The best response to the true opponent, whose cards it doesn't see."""

    privileged = True
    not_memory = ("plans", "traits")

    def __init__(
        self, observation_space: Space[Any], action_space: Space[Any], seeds: Sequence[int] | Array
    ) -> None:
        super().__init__(observation_space, action_space, seeds)
        self.plans = aligned_zeros(self.size, planner.PLAN)
        self.traits = np.full((self.size, len(world.TRAITS)), np.nan)

    def tell(self, parameters: dict[str, Batch]) -> None:
        traits = np.column_stack([parameters[name] for name in world.TRAITS])
        changed = np.flatnonzero((traits != self.traits).any(axis=1))
        for lane in changed:
            self.plans["policy"][lane] = np.tile(library.policy_of(traits[lane]), planner.GROUPS)
        planner.solve_each(self.plans, changed)
        self.traits = traits

    def act(self, observations: Batch, info: Info, lanes: Array) -> Array:
        if np.isnan(self.traits[0, 0]):
            raise ConfigError("the oracle must be told the opponent's traits before it acts")
        return planner.decide(self.plans, np.asarray(lanes, np.int64), _rows(observations))


class Adaptive(_Planning):
    """The best response to a posterior over opponents, who change with chance ``hazard`` a hand."""

    not_memory = ("plans", "panels")  # they follow from the beliefs

    def __init__(
        self,
        observation_space: Space[Any],
        action_space: Space[Any],
        seeds: Sequence[int] | Array,
        hazard: float = 0.01,
    ) -> None:
        super().__init__(observation_space, action_space, seeds)
        self.hazard = checks.number("hazard", hazard, 0, 1)
        self.beliefs = np.zeros(self.size, belief.BELIEF)
        self.beliefs["weights"] = 1 / library.SIZE
        self.plans = aligned_zeros(self.size + 1, planner.PLAN)
        self.plans[-1] = library.library().prior[0]
        self.panels = np.zeros((self.size, belief.PANEL), np.int16)

    def act(self, observations: Batch, info: Info, lanes: Array) -> Array:
        policies = library.library().policies.reshape(library.SIZE, -1)
        lanes = np.asarray(lanes, np.int64)
        chosen = belief.choose_plans(self.beliefs, lanes, policies, self.plans, self.panels)
        return planner.decide(self.plans, chosen, _rows(observations))

    def learn(self, step: Step, lanes: Array) -> None:
        done = np.asarray(step.done)
        if done.any():
            hands = np.empty((done.sum(), library.SIZE), np.float32)
            finished = _rows(step.next_observation[done])
            belief.likelihoods(library.library().chances, finished, hands, TABLES)
            self._weigh(np.asarray(lanes, np.int64)[done], hands)

    def _weigh(self, lanes: Array, hands: Array) -> None:
        belief.update(self.beliefs, lanes, hands, library.library().traits, self.hazard)


class Stubborn(Adaptive):
    """Takes every hand of its life for the play of one opponent."""

    def __init__(
        self, observation_space: Space[Any], action_space: Space[Any], seeds: Sequence[int] | Array
    ) -> None:
        super().__init__(observation_space, action_space, seeds, hazard=0)


class Forgetful(Adaptive):
    """Judges the opponent by the last ``span`` hands alone."""

    def __init__(
        self,
        observation_space: Space[Any],
        action_space: Space[Any],
        seeds: Sequence[int] | Array,
        span: int = 5,
    ) -> None:
        super().__init__(observation_space, action_space, seeds, hazard=0)
        shape = (self.size, checks.whole("span", span, 1, 20), library.SIZE)
        self.recent = np.ones(shape, np.float32)

    def _weigh(self, lanes: Array, hands: Array) -> None:
        oldest = self.beliefs["hands"][lanes] % self.recent.shape[1]
        self.recent[lanes, oldest] = hands / hands.max(axis=1, keepdims=True)
        self.beliefs["weights"][lanes] = 1 / library.SIZE
        super()._weigh(lanes, self.recent[lanes].prod(axis=1) + np.float32(1e-20))


def _rows(observations: Batch) -> Array:
    return np.ascontiguousarray(observations, np.float32)
