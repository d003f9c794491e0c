"""A map, and the kinds of item that grow on it.

The map is the world's. So are the kinds' looks and habitats, unless the cue is visible: then each
concept brings its own. A concept deals the six roles to the six kinds.
"""

import math

import numpy as np

from clenvs.core.kernels import draw
from clenvs.core.kernels.jit import Record, inlined, subroutine

SIZE = 11
#: How far the agent sees. The map is kept within a wall of this thickness, as one run of cells.
SIGHT = 2
STRIDE = SIZE + 2 * SIGHT
CELLS = STRIDE * STRIDE

TERRAINS = 3
WALL = TERRAINS
PATCHES = 2 * TERRAINS
WALLS, SHORTEST_WALL, LONGEST_WALL = 4, 2, 4

KINDS = 6
#: In place of a kind: an empty cell, empty hands, or no need.
NOTHING = KINDS
#: The roles. The last two kinds are both poison.
FOOD, STARTER, MIDDLE, PRIZE, POISON = range(5)
FOOD_WORTH, MIDDLE_WORTH, PRIZE_WORTH, POISON_WORTH = 1.0, 2.0, 3.0, -2.0

#: A look is a colour at this distance from mid grey, in bytes.
GREY, RADIUS = 128, 127
#: Steps of these sizes around a square's two sides never come back near where they were: they are
#: the powers of the plastic number's reciprocal.
_STEP_ALONG, _STEP_AROUND = 0.7548776662466927, 0.5698402909980532

#: The fields of a lane that hold the world and the concept.
WORLD = [
    ("stream", np.int64),
    ("worth", np.float64, KINDS),
    ("needs", np.int8, KINDS),  # the kind that must have been picked up last, for this one to pay
    ("habitat", np.int8, KINDS),  # the terrain that it favours
    ("looks", np.uint8, (KINDS + 1, 3)),  # NOTHING is grey
    ("ground", np.int8, CELLS),  # a terrain, or WALL
    ("order", np.int8, KINDS),  # scratch, for shuffling
    ("centres", np.int8, (PATCHES, 2)),
]

_MAP, _LOOKS, _HABITATS, _ROLES = range(4)  # labels of derived keys


@inlined
def cell_at(row: int, column: int) -> int:
    """The cell in a row and a column of the map, which count from 0."""
    return (row + SIGHT) * STRIDE + column + SIGHT


@subroutine
def generate(state: Record, world: int, concept: int, is_visible: bool) -> None:
    """Fill in the map and a concept's kinds."""
    state.stream = draw.derive(world, _MAP)
    _lay_terrain(state)
    _build_walls(state)

    generation = concept if is_visible else 0
    state.stream = draw.derive(world, _LOOKS)
    _paint(state, generation)
    _shuffle(state, draw.derive(draw.derive(world, _HABITATS), generation))
    for kind in range(KINDS):
        state.habitat[kind] = state.order[kind] % TERRAINS

    _shuffle(state, draw.derive(draw.derive(world, _ROLES), concept))
    for kind in range(KINDS):
        state.worth[kind], state.needs[kind] = POISON_WORTH, NOTHING
    food, starter = state.order[FOOD], state.order[STARTER]
    middle, prize = state.order[MIDDLE], state.order[PRIZE]
    state.worth[food], state.worth[starter] = FOOD_WORTH, 0.0
    state.worth[middle], state.needs[middle] = MIDDLE_WORTH, starter
    state.worth[prize], state.needs[prize] = PRIZE_WORTH, middle


@subroutine
def _lay_terrain(state: Record) -> None:
    """Each cell has the terrain of the nearest of a few centres, one in each sixth of the map."""
    _shuffle(state, state.stream)
    for patch in range(PATCHES):
        state.centres[patch, 0] = int((patch // 3 + draw.uniform(state)) * SIZE / 2)
        state.centres[patch, 1] = int((patch % 3 + draw.uniform(state)) * SIZE / 3)
    for cell in range(CELLS):
        state.ground[cell] = WALL
    for row in range(SIZE):
        for column in range(SIZE):
            least = CELLS * 2
            for patch in range(PATCHES):
                down, across = row - state.centres[patch, 0], column - state.centres[patch, 1]
                if down * down + across * across < least:
                    least = down * down + across * across
                    state.ground[cell_at(row, column)] = state.order[patch] % TERRAINS


@subroutine
def _build_walls(state: Record) -> None:
    """Straight walls that touch neither each other nor the edge, and so cut nothing off.

    There is always room for a fourth: three rule out at most 54 of the 81 inner cells, which leaves
    two side by side.
    """
    built = 0
    while built < WALLS:
        length = SHORTEST_WALL + draw.integer(state, LONGEST_WALL - SHORTEST_WALL + 1)
        height, width = (length, 1) if draw.uniform(state) < 0.5 else (1, length)
        top = 1 + draw.integer(state, SIZE - 1 - height)
        left = 1 + draw.integer(state, SIZE - 1 - width)
        touched = 0
        for row in range(top - 1, top + height + 1):
            for column in range(left - 1, left + width + 1):
                touched += state.ground[cell_at(row, column)] == WALL
        if not touched:
            built += 1
            for row in range(top, top + height):
                for column in range(left, left + width):
                    state.ground[cell_at(row, column)] = WALL


@subroutine
def _paint(state: Record, generation: int) -> None:
    """Take the next looks of a sequence that spreads evenly over a sphere of colours."""
    along, around = draw.uniform(state), draw.uniform(state)
    for kind in range(KINDS):
        number = generation * KINDS + kind
        green = 2 * ((along + number * _STEP_ALONG) % 1.0) - 1
        angle = 2 * math.pi * ((around + number * _STEP_AROUND) % 1.0)
        rest = RADIUS * math.sqrt(1 - green * green)
        state.looks[kind, 0] = int(GREY + 0.5 + rest * math.cos(angle))
        state.looks[kind, 1] = int(GREY + 0.5 + RADIUS * green)
        state.looks[kind, 2] = int(GREY + 0.5 + rest * math.sin(angle))
    for channel in range(3):
        state.looks[NOTHING, channel] = GREY


@subroutine
def _shuffle(state: Record, key: int) -> None:
    """Put the numbers below ``KINDS`` into ``order``, by Fisher and Yates."""
    state.stream = key
    for place in range(KINDS):
        other = draw.integer(state, place + 1)
        state.order[place] = state.order[other]
        state.order[other] = place
