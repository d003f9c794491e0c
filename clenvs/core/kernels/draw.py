"""Keyed randomness, for kernels.

A *key* is a whole number below 2**63, and ``derive`` makes independent keys from one. A *source*
is any record with an int64 field ``stream``: set that field to a key, and each draw moves it on.
The generator is SplitMix64 (Steele, Lea and Flood, 2014), whose n-th output is a hash of the key
and n, so starting a stream costs one assignment.
"""

import math

import numpy as np
from numpy.typing import NDArray

from clenvs.core.kernels.jit import Record, inlined, subroutine

#: A source and nothing else. Without the second field, Numba would take every record that starts
#: with a stream for a subtype of this one, and warn.
SOURCE = np.dtype([("stream", np.int64), ("bare", np.int64)])

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@inlined
def _scramble(z: np.uint64) -> np.uint64:
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@inlined
def derive(key: int, label: int) -> int:
    """The key of a part of something: a world's concept, a lifetime's instance."""
    mixed = _scramble(_scramble(np.uint64(key) + _GOLDEN) + np.uint64(label) * _GOLDEN)
    return int(np.int64(mixed >> np.uint64(1)))


@inlined
def bits(source: Record) -> np.uint64:
    """64 random bits."""
    position = np.uint64(source.stream) + _GOLDEN
    source.stream = np.int64(position)
    return _scramble(position)


@inlined
def uniform(source: Record) -> float:
    """A number from 0 up to, but not including, 1."""
    return float(np.int64(bits(source) >> np.uint64(11))) * 2.0**-53


@inlined
def between(source: Record, low: float, high: float) -> float:
    """A number from ``low`` up to ``high``."""
    return low + (high - low) * uniform(source)


@inlined
def integer(source: Record, count: int) -> int:
    """A whole number from 0 to ``count - 1``."""
    return int(uniform(source) * count)


@inlined
def exponential(source: Record) -> float:
    """An exponential variate of mean 1."""
    return -math.log(1.0 - uniform(source))


@inlined
def normal(source: Record) -> float:
    """A standard normal variate, by Marsaglia's polar method."""
    while True:
        x, y = between(source, -1.0, 1.0), between(source, -1.0, 1.0)
        square = x * x + y * y
        if 0.0 < square < 1.0:
            return x * math.sqrt(-2.0 * math.log(square) / square)


@subroutine
def weighted(source: Record, weights: NDArray[np.generic]) -> int:
    """An index, with probability in proportion to its weight. 0 if all weights are 0."""
    total = 0.0
    for weight in weights:
        total += weight
    left, chosen = uniform(source) * total, 0
    for index in range(len(weights)):
        if weights[index] > 0 and left >= 0.0:
            chosen = index
            left -= weights[index]
    return chosen
