"""What the agent sees, as numbers or as a picture. Both tell the same, but for rounding the reward.

The numbers are the window's cells, row by row, and then the status. A cell is an item's red, green
and blue, which are 0 for none, and its ground. The picture has a tile for each cell, and below them
a row of tiles for the status.
"""

import numpy as np
from gymnasium import spaces

from clenvs.core.batches import Array
from clenvs.core.kernels.jit import Record, inlined
from clenvs.core.kernels.loops import pack
from clenvs.domains.forage.rules import STEPS
from clenvs.domains.forage.world import GREY, NOTHING, RADIUS, SIGHT, SIZE, STRIDE

WINDOW = 2 * SIGHT + 1
CHANNELS = 4
#: Where the status is: the look of the kind picked up last, and then a number each.
CARRIED = WINDOW * WINDOW * CHANNELS
REWARD, TIME, ROW, COLUMN, LENGTH = range(CARRIED + 3, CARRIED + 8)
REWARD_SCALE = 8.0

TILE, MARGIN = 8, 1  # pixels
PICTURE = ((WINDOW + 1) * TILE, WINDOW * TILE, 3)

#: Of each terrain, and last of a wall. No look is any of these colours.
GROUND_LEVELS = np.array([-0.25, 0.0, 0.25, 1.0], np.float32)
GROUND_COLOURS = np.array([(96, 120, 96), (136, 124, 96), (96, 112, 136), (24, 28, 36)], np.uint8)
TABLES = pack(
    levels=GROUND_LEVELS,
    colours=GROUND_COLOURS,
    shades=((np.arange(256) - GREY) / RADIUS).astype(np.float32),
)


def observation_space(pixels: bool) -> spaces.Box:
    return spaces.Box(0, 255, PICTURE, np.uint8) if pixels else spaces.Box(-1, 1, (LENGTH,))


@inlined
def observe(state: Record, out: Array, tables: Record) -> None:
    """Fill in the numbers, or the picture."""
    if out.ndim == 1:  # decided when it is compiled
        _write(state, out, tables)
    else:
        _draw(state, out, tables)


def numbers_in(pictures: Array) -> Array:
    """A batch of pictures as the numbers that they show."""
    corners, centres = (pictures[:, at::TILE, at::TILE] for at in (0, TILE // 2))
    ground, looks, status = corners[:, :WINDOW], centres[:, :WINDOW], centres[:, WINDOW]
    shades = TABLES[0]["shades"]
    cells = np.empty((*ground.shape[:3], CHANNELS), np.float32)
    cells[..., :3] = shades[looks] * (looks != ground).any(3, keepdims=True)
    cells[..., 3] = GROUND_LEVELS[(ground[..., None, :] == GROUND_COLOURS).all(4).argmax(3)]
    return np.hstack([cells.reshape(-1, CARRIED), shades[status[:, 0]], shades[status[:, 1:, 0]]])


@inlined
def _status(state: Record, index: int) -> float:
    if index == REWARD:
        return min(max(float(state.reward) / REWARD_SCALE, -1.0), 1.0)
    if index == TIME:
        return 2 * int(state.steps) / STEPS - 1
    place = int(state.cell // STRIDE if index == ROW else state.cell % STRIDE)
    return 2 * (place - SIGHT) / (SIZE - 1) - 1


@inlined
def _write(state: Record, out: Array, tables: Record) -> None:
    for row in range(WINDOW):
        for column in range(WINDOW):
            cell = np.uint64(state.cell + (row - SIGHT) * STRIDE + column - SIGHT)
            first, kind = (row * WINDOW + column) * CHANNELS, np.uint8(state.items[cell])
            for channel in range(3):
                out[first + channel] = tables.shades[state.looks[kind, channel]]
            out[first + 3] = tables.levels[np.uint8(state.ground[cell])]
    for channel in range(3):
        out[CARRIED + channel] = tables.shades[state.looks[state.carried, channel]]
    for index in range(REWARD, LENGTH):
        out[index] = _status(state, index)


@inlined
def _draw(state: Record, out: Array, tables: Record) -> None:
    for column in range(WINDOW):
        for row in range(WINDOW):
            cell = state.cell + (row - SIGHT) * STRIDE + column - SIGHT
            ground, kind = state.ground[cell], state.items[cell]
            for channel in range(3):
                _fill(out, row, column, channel, tables.colours[ground, channel], 0)
                if kind != NOTHING:
                    _fill(out, row, column, channel, state.looks[kind, channel], MARGIN)
        for channel in range(3):
            shade = int(state.looks[state.carried, channel])
            if column:
                shade = int(GREY + 0.5 + RADIUS * _status(state, REWARD + column - 1))
            _fill(out, WINDOW, column, channel, shade, 0)


@inlined
def _fill(out: Array, row: int, column: int, channel: int, shade: int, margin: int) -> None:
    for y in range(row * TILE + margin, (row + 1) * TILE - margin):
        for x in range(column * TILE + margin, (column + 1) * TILE - margin):
            out[np.uint64(y), np.uint64(x), channel] = shade  # unsigned, so none can wrap around
