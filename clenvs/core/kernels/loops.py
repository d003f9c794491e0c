"""The loops over lanes, around a compiled domain's rules for one lane.

The rules are a few ``inlined`` functions. Each takes the lane's ``state`` record first and the
domain's ``tables`` last. So that any device can run them, they allocate nothing, and read no array
from a global: scratch space is a field of the state, and a look-up is a field of the tables.

=====================================  ===========================================================
``begin(state, cursor, tables)``       starts the instance that the cursor names
``step(state, action, tables)``        returns the reward, and whether the instance is over. A
                                       ``Discrete`` action is a number, and may be masked out; any
                                       other is an array, to read only
``observe(state, out, tables)``        fills in the observation
``mask(state, out, tables)``           optional: 1 for each legal ``Discrete`` action
``target(state, out, known, tables)``  optional: the right action and where it is known, or zeros
=====================================  ===========================================================
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from clenvs.core.batches import Array
from clenvs.core.config.loading import is_ours
from clenvs.core.kernels.cursor import count_step, move_on
from clenvs.core.kernels.jit import Record, inlined, jitable, kernel_around
from clenvs.core.kernels.machine import prefetch

Kernel = Callable[..., None]

#: A lane's order in a turn: to stay as it is, to play its action, to begin the instance that its
#: cursor names, or to begin the next one.
STAY, PLAY, BEGIN, NEXT = range(4)

_AHEAD = 2  # rows whose records are on their way into the cache


class Rules(NamedTuple):
    """A domain's functions of one lane."""

    begin: Callable[[Record, Record, Record], None]
    step: Callable[[Record, Any, Record], tuple[float, bool]]
    observe: Callable[[Record, Array, Record], None]
    mask: Callable[[Record, Array, Record], None] | None = None
    target: Callable[[Record, Array, Array, Record], None] | None = None


class Loops(NamedTuple):
    """A kernel for each of the rules, and one that takes a whole step in one pass.

    Each takes the states and the packed tables, then what else is for all lanes, then ``lanes`` and
    the arrays that have a row for each of them.
    """

    begin: Kernel
    step: Kernel
    observe: Kernel
    mask: Kernel
    target: Kernel
    step_or_begin: Kernel


def pack(**tables: Array) -> Array:
    """An array of one record, whose fields are these tables. It goes to a kernel as one pointer."""
    fields = [(name, table.dtype, table.shape) for name, table in tables.items()]
    return np.array([tuple(tables.values())], np.dtype(fields, align=True))


def cpu_loops(rules: Rules) -> Loops:
    """The loops for one core. Each is compiled when it is first called."""
    begin, step, observe = rules.begin, rules.step, rules.observe
    mask: Any = rules.mask
    target: Any = rules.target
    given = [rule for rule in rules if rule]
    kernel = kernel_around(*given, allocates=not all(map(is_ours, given)))  # a user's rules might

    @kernel
    def begin_all(states: Array, packed: Array, cursors: Array, lanes: Array) -> None:
        for lane in lanes:
            begin(states[lane], cursors[lane], packed[0])

    @kernel
    def step_all(
        states: Array, packed: Array, lanes: Array, actions: Array, rewards: Array, over: Array
    ) -> None:
        for row in range(len(lanes)):
            rewards[row], over[row] = step(states[lanes[row]], actions[row], packed[0])

    @kernel
    def observe_all(states: Array, packed: Array, lanes: Array, observations: Array) -> None:
        for row in range(len(lanes)):
            observe(states[lanes[row]], observations[row], packed[0])

    @kernel
    def mask_all(states: Array, packed: Array, lanes: Array, masks: Array) -> None:
        for row in range(len(lanes)):
            mask(states[lanes[row]], masks[row], packed[0])

    @kernel
    def target_all(
        states: Array, packed: Array, lanes: Array, targets: Array, known: Array
    ) -> None:
        for row in range(len(lanes)):
            target(states[lanes[row]], targets[row], known[row], packed[0])

    # Where a step takes a hundred nanoseconds, each further pass, each call from Python and each
    # mispredicted branch counts. `order` is scratch space.
    @kernel
    def step_or_begin(
        states: Array,
        packed: Array,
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
        masks: Array | None,
        targets: Array | None,
        known: Array | None,
        order: Array,
    ) -> None:
        tables, done = packed[0], _done_first(cursors, lanes, order)
        for place in range(done):
            move_on(cursors[np.uint64(lanes[order[place]])], phases, world, train)
        for place in range(len(order)):
            row = order[place]
            coming = np.uint64(lanes[order[np.uint64(min(place + _AHEAD, len(order) - 1))]])
            prefetch(states[coming])
            prefetch(cursors[coming])
            state, cursor = states[np.uint64(lanes[row])], cursors[np.uint64(lanes[row])]
            reward, over, cut = 0.0, False, False
            if place < done:
                begin(state, cursor, tables)
            else:
                reward, over = step(state, actions[row], tables)
                cut = count_step(cursor, limit, reward, over)
            rewards[row], terminated[row], truncated[row] = reward, over, cut
            observe(state, observations[row], tables)
            if masks is not None:  # decided when it is compiled
                mask(state, masks[row], tables)
            if targets is not None and known is not None:
                target(state, targets[row], known[row], tables)

    return Loops(begin_all, step_all, observe_all, mask_all, target_all, step_or_begin)


@inlined
def _done_first(cursors: Array, lanes: Array, order: Array) -> int:
    """Order the rows so that the processor can predict which begin. Returns how many do."""
    first, last = 0, len(lanes) - 1
    for row in range(len(lanes)):
        done = cursors[np.uint64(lanes[row])].done
        order[np.uint64(first)] = order[np.uint64(last)] = row
        first, last = first + done, last - (not done)
    return first


def turn_of(rules: Rules) -> Kernel:
    """The rule for ``for_rows`` by which each lane follows its order, and shows where it stands.

    ``actions`` has a lane's for each step of its instance. An array that the rules have no use for
    still needs a row for each lane.
    """
    begin, step, observe = rules.begin, rules.step, rules.observe
    mask, target = rules.mask or _no_mask, rules.target or _no_target

    def turn(
        lane: int,
        states: Array,
        packed: Array,
        cursors: Array,
        phases: Array,
        world: int,
        train: int,
        limit: int,
        orders: Array,
        actions: Array,
        observations: Array,
        rewards: Array,
        terminated: Array,
        truncated: Array,
        masks: Array,
        targets: Array,
        known: Array,
    ) -> None:
        state, cursor, tables = states[lane], cursors[lane], packed[0]
        reward, over, cut = 0.0, False, False
        if orders[lane] == PLAY:
            reward, over = step(state, actions[lane, cursor.steps], tables)
            cut = count_step(cursor, limit, reward, over)
        elif orders[lane] != STAY:
            if orders[lane] == NEXT:
                move_on(cursor, phases, world, train)
            begin(state, cursor, tables)
        rewards[lane], terminated[lane], truncated[lane] = reward, over, cut
        observe(state, observations[lane], tables)
        mask(state, masks[lane], tables)
        target(state, targets[lane], known[lane], tables)

    # It is cached as its rules are: under their name, and only if all are ours.
    turn.__module__ = min(begin, step, observe, mask, target, key=is_ours).__module__
    return jitable(turn)


@inlined
def _no_mask(state: Record, out: Array, tables: Record) -> None:
    for action in range(len(out)):
        out[action] = 1


@inlined
def _no_target(state: Record, out: Array, known: Array, tables: Record) -> None:
    pass
