"""Progressive neural networks (Rusu et al., 2016)."""

from typing import Any

from torch import Tensor, nn

from clenvs.agents.neural.structure.columns import Column, through
from clenvs.agents.neural.structure.layers import Layer
from clenvs.agents.streams.structured import Structured
from clenvs.agents.streams.task_network import Finish, Trunk


class Progressive(Structured):
    """Each task gets a new column. Its layers read the frozen columns' through adapters."""

    exact = True

    def build(self) -> nn.Module:
        network = Trunk(self.layout, self.backbone, heads=0)
        network.columns = nn.ModuleList()
        return network

    def begin_task(self, task: int) -> None:
        layout, backbone, encoder = self.layout, self.backbone, self.network.encoder
        shapes = backbone.shapes(layout.shape, layout.classes)
        column = Column(shapes, len(self.seen), Finish(backbone), backbone.bias)
        if encoder is not None:
            column.beside = Layer((layout.classes, encoder.width), bias=False)
        self.network.columns.append(column.to(self.device))

    def own(self, task: int) -> Any:
        return self.network.columns[self.seen.index(task)]

    def logits(self, images: Tensor, task: Any) -> Tensor:
        logits = through(list(self.network.columns)[: self.seen.index(task) + 1], images)
        encoded = self.network.encode(images)
        return logits if encoded is None else logits + self.own(task).beside(encoded)

    def capacity(self) -> float:
        return 1.0
