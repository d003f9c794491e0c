"""The frozen encoders. None has a trainable weight, and every agent gets the same."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from clenvs.domains.streams import gratings
from clenvs.domains.streams.layout import Layout

RANDOM_FEATURES = 1024


class Amplitudes(nn.Module):
    """The contrast of each grating up to ``bandwidth``, whatever its phase.

    It projects on the passband first, so it is a function of ``gratings.low_pass(images)``.
    """

    waves: Tensor

    def __init__(self, size: int, bandwidth: float) -> None:
        super().__init__()
        waves = gratings.waves(size, gratings.frequencies(size, 0, bandwidth)) * 2 / size**2
        self.width = len(waves)
        self.register_buffer("waves", torch.tensor(waves, dtype=torch.float32).flatten(0, 1))

    def forward(self, images: Tensor) -> Tensor:
        parts = images.flatten(1) @ self.waves.T
        return torch.hypot(parts[:, ::2], parts[:, 1::2])


class RandomFeatures(nn.Module):
    """One random rectified layer, for streams that have no encoder of their own."""

    weights: Tensor

    def __init__(self, pixels: int) -> None:
        super().__init__()
        self.width = RANDOM_FEATURES
        weights = np.random.default_rng(0).standard_normal((pixels, self.width), np.float32)
        self.register_buffer("weights", torch.from_numpy(weights / math.sqrt(pixels)))

    def forward(self, images: Tensor) -> Tensor:
        return (images.flatten(1) @ self.weights).relu()


def shared_encoder(layout: Layout) -> Amplitudes | None:
    """The encoder that a stream gives to every method, if it has one."""
    return None if layout.bandwidth is None else Amplitudes(layout.shape[-1], layout.bandwidth)
