"""Domains whose rules are four compiled functions of one lane. The loops over lanes are here.

Where a step takes a hundred nanoseconds, each further pass over the lanes and each call from Python
counts. So one of the loops makes a whole turn of the environment: step or autoreset, and observe.
"""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from clenvs.core import clock
from clenvs.core.batches import Array, Transition
from clenvs.core.domain import BatchDomain
from clenvs.core.jit import Record, kernel_around
from clenvs.core.threads import LIGHT


class Loops(NamedTuple):
    """The kernels that ``loops`` makes of a domain's rules."""

    begin: Callable[..., None]
    step: Callable[..., None]
    observe: Callable[..., None]
    mask: Callable[..., None]
    turn: Callable[..., None]


class CompiledDomain(BatchDomain):
    """A domain with ``Discrete`` actions from 0 and flat observations, and a record a lane."""

    state: ClassVar[np.dtype[Any]]
    loops: ClassVar[Loops]
    #: Whether ``turn`` may stand in for the other methods: not where a subclass adds to them.
    takes_turns = True

    def __init__(self, size: int, observation_space: Any, action_space: Any) -> None:
        super().__init__(size)
        self.observation_space, self.action_space = observation_space, action_space
        self.states = np.zeros(size, self.state)
        self._width, self._choices = observation_space.shape[0], int(action_space.n)

    def begin(self, lanes: Array, cursors: Array) -> None:
        self._run(self.loops.begin, (self.states, cursors), (lanes,))

    def step(self, lanes: Array, actions: Array) -> tuple[Array, Array]:
        out = np.empty(len(lanes)), np.empty(len(lanes), np.bool_)
        self._run(self.loops.step, (self.states,), (lanes, actions, *out))
        return out

    def observe(self, lanes: Array) -> Array:
        observations = np.empty((len(lanes), self._width), np.float32)
        self._run(self.loops.observe, (self.states,), (lanes, observations))
        return observations

    def action_mask(self, lanes: Array) -> Array:
        masks = np.empty((len(lanes), self._choices), np.int8)
        self.loops.mask(self.states, lanes, masks)
        return masks

    def make_legal(self, lanes: Array, actions: Array) -> bool:
        return True  # the rules' own `step` sees to it

    def turn(self, timing: clock.Clock, lanes: Array, actions: Array) -> Transition:
        """In each lane, play its action, or begin the next instance if the last one is done."""
        count = len(lanes)
        seen, rewards = np.empty((count, self._width), np.float32), np.empty(count)
        terminated, truncated = np.empty(count, np.bool_), np.empty(count, np.bool_)
        masks, instances = np.empty((count, self._choices), np.int8), np.empty(count, np.int64)
        self._run(
            self.loops.turn,
            (self.states, timing.cursors, *timing.timetable, self.max_steps),
            (lanes, actions, seen, rewards, terminated, truncated, masks, instances),
        )
        return seen, rewards, terminated, truncated, {"instance": instances, "action_mask": masks}

    def _run(
        self, loop: Callable[..., None], whole: Sequence[Any], by_row: Sequence[Array]
    ) -> None:
        if self.threads.count == 1:
            loop(*whole, *by_row)
            return
        self.threads.spread(
            lambda rows: loop(*whole, *[each[rows] for each in by_row]), len(by_row[0]), LIGHT
        )


def loops(
    begin: Callable[[Record, Record], None],
    step: Callable[[Record, int], tuple[float, bool]],
    observe: Callable[[Record, Array], None],
    mask: Callable[[Record, Array], None],
) -> Loops:
    """The loops around a domain's rules, each ``inlined``, with the state as its first argument.

    ``begin`` also takes the cursor. ``step`` takes an action, which may be masked out, and returns
    the reward and whether the instance is over. ``observe`` and ``mask`` take a row to fill in.
    """
    kernel = kernel_around(step)

    @kernel
    def begin_all(states: Array, cursors: Array, lanes: Array) -> None:
        for lane in lanes:
            begin(states[lane], cursors[lane])

    @kernel
    def step_all(states: Array, lanes: Array, actions: Array, rewards: Array, over: Array) -> None:
        for row in range(len(lanes)):
            rewards[row], over[row] = step(states[lanes[row]], actions[row])

    @kernel
    def observe_all(states: Array, lanes: Array, observations: Array) -> None:
        for row in range(len(lanes)):
            observe(states[lanes[row]], observations[row])

    @kernel
    def mask_all(states: Array, lanes: Array, masks: Array) -> None:
        for row in range(len(lanes)):
            mask(states[lanes[row]], masks[row])

    @kernel
    def turn(
        states: Array,
        cursors: Array,
        phases: Array,
        world: int,
        train: int,
        limit: int,
        lanes: Array,
        actions: Array,
        observations: Array,
        rewards: Array,
        terminated: Array,
        truncated: Array,
        masks: Array,
        instances: Array,
    ) -> None:
        for row in range(len(lanes)):
            state, cursor = states[np.uint64(lanes[row])], cursors[np.uint64(lanes[row])]
            reward, over, cut = 0.0, False, False
            if cursor.done:
                clock.move_on(cursor, phases, world, train)
                begin(state, cursor)
            else:
                reward, over = step(state, actions[row])
                cut = clock.count_step(cursor, limit, reward, over)
            rewards[row], terminated[row], truncated[row] = reward, over, cut
            instances[row] = cursor.instance
            observe(state, observations[row])
            mask(state, masks[row])

    return Loops(begin_all, step_all, observe_all, mask_all, turn)
