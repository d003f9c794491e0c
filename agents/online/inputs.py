"""Observations as rows of numbers."""

from typing import Any

import numpy as np
from gymnasium import Space, spaces

from clenvs.agents.online.heads import extent
from clenvs.core.batches import Array, Batch
from clenvs.core.config.errors import IncompatibleError
from clenvs.wrappers.features import Flattener, is_image


class Inputs:
    """Flattens a batch of observations. Choices become one-hot, and pixels are numbers like any."""

    def __init__(self, space: Space[Any]) -> None:
        try:
            self._flatten = Flattener(_without_images(space))
        except IncompatibleError:
            raise IncompatibleError(
                f"an online learner needs numeric observations, not {type(space).__name__}"
            ) from None
        self.width = len(self._flatten.low)
        centre, radius = extent(self._flatten.low, self._flatten.high)
        #: A first guess at each input's mean and variance.
        self.moments = np.array([centre, radius**2 / 3], np.float32)

    def __call__(self, observations: Batch) -> Array:
        return self._flatten(observations)


def _without_images(space: Space[Any]) -> Space[Any]:
    if isinstance(space, spaces.Dict):
        return spaces.Dict([(key, _without_images(part)) for key, part in space.items()])
    return spaces.Box(0, 255, space.shape, np.float32) if is_image(space) else space
