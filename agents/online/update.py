"""An online learner's update, as its remedies see it."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from clenvs.agents.neural import networks as passes
from clenvs.agents.neural import optimisers
from clenvs.agents.neural.heads import Head
from clenvs.agents.neural.networks import PERCEPTRON, Networks
from clenvs.agents.neural.update import Update
from clenvs.core.kernels.arrays import Numbers
from clenvs.core.kernels.lane_random import LaneRandom


class OnlineUpdate(Update):
    """One step of normalised descent. ``lessons["present"]`` is 0 in the rows that only pad."""

    architecture = PERCEPTRON
    #: After the step: what each layer's errors were multiplied by.
    gains: optimisers.Gains

    def __init__(
        self,
        networks: Networks,
        head: Head,
        lessons: dict[str, Tensor],
        worlds: Numbers,
        number: Numbers,
        chance: Callable[[Numbers], LaneRandom],
        log: Callable[..., Any],
    ) -> None:
        self.networks, self.head, self.lessons = networks, head, lessons
        self.inputs, self.legal = lessons["inputs"], lessons["legal"]
        if "first" in lessons:
            self.first = lessons["first"]
        self.worlds, self.number = worlds, number
        self._chance, self.log = chance, partial(log, worlds)

    def mean(self, rows: Tensor) -> Tensor:
        present = self.lessons["present"]  # rows beyond these are rehearsed ones
        return (present / present.sum(1, keepdim=True)).mT @ rows[:, : present.shape[1]]

    def loss(self, networks: Networks) -> Tensor:
        """The mean squared error of the predictions: of a target, and elsewhere of the value."""
        lessons, rows = self.lessons, self.lessons["present"].shape[1]
        outputs, goals = self.forward(self.inputs[:, :rows], networks)[-1], lessons["goals"]
        predicted = self.head.predict(outputs[..., :-1], self.legal[:, :rows])
        errors = torch.cat([predicted, outputs[..., -1:]], 2) - goals[:, :rows]
        known = torch.cat([lessons["taught"], lessons["weights"][:, :rows, -1:].sign()], 2)
        return (errors.square() * known).sum((1, 2)) / known.sum((1, 2)).clamp(min=1)

    def add_fisher(self, totals: list[Tensor]) -> None:
        """Each row's squared gradient for an outcome from the model, times the size of its step."""
        activations, weights = self.activations, self.lessons["weights"]
        signs = 2 * self.upload(self.uniform(*weights.shape[1:]) < 0.5) - 1
        scores = self.head.scores(activations[-1][..., :-1], self.legal, signs[..., :-1])
        scores = torch.cat([scores, signs[..., -1:]], 2) * weights.abs().sqrt()
        errors = passes.backward(self.networks, activations, scores)
        for layer, (error, gain) in enumerate(zip(errors, self.gains, strict=True)):
            entering = activations[layer]
            scales = gain / 2 / optimisers.spread(entering), gain / 2
            passes.add_squared_gradients(totals[layer :: len(errors)], entering, error, scales)

    def keyed_rng(self) -> LaneRandom:
        return self._chance(self.worlds)
