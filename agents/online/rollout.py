"""The steps that each lane has played since its last update, and the lessons drawn from them."""

import copy
from typing import NamedTuple

import numpy as np

from clenvs.agents.neural.advantages import generalised_advantages
from clenvs.agents.online.base import BaseModel
from clenvs.core.batches import Array

#: The steps over which the sizes of returns and advantages are averaged.
_SCALE_SPAN = 1000


class Rates(NamedTuple):
    """How steps are weighed."""

    target: float
    reward: float
    value: float
    discount: float
    trace: float
    horizon: int


class Rollout:
    """Kept on the host. Every attribute has one row a lane, and ``steps`` grows as it is needed."""

    def __init__(self, size: int, inputs: int, outputs: int, base: BaseModel | None) -> None:
        step = [
            ("inputs", np.float32, (inputs,)),
            ("goals", np.float32, (outputs,)),  # the target where there is one, else the action
            ("taught", bool, (outputs,)),
            ("legal", bool, (outputs,)),
            ("value", np.float32),  # in units of `return_size`
            ("reward", np.float64),
        ]
        self.steps = np.zeros((size, 1), np.dtype(step, align=True))
        self.length = np.zeros(size, np.int64)
        #: Whether the steps end an instance, and whether the lane draws its actions.
        self.ended, self.exploring = np.zeros((2, size), bool)
        #: What the network made of the lane's latest observation.
        self.legal, self.value = np.ones((size, outputs), bool), np.zeros(size, np.float32)
        #: Updates made, the steps in them, and those of them that were learned from by reward.
        self.updates, self.seen, self.rewarded = np.zeros((3, size), np.int64)
        #: Mean squares.
        self.return_power, self.advantage_power = np.zeros((2, size))
        if base:
            self.exploring[:], self.rewarded[:] = base.exploring, _SCALE_SPAN
            self.return_power[:], self.advantage_power[:] = base.powers

    def copy(self) -> "Rollout":
        """A copy that shares nothing."""
        twin = copy.copy(self)
        vars(twin).update({name: rows.copy() for name, rows in vars(self).items()})
        return twin

    def restore(self, saved: "Rollout", lanes: Array) -> None:
        """Give some lanes the rows that they have in ``saved``."""
        depth = saved.steps.shape[1]
        self.make_room(depth)
        for name, rows in vars(self).items():
            rows[(lanes, slice(depth)) if name == "steps" else lanes] = vars(saved)[name][lanes]

    def add(self, lanes: Array, ended: Array, **fields: Array) -> None:
        """Note one step of each lane."""
        places = self.length[lanes]
        self.make_room(places.max() + 1)
        for name, values in {**fields, "value": self.value[lanes]}.items():
            self.steps[name][lanes, places] = values
        self.length[lanes], self.ended[lanes] = places + 1, ended

    def make_room(self, depth: int) -> None:
        """Let each lane hold this many steps."""
        if depth > self.steps.shape[1]:
            steps = np.zeros((len(self.steps), 2 * depth), self.steps.dtype)
            steps[:, : self.steps.shape[1]] = self.steps
            self.steps = steps

    def due(self, lanes: Array, horizon: int) -> Array:
        """Those of ``lanes`` that have an update to make."""
        return lanes[self.ended[lanes] | (self.length[lanes] > horizon)]

    def take(self, lanes: Array, rates: Rates) -> dict[str, Array]:
        """Turn the lanes' steps into lessons: lanes by rows by columns, with ``present`` for 0 in
        the rows that only pad. The last column of ``goals`` and ``weights`` is the value's.
        """
        ended, length = self.ended[lanes], self.length[lanes]
        steps = self.steps[lanes, : length.max()]
        # In an instance that goes on, the last step only lends its value, and is kept for later.
        count = length - ~ended
        present = np.arange(steps.shape[1]) < count[:, None]
        taught = steps["taught"] & present[..., None]
        shape = *present.shape, taught.shape[2] + 1
        goals, weights = np.zeros(shape, np.float32), np.zeros(shape, np.float32)
        goals[..., :-1], weights[..., :-1] = steps["goals"], taught * np.float32(rates.target)
        judged = present & self.exploring[lanes, None]
        if judged.any():
            advantages, goals[..., -1] = self._judge(lanes, steps, length, count, judged, rates)
            weights[..., :-1] += ~taught * (rates.reward * advantages)[..., None]
            # The steps of an instance are alike, so together they could overshoot.
            weights[..., -1] = judged * np.minimum(rates.value / count**0.5, 1 / count)[:, None]

        self.exploring[lanes] = (present & ~taught.any(2)).any(1)
        going = lanes[~ended]
        self.steps[going, 0] = self.steps[going, length[~ended] - 1]
        self.length[lanes], self.ended[lanes] = ~ended, False
        self.updates[lanes] += 1
        self.seen[lanes] += count
        rows = {"inputs": steps["inputs"], "legal": steps["legal"], "taught": taught}
        return {**rows, "goals": goals, "weights": weights, "present": present[..., None]}

    def _judge(
        self, lanes: Array, steps: Array, length: Array, count: Array, judged: Array, rates: Rates
    ) -> tuple[Array, Array]:
        """Generalised advantage estimates and returns, each over its running size."""
        order = np.arange(steps.shape[1])
        values = (
            steps["value"] * np.sqrt(self.return_power[lanes, None]) * (order < length[:, None])
        )
        later = np.pad(values[:, 1:], ((0, 0), (0, 1)))
        terms = steps["reward"], values, later, rates.trace
        rewards, now, later, traces = ((each * judged).T for each in terms)
        advantages = generalised_advantages(rewards, now, later, rates.discount, traces).T
        returns = (advantages + values) * judged

        self.rewarded[lanes] += judged.sum(1)
        share = 1 / np.clip(self.rewarded[lanes], np.maximum(count, 1), _SCALE_SPAN + count)
        for amounts, power in (advantages, self.advantage_power), (returns, self.return_power):
            power[lanes] += share * (np.square(amounts).sum(1) - judged.sum(1) * power[lanes])
            amounts /= np.sqrt(power[lanes, None]) + 1e-12
        return advantages, returns
