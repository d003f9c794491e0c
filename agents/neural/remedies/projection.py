"""Projections of a gradient that spare what was learned before.

Adam scales each coordinate apart, which undoes a projection: use plain SGD, or project its step.
"""

from collections.abc import Sequence

import torch
from torch import Tensor


@torch.no_grad()
def remove_conflict(gradients: Sequence[Tensor], reference: Sequence[Tensor]) -> None:
    """Take from ``gradients``, in place, any part that points against ``reference`` (A-GEM)."""
    overlap, length = _dot(gradients, reference), _dot(reference, reference)
    scale = torch.where(overlap < 0, -overlap / length, 0.0)
    for gradient, direction in zip(gradients, reference, strict=True):
        gradient.addcmul_(direction, scale)


class Subspace:
    """The directions of one layer's input that earlier tasks used (GPM)."""

    def __init__(self) -> None:
        #: Orthonormal columns: inputs by directions.
        self.basis: Tensor | None = None

    @property
    def rank(self) -> int:
        """The number of directions."""
        return 0 if self.basis is None else self.basis.shape[1]

    @torch.no_grad()
    def extend(self, inputs: Tensor, threshold: float) -> None:
        """Add the fewest directions that cover ``threshold`` of the energy of these input rows."""
        # Once a task, so it can afford doubles, which MPS lacks.
        rows = inputs.cpu().double()
        basis = rows.new_zeros(rows.shape[1], 0) if self.basis is None else self.basis.cpu()
        basis = basis.double()
        rest = rows - rows @ basis @ basis.T
        _, spread, directions = torch.linalg.svd(rest, full_matrices=False)
        left_out = spread.square().flip(0).cumsum(0).flip(0)  # by stopping before each direction
        allowed = max(1 - threshold, 1e-10) * rows.square().sum()  # the floor is rounding error
        count = min(int((left_out > allowed).sum()), rows.shape[1] - self.rank)
        self.basis = torch.cat([basis, directions[:count].T], 1).to(inputs.dtype).to(inputs.device)

    @torch.no_grad()
    def project(self, gradient: Tensor) -> None:
        """Take these directions, in place, from a weight's gradient (outputs first)."""
        if self.basis is not None:
            rows = gradient.flatten(1)
            gradient -= (rows @ self.basis @ self.basis.T).view_as(gradient)


def _dot(left: Sequence[Tensor], right: Sequence[Tensor]) -> Tensor:
    pairs = zip(left, right, strict=True)
    return torch.stack([a.flatten() @ b.flatten() for a, b in pairs]).sum()
