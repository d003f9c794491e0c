"""The usual signs of a loss of plasticity. Each function gives one number a world."""

import warnings
from typing import Any

import numpy as np
import torch
from torch import Tensor

from clenvs.core.agent.base import BatchAgent
from clenvs.core.batches import Array
from clenvs.core.config.errors import DivergenceWarning

#: A unit is dormant if its mean activation is at most this share of its layer's.
DORMANT = 0.1


def is_logged(updates: Any, period: int) -> Any:
    """Whether to log after so many updates: after 1, 2, 4 and so on, and then every ``period``."""
    return (updates % period == 0) | (updates & (updates - 1) == 0)


def measure(parameters: list[Tensor], hidden: list[Tensor], loss: Tensor) -> dict[str, Tensor]:
    """What a learner logs. ``hidden`` are its hidden layers' activations on some recent rows.

    A rank takes an iteration that a device would have to wait for, so the features stand in for it.
    """
    found = {"loss": loss, "weight_norm": weight_norm(parameters)}
    if hidden:
        found |= {"dormant_share": dormant_share(hidden), "effective_rank": hidden[-1]}
    return found


def finish(measured: dict[str, Tensor], rows: Tensor | slice) -> dict[str, Tensor]:
    """The values to log, for some rows of what ``measure`` gave."""
    found = {name: values[rows] for name, values in measured.items()}
    if "effective_rank" in found:
        found["effective_rank"] = effective_rank(found["effective_rank"])
    return found


def report_divergence(agent: BatchAgent, rows: Array) -> None:
    """Of the learners in these rows: to an evaluation, which marks its result, and to any loop."""
    BatchAgent.log(agent, rows, loss=np.nan)
    text = f"the outputs of {type(agent).__name__} are no longer finite"
    warnings.warn(text, DivergenceWarning, stacklevel=2)


def dormant(activity: Tensor, threshold: float = DORMANT) -> Tensor:
    """Which units are dormant, from their mean activations (Sokar et al., 2023)."""
    return activity <= threshold * activity.mean(-1, keepdim=True)


def dormant_share(hidden: list[Tensor]) -> Tensor:
    """The share of all hidden units that are dormant."""
    return torch.cat([dormant(layer.mean(1)) for layer in hidden], 1).float().mean(1)


def effective_rank(features: Tensor) -> Tensor:
    """exp(-Σ p log p), where p are the features' singular values over their sum. 0 if all are 0."""
    rows = features.nan_to_num(0, 0, 0)
    rows = (rows if rows.is_cuda else rows.cpu()).double()  # not every device has doubles
    gram = rows.mT @ rows if rows.shape[1] > rows.shape[2] else rows @ rows.mT
    values = torch.linalg.eigvalsh(gram).clamp(min=0).sqrt()
    total = values.sum(1)
    return torch.special.entr(values / total[:, None]).sum(1).exp().where(total > 0, 0)


def weight_norm(parameters: list[Tensor]) -> Tensor:
    """The Euclidean length of all parameters together."""
    return torch.stack([each.flatten(1).square().sum(1) for each in parameters]).sum(0).sqrt()
