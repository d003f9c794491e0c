"""Labelled images, as the training loop hands them to a method."""

import zlib
from collections.abc import Iterable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from clenvs.core.batches import Array


class Examples(NamedTuple):
    """Images (count, channels, height, width) of one task, and their labels as actions."""

    images: Tensor
    labels: Tensor
    task: int

    def take(self, rows: Any) -> "Examples":
        """Some of the examples."""
        return Examples(self.images[rows], self.labels[rows], self.task)

    def split(self, size: int) -> list["Examples"]:
        """The examples in order, in batches of at most ``size``."""
        return [self.take(slice(k, k + size)) for k in range(0, len(self.labels), size)]

    @classmethod
    def join(cls, batches: Iterable["Examples"]) -> "Examples":
        """One task's batches as one."""
        images, labels, tasks = zip(*batches, strict=True)
        return cls(torch.cat(images), torch.cat(labels), tasks[0])


def fingerprints(images: Array) -> list[int]:
    """A checksum of each image, by which it is known when another epoch brings it back."""
    return [zlib.crc32(image.tobytes()) for image in images]
