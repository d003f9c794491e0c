"""Keeps the lanes of one world together in a user's loop, where every lane steps every time."""

import numpy as np

from clenvs.core.batches import Array
from clenvs.core.kernels.arrays import Numbers, library
from clenvs.core.kernels.jit import inlined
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

    def deal(self, cursors: Numbers, lanes: Numbers, chosen: Numbers = True) -> None:
        """Point the chosen lanes that have taken a step at the next instances, still unbegun."""
        is_free = chosen & (cursors["steps"][lanes] > 0)
        numbers = library(lanes).where(is_free, self._dealt + is_free.cumsum(0) - 1, -1)
        self._dealt += is_free.sum()
        for_rows(_deal, len(lanes), cursors, lanes, numbers, self._luck)


@inlined
def _deal(row: int, cursors: Array, lanes: Array, numbers: Array, luck: Array) -> None:
    if numbers[row] >= 0:
        cursor, own = cursors[lanes[row]], luck[numbers[row] % len(luck)]
        cursor.instance, cursor.steps = numbers[row] // len(luck), 0
        cursor.seed, cursor.luck_seed, cursor.world_seed = own.seed, own.luck_seed, own.world_seed
