"""Keeps the lanes of one world together in a user's loop, where every lane steps every time."""

import numpy as np

from clenvs.core.batches import Array

_LUCK = ("seed", "luck_seed", "world_seed")


class Dealer:
    """Deals out all lanes' instances in order, each to whichever lane is free first.

    Instance k of every seed is dealt before any instance k + 1. So a lane with short episodes
    plays more of them and is never ahead, no lane waits, and each instance is played once.
    """

    def __init__(self, cursors: Array) -> None:
        """``cursors`` are those of all the lanes, each at its own seed's first instance."""
        self._luck = {name: cursors[name].copy() for name in _LUCK}
        self._width = self._dealt = len(cursors)

    @property
    def instance(self) -> int:
        """The instance that is dealt next."""
        return self._dealt // self._width

    def deal(self, cursors: Array, lanes: Array) -> None:
        """Point those of the lanes that have taken a step at the next instances, still unbegun."""
        lanes = lanes[cursors["steps"][lanes] > 0]
        instances, owners = np.divmod(self._dealt + np.arange(len(lanes)), self._width)
        self._dealt += len(lanes)
        cursors["instance"][lanes], cursors["steps"][lanes] = instances, 0
        for name, values in self._luck.items():
            cursors[name][lanes] = values[owners]
