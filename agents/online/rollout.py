"""The steps that each lane has played since its last update, and the lessons drawn from them."""

import copy
from typing import Any, NamedTuple

import numpy as np

from clenvs.agents.neural.advantages import generalised_advantages
from clenvs.agents.online.base import BaseModel
from clenvs.core.batches import Array
from clenvs.core.kernels.arrays import (
    Numbers,
    arange,
    at_most,
    cast,
    library,
    maybe_any,
    put,
    zeros,
)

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
    """Every attribute has one row a lane, and ``steps`` grows as it is needed.

    A twin on a device can't grow. Its last step is a spare, for lanes that add none.
    """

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

    def add(self, lanes: Numbers, ended: Numbers, chosen: Numbers = True, **fields: Any) -> None:
        """Note one step of each ``chosen`` lane."""
        places = self.length[lanes]
        self.make_room(at_most(places, 0) + 1)
        for name, values in {**fields, "value": self.value[lanes]}.items():
            put(self.steps[name], (lanes, places), values)
        self.length[lanes] = places + chosen
        self.ended[lanes] = ended if chosen is True else ended.where(chosen, self.ended[lanes])

    def make_room(self, depth: int) -> None:
        """Let each lane hold this many steps."""
        if depth > self.steps.shape[1]:
            self.resize(2 * depth)

    def resize(self, depth: int) -> None:
        """Let it hold exactly so many."""
        steps = np.zeros((len(self.steps), depth), self.steps.dtype)
        steps[:, : self.steps.shape[1]] = self.steps[:, :depth]
        self.steps = steps

    def due(self, lanes: Array, horizon: int) -> Array:
        """Those of ``lanes`` that have an update to make."""
        return lanes[self.ended[lanes] | (self.length[lanes] > horizon)]

    def take(self, lanes: Numbers, rates: Rates) -> dict[str, Numbers]:
        """Turn the lanes' steps into lessons: lanes by rows by columns, with ``present`` for 0 in
        the rows that only pad. The last column of ``goals`` and ``weights`` is the value's.
        """
        ended, length = self.ended[lanes], self.length[lanes]
        depth, carried = at_most(length, self.steps.shape[1] - 1), cast(~ended, np.int64)
        steps = self.steps[lanes, :depth]
        # In an instance that goes on, the last step only lends its value, and is kept for later.
        count = length - carried
        present = arange(lanes, depth) < count[:, None]
        taught = steps["taught"] & present[..., None]
        shape = *present.shape, taught.shape[2] + 1
        goals, weights = zeros(lanes, shape, np.float32), zeros(lanes, shape, np.float32)
        goals[..., :-1], weights[..., :-1] = steps["goals"], cast(taught, np.float32) * rates.target
        judged = present & self.exploring[lanes, None]
        if maybe_any(judged):
            advantages, goals[..., -1] = self._judge(lanes, steps, length, count, judged, rates)
            weights[..., :-1] += ~taught * (rates.reward * advantages)[..., None]
            # The steps of an instance are alike, so together they could overshoot.
            many = cast(count, float)
            rate = library(many).minimum(rates.value / many**0.5, 1 / many)
            weights[..., -1] = judged * rate[:, None]

        self.exploring[lanes] = (present & ~taught.any(2)).any(1)
        if maybe_any(carried):
            self.steps[lanes, 0] = self.steps[lanes, (length - 1) * carried]
        self.length[lanes], self.ended[lanes] = carried, zeros(lanes, len(lanes), bool)
        self.updates[lanes] += 1
        self.seen[lanes] += count
        rows = {"inputs": steps["inputs"], "legal": steps["legal"], "taught": taught}
        return {**rows, "goals": goals, "weights": weights, "present": present[..., None]}

    def _judge(
        self, lanes: Any, steps: Any, length: Any, count: Any, judged: Any, rates: Rates
    ) -> tuple[Numbers, Numbers]:
        """Generalised advantage estimates and returns, each over its running size."""
        xp, is_held = library(lanes), arange(lanes, steps.shape[1]) < length[:, None]
        values = steps["value"] * xp.sqrt(self.return_power[lanes, None]) * is_held
        later = xp.zeros_like(values)
        later[:, :-1] = values[:, 1:]
        terms, counted = (steps["reward"], values, later, rates.trace), cast(judged, float)
        rewards, now, later, traces = ((each * counted).T for each in terms)
        advantages = generalised_advantages(rewards, now, later, rates.discount, traces).T
        returns = (advantages + values) * judged

        self.rewarded[lanes] += judged.sum(1)
        span = self.rewarded[lanes].clip(count.clip(min=1), _SCALE_SPAN + count)
        share = 1 / cast(span, float)
        for amounts, power in (advantages, self.advantage_power), (returns, self.return_power):
            power[lanes] += share * (xp.square(amounts).sum(1) - judged.sum(1) * power[lanes])
            amounts /= xp.sqrt(power[lanes, None]) + 1e-12
        return advantages, returns
