"""A convolution as a dense layer over patches, so that it joins the one batched product."""

import itertools
from typing import NamedTuple

from torch import Tensor


class Convolution(NamedTuple):
    """An unpadded layer over pictures of ``height`` by ``width`` by ``channels``."""

    height: int
    width: int
    channels: int
    kernel: int
    stride: int

    @property
    def size(self) -> int:
        """The numbers in a picture."""
        return self.height * self.width * self.channels

    @property
    def inputs(self) -> int:
        """The numbers in a patch."""
        return self.kernel**2 * self.channels

    @property
    def grid(self) -> tuple[int, int]:
        """The height and the width of its output."""
        return self._count(self.height), self._count(self.width)

    @property
    def positions(self) -> int:
        return self.grid[0] * self.grid[1]

    def patches(self, pictures: Tensor) -> Tensor:
        """From each world's pictures, a row for each position in each, with channels last."""
        images = pictures.reshape(-1, self.height, self.width, self.channels)
        windows = images.unfold(1, self.kernel, self.stride).unfold(2, self.kernel, self.stride)
        return windows.movedim(3, -1).reshape(len(pictures), -1, self.inputs)

    def unpatched(self, errors: Tensor) -> Tensor:
        """The gradient of ``patches``: worlds by pixels by channels."""
        windows = errors.view(-1, *self.grid, self.kernel, self.kernel, self.channels)
        images = errors.new_zeros(len(windows), self.height, self.width, self.channels)
        for down, across in itertools.product(range(self.kernel), repeat=2):
            covered = images[:, down :: self.stride, across :: self.stride]
            covered[:, : self.grid[0], : self.grid[1]].add_(windows[:, :, :, down, across])
        return images.view(len(errors), -1, self.channels)

    def _count(self, pixels: int) -> int:
        return (pixels - self.kernel) // self.stride + 1
