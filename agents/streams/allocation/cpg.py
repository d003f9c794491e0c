"""Compacting, picking and growing (Hung et al., 2019)."""

import copy
from typing import Any

import torch
from torch import Tensor

from clenvs.agents.neural.structure.freezing import Freezer
from clenvs.agents.neural.structure.growing import padded, within
from clenvs.agents.neural.structure.masking import Picks
from clenvs.agents.neural.structure.packing import Packing
from clenvs.agents.streams.allocation.masks import Masking
from clenvs.agents.streams.allocation.widening import STAGES, Widening
from clenvs.core.config import checks

#: The stages that begin with growth, if the target is missed, and those that begin with pruning.
GROWING, COMPACTING = range(4, 6), range(7, STAGES)
#: The share of a task's own weights that each round of pruning sets free.
PRUNED = 0.5
#: A score that no training brings down to the threshold.
ALWAYS = 1e9


class CPG(Widening, Masking):
    """A task picks among the earlier tasks' weights with a mask, and trains the free ones. If
    its accuracy is short of ``target`` the network grows, at most twice. Then its weights are
    pruned in three rounds, and a round after which it no longer meets its goal is undone.

    The paper's goal is the accuracy of a network trained on the task alone. Ours is ``target``, or
    a point below what the task reached if that is less. Accuracy is scored on the stream, before
    each batch is trained on. Free weights are drawn anew for each task, and a bias belongs to the
    task that brought its unit.
    """

    def __init__(
        self, *args: Any, target: float = 0.9, mask_lr: float = 0.001, **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        self.target = checks.number("target", target, 0, 1)
        self.mask_lr = checks.positive("mask_lr", mask_lr)
        self.packing = Packing(self.network.weights)
        self._inherited: tuple[int, ...] = ()
        self._goal: float | None = None
        self._before_pruning: Any = None

    def begin_task(self, task: int) -> None:
        super().begin_task(task)
        self._inherited = self.widths if self.seen else (0,) * len(self.widths)
        self._goal = None
        self.packing.take_free(len(self.ended))
        self.packing.redraw(len(self.ended))
        self._pick([torch.full_like(weight, Picks.START) for weight in self.network.weights])

    def enter(self, stage: int, loss: float, accuracy: float) -> None:
        assert self.task is not None
        if stage in GROWING and accuracy < self.target:
            self._grow(self.task)
        elif self._goal is None and stage in COMPACTING:
            self._goal = min(self.target, accuracy - 0.01)
            self._prune()
        elif self._goal is not None and self._before_pruning:
            if accuracy < self._goal:
                self._undo()
            elif stage in COMPACTING:
                self._prune()
        if stage == STAGES:
            self._before_pruning = None

    def final_masks(self) -> list[Tensor]:
        pairs = zip(super().final_masks(), self.packing.owners, strict=True)
        return [picked & (owners <= len(self.ended)) for picked, owners in pairs]

    def capacity(self) -> float:
        return self.packing.used

    def _pick(self, scores: list[Tensor]) -> None:
        """Go on from these scores. The task's own weights are always picked."""
        owner, weights, biases = len(self.ended), self.network.weights, self.network.biases
        pairs = zip(scores, self.packing.owners, strict=True)
        scores = [score.detach().masked_fill(owners == owner, ALWAYS) for score, owners in pairs]
        self.learning = Picks(weights, self.mask_lr, scores)
        held = [owners != owner for owners in self.packing.owners]
        held += [within(bias, [n]) for bias, n in zip(biases, self._inherited, strict=False)]
        self.freezer = Freezer(weights + biases, held)

    def _grow(self, task: int) -> None:
        assert self.learning
        if any(room := self.room(task)):
            self.resize(task, [width + more for width, more in zip(self.widths, room, strict=True)])
            self.packing.follow(self.network.weights)
            self.packing.take_free(len(self.ended))
            pairs = zip(self.learning.scores, self.network.weights, strict=True)
            self._pick([padded(score, weight.shape, 0) for score, weight in pairs])

    def _prune(self) -> None:
        assert self.learning
        state = self.network.state_dict(), self.packing.owners, self.learning.scores
        self._before_pruning = copy.deepcopy(state)
        self.packing.prune(len(self.ended), PRUNED)
        self._pick(self.learning.scores)

    def _undo(self) -> None:
        (weights, self.packing.owners, scores), self._before_pruning = self._before_pruning, None
        self.network.load_state_dict(weights)
        self._pick(scores)
