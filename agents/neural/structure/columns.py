"""The columns of a progressive network (Rusu et al., 2016)."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from clenvs.agents.neural.structure.layers import Layer


class Lateral(nn.Module):
    """The paper's adapter, from one layer of the ``earlier`` columns to a layer of this shape.

    It scales each column by a learned number, and projects them all to one column's width.
    """

    def __init__(self, shape: Sequence[int], earlier: int) -> None:
        super().__init__()
        units, is_image = shape[1], len(shape) > 2
        self.scales = nn.Parameter(torch.full((earlier,), 0.1))
        self.project = Layer((units, earlier * units, *[1, 1] * is_image), bias=False)
        self.join = Layer(shape, bias=False)

    def forward(self, features: list[Tensor]) -> Tensor:
        scaled = [scale * each for scale, each in zip(self.scales, features, strict=True)]
        outputs: Tensor = self.join(self.project(torch.cat(scaled, 1)).relu())
        return outputs


class Column(nn.Module):
    """Hidden layers and last an output layer. All but the first also read the earlier columns.

    ``finish(depth, outputs)`` is a hidden layer's nonlinearity. If it is a module, it is trained.
    """

    def __init__(
        self,
        shapes: Sequence[Sequence[int]],
        earlier: int,
        finish: Callable[[int, Tensor], Tensor],
        bias: bool = True,
    ) -> None:
        super().__init__()
        self.layers: Any = nn.ModuleList(Layer(shape, bias) for shape in shapes)
        self.laterals = nn.ModuleList(Lateral(shape, earlier) for shape in shapes[1:] if earlier)
        self.finish = finish

    def forward(self, depth: int, own: Tensor, beside: list[Tensor]) -> Tensor:
        outputs: Tensor = self.layers[depth](own)
        if depth and self.laterals:
            outputs = outputs + self.laterals[depth - 1](beside)
        return outputs if depth == len(self.layers) - 1 else self.finish(depth, outputs)


def through(columns: Sequence[Any], inputs: Tensor) -> Tensor:
    """The outputs of the last of these columns."""
    features, last = [inputs] * len(columns), len(columns[0].layers) - 1
    for depth in range(last):
        features = [column(depth, features[k], features[:k]) for k, column in enumerate(columns)]
    outputs: Tensor = columns[-1](last, features[-1], features[:-1])
    return outputs
