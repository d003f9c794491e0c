"""Keyed randomness for NumPy code: the generator of a ``BatchAgent``."""

import math

import numpy as np
from numpy.typing import ArrayLike

from clenvs.core.batches import Array
from clenvs.core.kernels import draw
from clenvs.core.kernels.jit import kernel

_AGENT = 0xA6E47


def agent_seed(seed: int) -> int:
    """An agent's seed, from its lifetime's. It has 31 bits, which every library accepts."""
    return draw.derive(seed, _AGENT) >> 32


class LaneRandom:
    """One random stream a lane, so that a lane's draws don't depend on its neighbours.

    Each method draws for ``lanes`` only, and returns an array with one row for each. A kernel can
    pass ``sources[lane]`` to the functions of ``clenvs.core.kernels.draw`` instead.
    """

    def __init__(self, seeds: ArrayLike) -> None:
        self.seeds = np.array(seeds, np.int64)
        self.sources = np.zeros(len(self.seeds), draw.SOURCE)
        self.rekey(-1)

    def rekey(self, label: int | Array) -> None:
        """Restart every stream from its seed and a label, which may differ by lane."""
        _rekey(self.sources, self.seeds, np.full(len(self.seeds), label, np.int64))

    def random(self, lanes: ArrayLike, *shape: int) -> Array:
        """Numbers from 0 up to 1."""
        return _uniform(self.sources, self._index(lanes), math.prod(shape)).reshape(
            np.size(lanes), *shape
        )

    def normal(self, lanes: ArrayLike, *shape: int) -> Array:
        """Standard normal variates."""
        return _normal(self.sources, self._index(lanes), math.prod(shape)).reshape(
            np.size(lanes), *shape
        )

    def integers(self, lanes: ArrayLike, high: ArrayLike, *shape: int) -> Array:
        """Whole numbers from 0 to ``high - 1``; ``high`` is broadcast against the result."""
        return (self.random(lanes, *shape) * np.asarray(high)).astype(np.int64)

    def choice(self, lanes: ArrayLike, weights: ArrayLike) -> Array:
        """An index into each lane's row of ``weights``, such as an action mask."""
        index, rows = self._index(lanes), np.ascontiguousarray(weights, np.float64)
        if rows.ndim != 2 or len(rows) != len(index):
            raise ValueError(f"expected a row of weights for each of {len(index)} lanes")
        return _choice(self.sources, index, rows)

    def _index(self, lanes: ArrayLike) -> Array:
        index = np.ascontiguousarray(lanes, np.int64)
        if not _within(index, len(self.seeds)):
            raise IndexError(f"lanes must be from 0 to {len(self.seeds) - 1}")
        return index


@kernel
def _within(lanes: Array, size: int) -> bool:
    return len(lanes) == 0 or (lanes.min() >= 0 and lanes.max() < size)


@kernel
def _rekey(sources: Array, seeds: Array, labels: Array) -> None:
    for lane in range(len(seeds)):
        sources[lane].stream = draw.derive(draw.derive(seeds[lane], _AGENT), labels[lane])


@kernel
def _uniform(sources: Array, lanes: Array, count: int) -> Array:
    out = np.empty((len(lanes), count))
    for row in range(len(lanes)):
        for column in range(count):
            out[row, column] = draw.uniform(sources[lanes[row]])
    return out


@kernel
def _normal(sources: Array, lanes: Array, count: int) -> Array:
    out = np.empty((len(lanes), count))
    for row in range(len(lanes)):
        for column in range(count):
            out[row, column] = draw.normal(sources[lanes[row]])
    return out


@kernel
def _choice(sources: Array, lanes: Array, weights: Array) -> Array:
    out = np.empty(len(lanes), np.int64)
    for row in range(len(lanes)):
        out[row] = draw.weighted(sources[lanes[row]], weights[row])
    return out
