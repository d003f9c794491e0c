"""Adaptive hard attention to the task (Wang, Bo, Hong, Liu and Mu, 2024)."""

from typing import Any

import torch
from torch import Tensor

from clenvs.agents.streams.allocation.hat import HAT
from clenvs.agents.streams.examples import Examples
from clenvs.core.config import checks

EPSILON = 0.1


class AdaHAT(HAT):
    """A weight that n earlier tasks use still moves, at ``r / (n + r)`` of the usual rate.

    ``r = alpha / (R + 0.1)``, where R is the share of the layer's free units that this task takes:
    it is 0 when none is left. The rate applies to the optimiser's step. The authors apply it to the
    gradient, where Adam scales it back up, and so their ``alpha`` is 1e-6. For that, give
    ``scale="gradient"``.
    """

    def __init__(self, *args: Any, alpha: float = 0.1, scale: str = "step", **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.alpha = checks.number("alpha", alpha)
        self.scales_step = checks.one_of("scale", scale, ("step", "gradient")) == "step"
        #: For each layer's units, the sum of the ended tasks' gates.
        self.importance = [torch.zeros_like(used) for used in self.cumulative]

    def brakes(self) -> list[Tensor]:
        return self._adaptive() if self.scales_step else []

    def before_step(self, batch: Examples) -> None:
        if self.ended and not self.scales_step:
            for weight, brake in zip(self.network.shared, self._adaptive(), strict=True):
                weight.grad *= 1 - brake

    def end_task(self, task: int, examples: Examples) -> None:
        super().end_task(task, examples)
        for total, gate in zip(self.importance, self.gates(task), strict=True):
            total += gate.detach()

    @torch.no_grad()
    def _adaptive(self) -> list[Tensor]:
        rates = [
            self.alpha / (took / free + EPSILON) for took, free in self.demands(self.annealed())
        ]

        def held(depth: int, rate: Tensor) -> Tensor:
            tasks = self.importance[depth].clamp(min=1)
            return self.cumulative[depth] * (tasks / (tasks + rate))

        written = [held(depth, rate) for depth, rate in enumerate(rates)]
        return self.by_weight(written, [held(depth, rate) for depth, rate in enumerate(rates[1:])])
