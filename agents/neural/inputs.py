"""Observations as rows of numbers."""

from typing import Any, NamedTuple

import numpy as np
from gymnasium import Space, spaces

from clenvs.agents.neural.heads import extent
from clenvs.core.batches import Batch
from clenvs.core.config.errors import IncompatibleError
from clenvs.core.kernels.arrays import Numbers, cast, constant, select
from clenvs.wrappers.features import Flattener, is_image


class Inputs:
    """Flattens a batch of observations. Choices become one-hot, and pixels are numbers like any.

    Without ``clip``, a ``Box`` is taken as it comes, even beyond its bounds. That needs no copy.
    """

    dtype: Any = np.float32
    _is_raw = False

    def __init__(self, space: Space[Any], clip: bool = True) -> None:
        try:
            self._flatten = Flattener(_without_images(space))
        except IncompatibleError:
            raise IncompatibleError(
                f"this learner needs numeric observations, not {type(space).__name__}"
            ) from None
        self.width = len(self._flatten.low)
        centre, radius = extent(self._flatten.low, self._flatten.high)
        #: A first guess at each input's mean and variance.
        self.moments = np.array([centre, radius**2 / 3], np.float32)
        if isinstance(space, spaces.Box) and not clip:
            self._is_raw, self.dtype = True, np.uint8 if space.dtype == np.uint8 else np.float32

    def __call__(self, observations: Batch) -> Numbers:
        if self._is_raw:
            return cast(observations, self.dtype).reshape(-1, self.width)
        return self._flatten(observations)


class Picture(NamedTuple):
    """A part of an observation that has three axes. ``shape`` has the channels last."""

    key: str | None
    shape: tuple[int, int, int]
    has_channels_first: bool


class PictureFirst(Inputs):
    """Puts a picture first, with its channels last, as a convolution reads it."""

    def __init__(self, space: Any, picture: Picture) -> None:
        super().__init__(space, clip=False)
        start, (height, width, channels) = 0, picture.shape
        if picture.key is not None:
            before = list(space)[: list(space).index(picture.key)]
            start = sum(spaces.flatdim(space[key]) for key in before)
        pixels = start + np.arange(height * width * channels)
        others = np.delete(np.arange(self.width), pixels)
        if picture.has_channels_first:
            pixels = pixels.reshape(channels, -1).T.ravel()
        self._order = np.r_[pixels, others]
        self._is_ordered = bool((np.diff(self._order) == 1).all())
        self.moments = self.moments[:, self._order]

    def __call__(self, observations: Batch) -> Numbers:
        rows = super().__call__(observations)
        return rows if self._is_ordered else select(rows, constant(rows, self._order), 1)


def picture_in(space: Space[Any]) -> Picture | None:
    """The first ``Box`` with three axes. Its channels are the odd axis out, or the shorter end."""
    for key, part in space.items() if isinstance(space, spaces.Dict) else [(None, space)]:
        if isinstance(part, spaces.Box) and len(part.shape) == 3:
            first, middle, last = part.shape
            if first != middle and (middle == last or first < last):
                return Picture(key, (middle, last, first), True)
            return Picture(key, (first, middle, last), False)
    return None


def _without_images(space: Space[Any]) -> Space[Any]:
    if isinstance(space, spaces.Dict):
        return spaces.Dict([(key, _without_images(part)) for key, part in space.items()])
    return spaces.Box(0, 255, space.shape, np.float32) if is_image(space) else space
