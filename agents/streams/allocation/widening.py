"""The base of the methods that widen a network when a task's score says so."""

import math
from typing import Any

import torch
from torch import Tensor

from clenvs.agents.streams.examples import Examples
from clenvs.agents.streams.structured import Structured
from clenvs.core.config import checks, limits
from clenvs.core.kernels.devices import gpu_memory

#: A phase is cut into this many stages of equal length.
STAGES = 10


class Widening(Structured):
    """Keeps the score of a stage's second half, and hands it to ``enter`` before the next stage.

    A layer grows by the share ``growth`` of its first width at a time, to at most ``limit`` times
    that width.
    """

    def __init__(self, *args: Any, growth: float = 0.25, limit: float = 8.0, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        growth, limit = checks.positive("growth", growth), checks.number("limit", limit, 1)
        growth, limit = min(growth, limit, 2.0**63), min(limit, 2.0**63)
        self.increments = [math.ceil(growth * width) for width in self.backbone.widths]
        self.limits = [math.floor(limit * width) for width in self.backbone.widths]
        self.stage = 0
        self._scores: list[Tensor] = []

    @property
    def widths(self) -> tuple[int, ...]:
        """Each layer's units, as they are now."""
        widths: tuple[int, ...] = self.network.backbone.widths
        return widths

    def enter(self, stage: int, loss: float, accuracy: float) -> None:
        """A stage begins, or at ``STAGES`` the task ends. In a short phase some are skipped."""

    def room(self, task: int) -> list[int]:
        """How many units each layer may gain now. It says so if that is none at all."""
        layers = zip(self.increments, self.limits, self.widths, strict=True)
        room = [min(increment, limit - width) for increment, limit, width in layers]
        if not any(room):
            self.run_out(task, "raise limit")
        return room

    def resize(self, task: int, widths: list[int], units: list[Tensor] | None = None) -> None:
        """See ``TaskNetwork.resize``. The optimiser starts anew."""
        shapes = self.backbone.resized(widths).shapes(self.layout.shape, 0)
        weights = sum(map(math.prod, shapes))
        what = f"growing to {weights:,} weights"
        limits.require_memory(8 * weights, what, "lower growth", gpu_memory(self.device))
        with self.seeded():
            self.network.resize(task, widths, units)
        self.optimizer = None

    def begin_task(self, task: int) -> None:
        self.network.renew_head(task)
        self.stage, self._scores = 0, []

    def train(self, batch: Examples) -> None:
        self._reach(min(math.ceil(self.progress * STAGES - 1e-4), STAGES) - 1)
        super().train(batch)

    def error(self, logits: Tensor, labels: Tensor) -> Tensor:
        loss, hits = super().error(logits, labels), logits.argmax(1) == labels
        self._scores.append(torch.stack([loss.detach(), hits.float().mean()]))
        return loss

    def end_task(self, task: int, examples: Examples) -> None:
        self._reach(STAGES)
        super().end_task(task, examples)

    def _reach(self, stage: int) -> None:
        if stage > self.stage and self._scores:
            loss, accuracy = torch.stack(self._scores[len(self._scores) // 2 :]).mean(0).tolist()
            self.enter(stage, loss, accuracy)
            self.stage, self._scores = stage, []
