"""Keyed randomness for arrays and tensors: the generator of a ``BatchAgent``."""

import math

import numpy as np
from numpy.typing import ArrayLike

from clenvs.core.batches import Array
from clenvs.core.kernels import draw
from clenvs.core.kernels.arrays import Numbers, cast, is_tensor, zeros
from clenvs.core.kernels.jit import inlined, kernel
from clenvs.core.kernels.rows import RowRule, for_rows

_AGENT = 0xA6E47


def agent_seed(seed: int) -> int:
    """An agent's seed, from its lifetime's. It has 31 bits, which every library accepts."""
    return draw.derive(seed, _AGENT) >> 32


class LaneRandom:
    """One random stream a lane, so that a lane's draws don't depend on its neighbours.

    Each method draws for ``lanes`` only, and returns an array with one row for each. A kernel can
    pass ``sources[lane]`` to the functions of ``clenvs.core.kernels.draw`` instead. A twin on a
    device takes and gives tensors.
    """

    def __init__(self, seeds: ArrayLike) -> None:
        self.seeds = np.array(seeds, np.int64)
        self.sources = np.zeros(len(self.seeds), draw.SOURCE)
        self.rekey(-1)

    def rekey(self, label: int | Array) -> None:
        """Restart every stream from its seed and a label, which may differ by lane."""
        labels = zeros(self.seeds, len(self.seeds), np.int64)
        labels[:] = label
        for_rows(_rekey, len(labels), self.sources, self.seeds, labels)

    def random(self, lanes: Numbers, *shape: int, chosen: Numbers | None = None) -> Numbers:
        """Numbers from 0 up to 1. A lane that is not ``chosen`` draws none, and gets 1/2."""
        return self._drawn(_uniform, lanes, shape, chosen)

    def normal(self, lanes: Numbers, *shape: int) -> Numbers:
        """Standard normal variates."""
        return self._drawn(_normal, lanes, shape)

    def integers(self, lanes: Numbers, high: Numbers, *shape: int) -> Numbers:
        """Whole numbers from 0 to ``high - 1``; ``high`` is broadcast against the result."""
        return cast(self.random(lanes, *shape) * high, np.int64)

    def choice(self, lanes: ArrayLike, weights: ArrayLike) -> Array:
        """An index into each lane's row of ``weights``, such as an action mask."""
        index, rows = self._index(lanes), np.ascontiguousarray(weights, np.float64)
        if rows.ndim != 2 or len(rows) != len(index):
            raise ValueError(f"expected a row of weights for each of {len(index)} lanes")
        return _choice(self.sources, index, rows)

    def _drawn(
        self, rule: RowRule, lanes: Numbers, shape: tuple[int, ...], chosen: Numbers | None = None
    ) -> Numbers:
        index = lanes if is_tensor(self.seeds) else self._index(lanes)
        if chosen is not None:
            index = (index + 1) * chosen - 1
        out = zeros(index, (len(index), math.prod(shape)))
        for_rows(rule, len(index), self.sources, index, out)
        return out.reshape(len(index), *shape)

    def _index(self, lanes: ArrayLike) -> Array:
        index = np.ascontiguousarray(lanes, np.int64)
        if not _within(index, len(self.seeds)):
            raise IndexError(f"lanes must be from 0 to {len(self.seeds) - 1}")
        return index


@kernel
def _within(lanes: Array, size: int) -> bool:
    return len(lanes) == 0 or (lanes.min() >= 0 and lanes.max() < size)


@inlined
def _rekey(lane: int, sources: Array, seeds: Array, labels: Array) -> None:
    sources[lane].stream = draw.derive(draw.derive(seeds[lane], _AGENT), labels[lane])


@inlined
def _uniform(row: int, sources: Array, lanes: Array, out: Array) -> None:
    for column in range(out.shape[1]):
        out[row, column] = draw.uniform(sources[lanes[row]]) if lanes[row] >= 0 else 0.5


@inlined
def _normal(row: int, sources: Array, lanes: Array, out: Array) -> None:
    for column in range(out.shape[1]):
        out[row, column] = draw.normal(sources[lanes[row]])


@kernel
def _choice(sources: Array, lanes: Array, weights: Array) -> Array:
    out = np.empty(len(lanes), np.int64)
    for row in range(len(lanes)):
        out[row] = draw.weighted(sources[lanes[row]], weights[row])
    return out
