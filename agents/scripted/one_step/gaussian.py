"""Gaussian beliefs, for models that are linear in what they learn.

A belief about n unknowns is a matrix of n columns: n rows of covariance, then a row of means for
each quantity that shares that covariance.
"""

import math

import numpy as np

from clenvs.core.batches import Array, Batch
from clenvs.core.env.lanes import Lanes
from clenvs.core.kernels.jit import inlined

_WORLDS = 4096


def typical_parameters(domain: type) -> dict[str, Batch]:
    """The hidden parameters of many training worlds, from which a model takes its prior."""
    lanes = Lanes(domain, _WORLDS, split="train")
    lanes.reset(lanes.all, 0, None)
    return lanes.domain.parameters(lanes.all)


def loosened(beliefs: Array, prior: Array, renewal: float) -> Array:
    """Beliefs after a drift that draws this share of the prior's variance anew.

    The last two axes are a belief's.
    """
    size = prior.shape[-1]
    kept = np.full((prior.shape[-2], 1), math.sqrt(1 - renewal), np.float32)
    kept[:size] = 1 - renewal
    return kept * beliefs + (1 - kept) * prior


@inlined
def measure(belief: Array, features: Array, values: Array, noise: float, gain: Array) -> float:
    """The Kalman update for ``values`` of ``means @ features``, with a variance of ``noise``.

    Returns their log likelihood, less a constant. ``gain`` is scratch, as long as ``features``.
    """
    size = len(features)
    for column in range(size):
        gain[column] = 0
    for row in range(size):
        if features[row] != 0:
            for column in range(size):
                gain[column] += features[row] * belief[row, column]
    variance = noise + max(dot(features, gain), 0.0)
    fit = -0.5 * len(values) * math.log(variance)
    for row in range(size + len(values)):
        if row < size:
            step = -gain[row] / np.float32(variance)
        else:
            error = values[row - size] - dot(features, belief[row])
            step, fit = np.float32(error / variance), fit - 0.5 * error * error / variance
        for column in range(size):
            belief[row, column] += step * gain[column]
    return fit


@inlined
def dot(first: Array, second: Array) -> float:
    """The inner product of two short vectors."""
    total = 0.0
    for index in range(len(first)):
        total += first[index] * second[index]
    return total
