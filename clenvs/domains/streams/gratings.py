"""Gratings of whole cycles, and the ideal low-pass filter that tells coarse from fine.

A frequency is (down, across), in cycles an image. Gratings of different whole frequencies are
orthogonal whatever their phases, so the filter removes a fine one entirely.
"""

import numpy as np

from clenvs.core.batches import Array


def frequencies(size: int, above: float, up_to: float) -> Array:
    """Those that a square image holds within a band, one of each mirror pair, as rows."""
    top = (size - 1) // 2  # at half the size, a grating's contrast would depend on its phase
    down, across = np.mgrid[: top + 1, -top : top + 1].reshape(2, -1)
    cycles = np.hypot(down, across)
    wanted = ((down > 0) | (across > 0)) & (above < cycles) & (cycles <= up_to)
    return np.column_stack([down, across])[wanted]


def waves(size: int, frequencies: Array) -> Array:
    """The cosine and sine grating of each frequency: frequencies by 2 by pixels."""
    angles = 2 * np.pi / size * frequencies @ np.mgrid[:size, :size].reshape(2, -1)
    return np.stack([np.cos(angles), np.sin(angles)], axis=1)


def low_pass(images: Array, bandwidth: float) -> Array:
    """Square images without any frequency above ``bandwidth``: all that the frozen encoder sees."""
    cycles = np.fft.fftfreq(images.shape[-1], 1 / images.shape[-1])
    passes = np.hypot(cycles[:, None], cycles) <= bandwidth
    return np.asarray(np.fft.ifft2(np.fft.fft2(images) * passes).real)
