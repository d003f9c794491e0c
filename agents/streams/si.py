"""Synaptic intelligence (Zenke, Poole and Ganguli, 2017)."""

from collections.abc import Mapping
from typing import Any, ClassVar

import torch
from torch import Tensor

from clenvs.agents.streams.anchored import Anchored
from clenvs.agents.streams.examples import Examples
from clenvs.core.config import checks


class SI(Anchored):
    """A weight's importance is its part in the fall of a task's loss, over its squared travel.

    As in van de Ven and Tolias (2019), that loss includes the penalty.
    """

    strengths: ClassVar[Mapping[str, float]] = {"task": 50, "domain": 500, "class": 0.5}

    def __init__(self, *args: Any, damping: float = 0.1, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.damping = checks.positive("damping", damping)
        self.start = self._copy()
        self.credit = [torch.zeros_like(weight) for weight in self.start]

    def before_step(self, batch: Examples) -> None:
        self._before = self._copy()
        super().before_step(batch)

    @torch.no_grad()
    def after_step(self, batch: Examples) -> None:
        descent, gradients = vars(self).pop("_before"), [w.grad for w in self.network.parameters()]
        torch._foreach_sub_(descent, self.weights)
        torch._foreach_addcmul_(self.credit, gradients, descent)

    def end_task(self, task: int, examples: Examples) -> None:
        end = self._copy()
        # Twice the paper's, whose penalty has no factor of a half.
        importance = [
            2 * credit / ((now - then).square() + self.damping)
            for credit, now, then in zip(self.credit, end, self.start, strict=True)
        ]
        self.penalty.consolidate(end, importance)
        self.start = end
        torch._foreach_zero_(self.credit)

    def _copy(self) -> list[Tensor]:
        return [weight.detach().clone() for weight in self.weights]
