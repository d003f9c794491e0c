"""Labels an image by the nearest of the classes' prototypes."""

import torch
from torch import Tensor

from clenvs.domains.streams.layout import Layout


def distances(features: Tensor, prototypes: Tensor) -> Tensor:
    """From each row to each prototype. The faster product form would blur near ties."""
    return torch.cdist(features, prototypes, compute_mode="donot_use_mm_for_euclid_dist")


def nearest(
    layout: Layout, features: Tensor, prototypes: Tensor, known: Tensor, task: int | None
) -> Tensor:
    """``prototypes`` are tasks by classes by features, and ``known`` says which of them exist."""
    if task is not None:
        prototypes, known = prototypes[task : task + 1], known[task : task + 1]
    apart = distances(features, prototypes.flatten(0, 1))
    return apart.masked_fill(~known.flatten(), torch.inf).argmin(1) % layout.labels
