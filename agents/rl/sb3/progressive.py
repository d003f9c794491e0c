"""``ppo-progressive``: a progressive network (Rusu et al., 2016) as PPO's actor."""

from typing import Any

import torch
from torch import Tensor, nn

from clenvs.agents.neural.structure.columns import Column, through
from clenvs.agents.neural.structure.freezing import freeze
from clenvs.agents.rl.sb3.per_concept import HIDDEN_GAIN, OUTPUT_GAIN, Actor, PerConcept, orthogonal


class Columns(Actor):
    """A column a part."""

    def __init__(self, shapes: list[tuple[int, ...]]) -> None:
        super().__init__(shapes)
        self.columns = nn.ModuleList()

    def add_part(self, device: torch.device) -> None:
        freeze(self.columns)
        self.part = len(self.columns)
        column = Column(self.shapes, self.part, _tanh)
        for layer in column.layers:
            orthogonal(layer, OUTPUT_GAIN if layer is column.layers[-1] else HIDDEN_GAIN)
        self.columns.append(column.to(device))

    def forward(self, features: Tensor) -> Tensor:
        return through(list(self.columns)[: self.part + 1], features)


class PPOProgressive(PerConcept):
    """Each new concept gets a column, which reads the frozen ones. The critic has no laterals."""

    actor_class = Columns

    def report(self) -> dict[str, Any]:
        return {**super().report(), "capacity": 1.0}


def _tanh(depth: int, outputs: Tensor) -> Tensor:
    return outputs.tanh()
