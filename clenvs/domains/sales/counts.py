"""Negative binomial sales, tabulated so that a draw is one look-up."""

import math

import numpy as np

from clenvs.core.batches import Array
from clenvs.core.kernels.jit import inlined

#: The variance of sales is ``mean + mean**2 / DISPERSION``.
DISPERSION = 12.0
MOST_SALES = 1023
#: Means are rounded to steps of 1/32 in their logarithm, from about 0.4 to 400.
_LOWEST, _HIGHEST, _STEPS = -1, 6, 32
_ROWS = (_HIGHEST - _LOWEST) * _STEPS + 1
QUANTILES = 512


def _tabulate() -> Array:
    means = np.exp(_LOWEST + np.arange(_ROWS) / _STEPS)[:, None]
    share, counts = means / (means + DISPERSION), np.arange(MOST_SALES)
    ratios = share * (counts + DISPERSION) / (counts + 1)  # of each probability to the one before
    masses = np.cumprod(np.hstack([(1 - share) ** DISPERSION, ratios]), axis=1)
    levels = (np.arange(QUANTILES) + 0.5) / QUANTILES
    return np.array([np.searchsorted(row, levels) for row in masses.cumsum(axis=1)], np.uint16)


#: Equally likely sales in rising order, for each ``row`` of a mean.
TABLE = _tabulate()
#: Each count on the scale of observations and actions: 0 is -1, 31 is 0 and 1,023 is 1.
SCALE = math.log(MOST_SALES + 1) / 2
SCALED = (np.log1p(np.arange(MOST_SALES + 1)) / SCALE - 1).astype(np.float32)


@inlined
def row(log_mean: float) -> np.int32:
    """The row of ``TABLE`` for a mean."""
    position = (log_mean - np.float32(_LOWEST)) * np.float32(_STEPS) + np.float32(0.5)
    return np.int32(min(max(position, np.float32(0)), np.float32(_ROWS - 1)))


def unscaled(scaled: Array) -> Array:
    """The counts that values of ``SCALED`` stand for."""
    counts: Array = np.rint(np.expm1((scaled + 1.0) * SCALE)).astype(np.int64)
    return counts
