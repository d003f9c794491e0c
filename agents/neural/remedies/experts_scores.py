"""What ``experts`` expects of an update, and how far from that it is.

A Gaussian is a tensor whose last two axes are its mean, variance and count, by its variables.
"""

from typing import NamedTuple

import torch
from torch import Tensor

MEAN, VARIANCE, COUNT = range(3)
#: The two scores of an expert in an update. Lower is a better fit.
LOSS, MISFIT = range(2)
#: The updates over which an expert's usual scores are averaged.
USUAL_SPAN = 30
#: The least spread of a loss, as a share of it, and of a misfit, for one input in one row.
LOSS_FLOOR, MISFIT_FLOOR = 0.1, 0.3
#: An input that has begun to vary is unlikely to an expert that never saw it, but not impossible:
#: each variance is raised by this share of the recent one.
WIDENING = 0.03
#: The most deviations that one input counts for.
OUTLIER = 7.0
TINY = 1e-8


class Sample(NamedTuple):
    """The mean and the variance of some rows, and their number. Each is worlds by columns."""

    mean: Tensor
    variance: Tensor
    rows: Tensor

    @classmethod
    def of(cls, inputs: Tensor, chosen: Tensor) -> "Sample":
        """Of the rows that have 1 in ``chosen``, which is worlds by rows by 1."""
        rows = chosen.sum(1)
        shares = chosen.mT / rows[:, None].clamp(min=1)
        mean = shares @ inputs
        return cls(mean[:, 0], (shares @ (inputs - mean).square_())[:, 0], rows)


def track(gaussian: Tensor, sample: Sample, span: int) -> None:
    """Mix a sample into a Gaussian, in place. It counts as one, unless it is empty."""
    mean, variance, count = gaussian.unbind(-2)
    share, offset = _counted(count, sample.rows.sign(), span), sample.mean - mean
    mean.addcmul_(share, offset)
    variance.lerp_(sample.variance + (1 - share) * offset.square(), share)


def track_usual(usual: Tensor, scores: Tensor, has_misfit: Tensor) -> None:
    """The same for scores. Learning makes a loss fall, so its variance is that of its rises."""
    mean, variance, count = usual.unbind(-2)
    share = _counted(count, torch.cat([torch.ones_like(has_misfit), has_misfit], 1), USUAL_SPAN)
    offset = scores - mean
    mean.addcmul_(share, offset)
    offset[:, LOSS].clamp_(min=0).mul_(2**0.5)
    variance.lerp_((1 - share) * offset.square(), share)


def misfits(profiles: Tensor, recent: Tensor, sample: Sample) -> Tensor:
    """A row's mean negative log-likelihood under each profile, less that under ``recent``."""
    mean, variance, _ = torch.cat([recent[:, None], profiles], 1).unbind(2)
    variance = variance + WIDENING * variance[:, :1] + TINY
    squares = (sample.mean[:, None] - mean).square() + sample.variance[:, None]
    terms = variance.log() + (squares / variance).clamp(max=OUTLIER**2)
    return (terms[:, 1:] - terms[:, :1]).sum(2) * sample.rows.sign() / 2


def spreads(usual: Tensor, sample: Sample) -> Tensor:
    """The standard deviations of the two scores."""
    inputs = sample.mean.shape[1] / sample.rows[:, 0].clamp(min=1)
    floors = (LOSS_FLOOR * usual[:, MEAN, LOSS]).square(), MISFIT_FLOOR**2 * inputs
    return (usual[:, VARIANCE] + torch.stack(floors, 1) + TINY).sqrt()


def _counted(count: Tensor, added: Tensor, span: int) -> Tensor:
    """Raise a count in place, and give the share of what was added."""
    return added / count.add_(added).clamp_(max=span).clamp(min=1)
