"""From a user's array to pictures: their shape, their channels and their scale."""

import math
from typing import Any

import numpy as np

from clenvs.core.batches import Array
from clenvs.core.config import checks
from clenvs.core.config.errors import ConfigError

Shape = tuple[int, ...]

#: What rows of these lengths are, unless their pixels say otherwise: MNIST's and CIFAR's.
USUAL: dict[int, Shape] = {784: (28, 28), 3072: (3, 32, 32)}
#: Spreads of pixels that differ by these factors are another scale, and are worth a warning.
OTHER_SCALE, ODD_SCALE = 100, 1.5


def checked_shape(value: Any) -> Shape | None:
    """The keyword ``image_shape``."""
    if value is None:
        return None
    if not isinstance(value, list | tuple) or len(value) not in (2, 3):
        raise ConfigError(f"image_shape must be such as [28, 28] or [3, 32, 32], not {value!r}")
    return tuple(checks.whole("image_shape", side, 1) for side in value)


def numbers(array: Array, source: str) -> Array:
    """Images as bytes or float32."""
    if array.dtype.kind not in "biuf" or not 2 <= array.ndim <= 4 or not array.size:
        raise ConfigError(f"{source} must be images, not {array.dtype} of shape {array.shape}")
    if array.dtype != np.uint8:
        array = array.astype(np.float32)
        if not np.isfinite(array).all():
            raise ConfigError(f"{source} has pixels that are not finite numbers")
    return array


def pictures(array: Array, source: str, shape: Shape | None) -> Array:
    """Count by channels by height by width. Flat rows are folded into any ``shape``."""
    if shape is not None:
        has, wanted = (sorted(n for n in each if n > 1) for each in (array.shape[1:], shape))
        if has == [math.prod(shape)]:
            array = array.reshape(len(array), *shape)
        elif has != wanted:
            raise ConfigError(f"{source} has images of shape {array.shape[1:]}, not {shape}")
    if array.ndim == 4 and array.shape[3] <= 4 < array.shape[1]:
        array = array.transpose(0, 3, 1, 2)
    array = array.reshape(len(array), *[1] * (4 - array.ndim), *array.shape[1:])
    return np.ascontiguousarray(array)


def folded_shape(rows: Array, source: str) -> tuple[Shape | None, list[str]]:
    """What to fold flat rows into, if anything, and a note unless that is plainly so."""
    width, seen = rows.shape[1], _square(rows)
    shape = seen or USUAL.get(width)
    if shape is None or (seen and width in USUAL):
        return shape, []
    return shape, [
        f"{source} has flat rows, which are guessed to be pictures of {list(shape)}: give "
        f"image_shape to be sure, such as [1, {width}] for features"
    ]


def _square(rows: Array) -> Shape | None:
    """The square picture that flat rows were, or None for features that are no picture.

    A pixel is more like the one below it than like the one half a line on. That also tells CIFAR's
    three planes from a flattened picture whose channels are last.
    """
    width, sample = rows.shape[1], _sample(rows)
    # Or columns that happen to have like means and spreads would pass for neighbours.
    sample = (sample - sample.mean(axis=0)) / (sample.std(axis=0) + 1e-30)
    grey, colour = math.isqrt(width), math.isqrt(width // 3)
    #: Each shape with its side, and the distance in a row from one pixel to the next.
    shapes = [((grey, grey), grey, 1), ((3, colour, colour), colour, 1)]
    shapes += [((colour, colour, 3), colour, 3)]

    def unlikeness(distance: int) -> float:
        return float(np.abs(sample[:, distance:] - sample[:, :-distance]).mean()) + 1e-30

    ratios = {
        shape: unlikeness(side * step) / unlikeness(side // 2 * step)
        for shape, side, step in shapes
        if math.prod(shape) == width and side > 4
    }
    best = min(ratios, key=ratios.__getitem__, default=None)
    return best if best and ratios[best] < 0.9 else None


def compare_scales(train: Array, test: Array, sources: tuple[str, str]) -> list[str]:
    """Refuse test images that were scaled otherwise. Returns a note if they only may have been."""
    samples = _sample(train), _sample(test)
    (narrow, wide), means = sorted(s.std() for s in samples), [s.mean() for s in samples]
    ranges = [(float(each.min()), float(each.max())) for each in (train, test)]
    short, long = sorted(high - low for low, high in ranges)
    # Such as 0 to 1 beside -1 to 1, or beside standardised pixels. Added noise keeps the mean.
    has_one_negatives = max(ranges)[0] >= 0 and max((s < 0).mean() for s in samples) > 0.1
    is_one_centred = has_one_negatives and min(means) < max(means) / 2
    told = [
        f"{source} has pixels from {low:.3g} to {high:.3g}, with a mean of {mean:.3g}"
        for source, (low, high), mean in zip(sources, ranges, means, strict=True)
    ]
    if is_one_centred or (wide > OTHER_SCALE * narrow and long > OTHER_SCALE * short):
        raise ConfigError(f"{', but '.join(told)}: save both on one scale")
    is_odd = has_one_negatives or wide > ODD_SCALE * narrow or abs(means[0] - means[1]) > wide
    return [f"{', but '.join(told)}: are they on one scale?"] if is_odd else []


def _sample(images: Array) -> Array:
    """About a million pixels, of images from all over the set."""
    count = min(len(images), max(64, 2**20 // images[0].size))
    return images[np.linspace(0, len(images) - 1, count).astype(int)].astype(np.float64)
