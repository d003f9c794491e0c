"""One outing: where the items lie, how the agent moves, and what an item pays."""

import numpy as np

from clenvs.core.kernels import draw
from clenvs.core.kernels.jit import Record, inlined
from clenvs.domains.forage.world import (
    CELLS,
    KINDS,
    NOTHING,
    SIZE,
    STRIDE,
    WALL,
    WORLD,
    cell_at,
    generate,
)

STEPS = 48
ACTIONS = ("up", "right", "down", "left")
#: The chance that a kind grows in a cell of its habitat, and in any other.
AT_HOME, ELSEWHERE = 0.12, 0.02
#: The standard deviation of what an item pays.
NOISE = 2.0

STATE = np.dtype(
    [
        *WORLD,
        ("is_visible", np.bool_),  # the cue
        ("key", np.int64),
        ("cell", np.int64),  # the agent's
        ("steps", np.int64),
        ("carried", np.int64),  # the kind that was picked up last
        ("reward", np.float64),  # of the last step
        ("earned", np.float64),
        ("items", np.int8, CELLS),
    ],
    align=True,
)


@inlined
def offset(action: int) -> int:
    """What an action adds to a cell's number."""
    return (action - 1) * STRIDE if action % 2 == 0 else 2 - action


@inlined
def begin(state: Record, cursor: Record, tables: Record) -> None:
    """Grow the items, and set the agent down in an empty cell."""
    if cursor.changed:
        generate(state, cursor.world, cursor.concept, state.is_visible)
    state.stream = state.key = cursor.key
    for cell in range(CELLS):
        state.items[cell] = NOTHING
        if state.ground[cell] != WALL:
            left = draw.uniform(state)
            for kind in range(KINDS):
                if left >= 0:
                    left -= AT_HOME if state.habitat[kind] == state.ground[cell] else ELSEWHERE
                    state.items[cell] = kind if left < 0 else NOTHING
    state.cell = 0
    while state.ground[state.cell] == WALL:
        state.cell = cell_at(draw.integer(state, SIZE), draw.integer(state, SIZE))
    state.items[state.cell] = state.carried = NOTHING
    state.steps, state.reward, state.earned = 0, 0.0, 0.0


@inlined
def step(state: Record, action: int, tables: Record) -> tuple[float, bool]:
    """Move, unless a wall is in the way, and pick up what lies there."""
    if state.ground[state.cell + offset(action)] != WALL:
        state.cell += offset(action)
    kind, state.reward = state.items[state.cell], 0.0
    if kind != NOTHING:
        state.stream = draw.derive(state.key, state.cell)  # its luck is the same for every agent
        state.reward = NOISE * draw.normal(state)
        if state.needs[kind] == NOTHING or state.needs[kind] == state.carried:
            state.reward += state.worth[kind]
        state.items[state.cell], state.carried = NOTHING, kind
    state.steps += 1
    state.earned += state.reward
    return state.reward, state.steps >= STEPS
