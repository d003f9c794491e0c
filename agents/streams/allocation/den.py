"""Dynamically expandable networks (Yoon, Yang, Lee and Hwang, 2018)."""

from typing import Any

import torch
from torch import Tensor

from clenvs.agents.neural.structure.freezing import Freezer
from clenvs.agents.neural.structure.growing import corner, within
from clenvs.agents.neural.structure.layers import along
from clenvs.agents.neural.structure.masking import share
from clenvs.agents.streams.allocation.widening import STAGES, Widening
from clenvs.agents.streams.examples import Examples
from clenvs.core.config import checks

#: The stages at which a later task selects units, splits them, may grow, and drops idle units.
SELECT, SPLIT, GROW, TRIM = 1, 4, 6, 9
#: A weight, or the root mean square of a unit's, that the penalties have left below this is zero.
NOTHING = 0.001


class DEN(Widening):
    """A task reads the units that there were at its end. The first learns under an L1 penalty,
    ``sparsity``. Each later one goes through the paper's three steps:

    1. It trains its head alone, under that penalty, and then the units that the head depends on.
    2. Units whose weights drifted further than ``drift`` go back, and it gets copies of them.
    3. If its loss is still above ``threshold`` each layer grows, under a group penalty on the
       new units. Those that it silences are dropped.

    The paper splits last, after retraining everything under a pull to the old weights. We pull
    (``stability``) during step 1, and from step 2 on hold the old weights still, so that one pass
    of the stream is enough. A layer copies only as many units as it may grow, the most drifted.
    """

    def __init__(
        self,
        *args: Any,
        threshold: float = 0.2,
        drift: float = 0.05,
        sparsity: float = 1e-5,
        group_sparsity: float = 0.001,
        stability: float = 0.005,
        **kwargs: Any,
    ) -> None:
        super().__init__(*args, **kwargs)
        self.threshold = checks.number("threshold", threshold)
        self.drift = checks.number("drift", drift)
        self.sparsity = checks.number("sparsity", sparsity)
        self.group_sparsity = checks.number("group_sparsity", group_sparsity)
        self.stability = checks.number("stability", stability)
        #: The shapes of the weights at each task's end: the paper's timestamps.
        self.stamps: dict[int, list[torch.Size]] = {}
        self._old: list[Tensor] = []  # ``network.shared`` when this task began
        self._grown_from: tuple[int, ...] = ()

    def logits(self, images: Tensor, task: Any) -> Tensor:
        weights = self.network.weights
        if task in self.stamps:
            weights = [
                corner(w, shape) for w, shape in zip(weights, self.stamps[task], strict=True)
            ]
        logits: Tensor = self.network(images, task, weights)
        return logits

    def begin_task(self, task: int) -> None:
        super().begin_task(task)
        self._old = [each.detach().clone() for each in self.network.shared if self.seen]
        self._hold_old()

    @torch.no_grad()
    def before_step(self, batch: Examples) -> None:
        if not self._old or self.stage < SELECT:
            head = self.network.heads[batch.task].out.weight
            for weight in [head] if self._old else self.network.weights:
                weight.grad.add_(weight.sign(), alpha=self.sparsity)
        elif self.stage < SPLIT:
            for weight, old in zip(self.network.shared, self._old, strict=True):
                weight.grad.add_(weight - old, alpha=2 * self.stability)
        for weight, start in zip(self.network.weights, self._grown_from, strict=False):
            directions = torch.nn.functional.normalize(weight[start:].flatten(1))
            weight.grad[start:].flatten(1).add_(directions, alpha=self.group_sparsity)

    @torch.no_grad()
    def enter(self, stage: int, loss: float, accuracy: float) -> None:
        task, passed = self.task, range(self.stage + 1, stage + 1)
        assert task is not None
        if not self._old:
            return
        if SELECT in passed:
            self._select(task)
        if SPLIT in passed:
            self._split(task)
        if GROW in passed and stage < TRIM and loss > self.threshold:
            self._grown_from, room = self.widths, self.room(task)
            self.resize(task, [width + more for width, more in zip(self.widths, room, strict=True)])
        if TRIM in passed and self._grown_from:
            self._trim(task)
        if SPLIT <= stage < STAGES:
            self._hold_old()

    def end_task(self, task: int, examples: Examples) -> None:
        super().end_task(task, examples)
        self.stamps[task], self._old = [weight.shape for weight in self.network.weights], []

    def capacity(self) -> float:
        return share(weight.abs() >= NOTHING for weight in self.network.weights)

    def report(self) -> dict[str, Any]:
        return {**super().report(), "widths": list(self.widths)}

    def _hold_old(self) -> None:
        pairs = list(zip(self.network.shared, self._old, strict=False))
        self.freezer = Freezer([w for w, _ in pairs], [within(w, old.shape) for w, old in pairs])

    def _select(self, task: int) -> None:
        """Search down from the head for the units that reach it, and free those alone."""
        above, selected = self.network.heads[task].out.weight, list[Tensor]()
        for weight in reversed(self.network.weights):
            selected.insert(0, (above.abs() >= NOTHING).transpose(0, 1).flatten(1).any(1))
            above = weight[selected[0]]
        pairs = zip(self.network.shared, selected * 2, strict=False)
        held = [along(~units, 0, weight).expand_as(weight) for weight, units in pairs]
        self.freezer = Freezer(self.network.shared, held)

    def _split(self, task: int) -> None:
        network, widths = self.network, self.widths
        pairs = zip(network.weights, self._old, strict=False)
        drifts = [(weight - old).flatten(1).norm(dim=1) for weight, old in pairs]
        drifted = [(each > self.drift).nonzero().flatten() for each in drifts]
        if not any(map(len, drifted)):
            return
        ranked = zip(drifts, drifted, self.room(task), strict=True)
        copied = [each.topk(min(len(units), room)).indices for each, units, room in ranked]
        kept = [torch.arange(width, device=self.device) for width in widths]
        units = [torch.cat(each) for each in zip(kept, copied, strict=True)]
        self.resize(task, list(map(len, units)), units)
        # The head and the copies read copies in place of their originals. Old units read none.
        for depth, reader in enumerate([*network.weights[1:], network.heads[task].out.weight]):
            first_new = (*widths, 0)[depth + 1]
            reader[first_new:, copied[depth]] = 0
            reader[:first_new, widths[depth] :] = 0
        for weight, old, rows in zip(network.shared, self._old, drifted * 2, strict=False):
            corner(weight, old.shape)[rows] = old[rows]

    def _trim(self, task: int) -> None:
        units = []
        for weight, start in zip(self.network.weights, self._grown_from, strict=True):
            alive = weight.flatten(1).square().mean(1).sqrt() >= NOTHING
            alive[:start] = True
            units.append(alive.nonzero().flatten())
        self.resize(task, list(map(len, units)), units)
        self._grown_from = ()
