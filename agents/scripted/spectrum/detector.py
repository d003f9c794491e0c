"""Detects signals in one scan, whoever sends them."""

import functools

import numpy as np
from scipy import stats

from clenvs.core.batches import Array
from clenvs.core.kernels.jit import kernel
from clenvs.domains.spectrum import rules, world

_WIDTH = (world.NARROWEST + world.WIDEST) / 2
#: The shares of all bins that belong to residents, and to calling channels.
RESIDENT = world.FOUNDERS * _WIDTH / world.BINS
CALLING = world.CALLING_CHANNELS * _WIDTH / world.BINS
#: The share of all bins that roaming interferers light up, and that anything does.
ROAMED = rules.ROAMERS * rules.INTERFERENCE * _WIDTH / world.BINS
_LIT = ROAMED + CALLING * rules.INTERFERENCE + RESIDENT * world.MEAN_DUTY

_LOWEST, _HIGHEST = -100, 100  # readings above the floor that the table covers
_CERTAIN = 1e4


def signal_ratios(power: Array) -> Array:
    """For each scan and bin, the likelihood ratio of a signal against none."""
    readings = np.rint(power * rules.FULL_SCALE).astype(np.int64)
    # Signals push the middle reading up, to about this quantile of the noise.
    middle = rules.NOISE[int(len(rules.NOISE) * 0.5 / (1 - _LIT))]
    floor = np.partition(readings, world.BINS // 2, axis=1)[:, [world.BINS // 2]] - middle
    return _smoothed(_ratio_table()[(readings - floor).clip(_LOWEST, _HIGHEST) - _LOWEST])


@functools.cache
def _ratio_table() -> Array:
    """The ratio for one bin by itself, averaged over transmitters' powers and fading."""
    received = 10 ** (np.arange(_LOWEST, _HIGHEST + 1) / 100)
    powers = 10 ** (np.linspace(world.WEAKEST, world.STRONGEST, 15) / 10)
    gains = 1 + np.outer(powers, stats.expon.ppf((np.arange(200) + 0.5) / 200)).reshape(-1, 1)
    noise = stats.gamma(rules.LOOKS, scale=1 / rules.LOOKS)
    with_signal = (noise.pdf(received / gains) / gains).mean(axis=0)
    table: Array = np.minimum(with_signal / noise.pdf(received), _CERTAIN)
    return table


@kernel
def _smoothed(ratios: Array) -> Array:
    """Let neighbours vouch for each other: the forward-backward pass of a two-state chain."""
    stop = 1 / _WIDTH
    start = stop * _LIT / (1 - _LIT)
    base = _LIT / (1 - _LIT)
    out = np.empty_like(ratios)
    for row in range(len(ratios)):
        odds = base
        for index in range(world.BINS):
            odds *= ratios[row, index]
            out[row, index] = odds / base
            odds = (odds * (1 - stop) + start) / (odds * stop + 1 - start)
        ahead = 1.0
        for index in range(world.BINS - 1, -1, -1):
            out[row, index] *= ahead
            ahead *= ratios[row, index]
            ahead = (ahead * (1 - stop) + stop) / (ahead * start + 1 - start)
    return out
