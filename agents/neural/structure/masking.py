"""Binary masks on weights: how they are learned, kept and applied."""

import math
from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from clenvs.core.kernels.devices import upload

#: The eight bits of each byte.
_BITS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1).astype(np.float32)


def masked(weight: Tensor, mask: Tensor) -> Tensor:
    """A weight with zeros outside the mask, even where it has since diverged there."""
    return weight.nan_to_num() * mask


def share(masks: Iterable[Tensor]) -> float:
    """The mean over all the entries of some masks."""
    sums, sizes = zip(*((float(mask.sum()), mask.numel()) for mask in masks), strict=True)
    return sum(sums) / sum(sizes)


def largest(scores: Tensor, count: int) -> Tensor:
    """A mask of exactly ``count`` entries, those with the largest scores."""
    mask = torch.zeros(scores.numel(), dtype=torch.bool, device=scores.device)
    mask[scores.flatten().topk(count, sorted=False).indices] = True
    return mask.view(scores.shape)


class Bits:
    """A finished mask, at one bit an entry."""

    def __init__(self, mask: Tensor) -> None:
        self.shape = mask.shape
        self.bytes = torch.tensor(np.packbits(mask.bool().cpu().numpy()), device=mask.device)

    def unpack(self) -> Tensor:
        """Zeros and ones, as floats."""
        rows = functional.embedding(self.bytes.int(), upload(_BITS, self.bytes.device))
        return rows.flatten()[: math.prod(self.shape)].view(self.shape)


class LearnedMasks:
    """Masks that follow real-valued scores, which learn by the straight-through estimator.

    A mask has the share ``density`` of a layer with the highest scores, or else all with a score
    of 0 or more. It is worked out once a step, in ``apply``, however often ``masked`` is used.
    """

    def __init__(self, weights: list[Tensor], scores: list[Tensor], density: float | None) -> None:
        self.weights, self.density = weights, density
        self.scores = [score.requires_grad_() for score in scores]
        self.masks = [torch.empty_like(score) for score in scores]
        #: The weights to compute with.
        self.masked = [torch.empty_like(score).requires_grad_() for score in scores]
        self.apply()

    @torch.no_grad()
    def apply(self) -> None:
        """Follow the scores and the weights, after either has changed."""
        for weight, score, mask, result in self._layers():
            least = 0.0 if self.density is None else _ranked(score, self._count(score))
            torch.mul(weight, torch.ge(score, least, out=mask), out=result)

    @torch.no_grad()
    def pass_back(self) -> None:
        """Hand the gradients of ``masked`` on to the scores, and to the weights if they learn."""
        for weight, score, mask, result in self._layers():
            gradient, result.grad = result.grad, None
            assert gradient is not None
            score.grad = gradient * weight
            if weight.requires_grad:
                weight.grad = gradient.mul_(mask)

    def final(self) -> list[Tensor]:
        """The masks as they stand, with any tie broken so that the density is exact."""
        if self.density is None:
            return [mask.bool() for mask in self.masks]
        return [largest(score.detach(), self._count(score)) for score in self.scores]

    def _count(self, score: Tensor) -> int:
        return max(1, round((self.density or 0) * score.numel()))

    def _layers(self) -> Iterable[tuple[Tensor, Tensor, Tensor, Tensor]]:
        return zip(self.weights, self.scores, self.masks, self.masked, strict=True)


class Picks(LearnedMasks):
    """Piggyback's masks. They start with every weight picked, and have an Adam of their own."""

    #: How far above the threshold a score starts.
    START = 0.005

    def __init__(
        self, weights: list[Tensor], lr: float, scores: list[Tensor] | None = None
    ) -> None:
        super().__init__(weights, scores or [torch.full_like(w, self.START) for w in weights], None)
        self.optimizer = torch.optim.Adam(self.scores, lr, fused=True)

    def pass_back(self) -> None:
        super().pass_back()
        self.optimizer.step()


def _ranked(scores: Tensor, rank: int) -> Tensor | float:
    """The ``rank``-th largest score. On a CPU, NumPy finds it ten times faster than PyTorch."""
    flat = scores.detach().flatten()
    if flat.is_cpu:
        return float(np.partition(flat.numpy(), -rank)[-rank])
    return flat.sort().values[-rank]
