"""Keeps the lanes of one world together in a user's loop, where every lane steps every time."""

from typing import Any

import numpy as np

from clenvs.core.batches import Array
from clenvs.core.kernels.jit import Record, inlined, jitable, kernel
from clenvs.core.kernels.rows import for_rows

_LUCK = np.dtype([(name, np.int64) for name in ("seed", "luck_seed", "world_seed")])


class Dealer:
    """Deals out all lanes' instances in order, each to whichever lane is free first.

    Instance k of every seed is dealt before any instance k + 1. So a lane with short episodes
    plays more of them and is never ahead, no lane waits, and each instance is played once.
    """

    def __init__(self, cursors: Array) -> None:
        """``cursors`` are those of all the lanes, each at its own seed's first instance."""
        self._luck = cursors[list(_LUCK.names or ())].astype(_LUCK)
        self._dealt = np.array([len(cursors)])

    @property
    def instance(self) -> int:
        """The instance that is dealt next."""
        return int(self._dealt[0]) // len(self._luck)

    def deal(self, cursors: Array, lanes: Array) -> None:
        """Point those of the lanes that have taken a step at the next instances, still unbegun."""
        _deal_in_turn(cursors, lanes, self._dealt, self._luck)

    def deal_at_once(self, cursors: Any, chosen: Any) -> None:
        """The same for a twin on a device, with a mask of the lanes."""
        is_free = chosen & (cursors["steps"] > 0)
        numbers = is_free.cumsum(0) + self._dealt - 1
        for_rows(_deal, len(cursors), cursors, numbers.where(is_free, -1), self._luck)
        self._dealt += is_free.sum()


@jitable
def _give(cursor: Record, number: int, luck: Array) -> None:
    own = luck[number % len(luck)]
    cursor.instance, cursor.steps = number // len(luck), 0
    cursor.seed, cursor.luck_seed, cursor.world_seed = own.seed, own.luck_seed, own.world_seed


@inlined
def _deal(lane: int, cursors: Array, numbers: Array, luck: Array) -> None:
    if numbers[lane] >= 0:
        _give(cursors[lane], numbers[lane], luck)


@kernel
def _deal_in_turn(cursors: Array, lanes: Array, dealt: Array, luck: Array) -> None:
    for lane in lanes:
        if cursors[lane].steps > 0:
            _give(cursors[lane], dealt[0], luck)
            dealt[0] += 1
