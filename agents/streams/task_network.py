"""A network whose layers the tasks share, with a head for each task."""

from collections.abc import Iterable, Sequence
from typing import Any

from torch import Tensor, nn

from clenvs.agents.neural.structure.freezing import freeze
from clenvs.agents.neural.structure.growing import inherit
from clenvs.agents.neural.structure.layers import Layer, activate, along
from clenvs.agents.streams.encoders import shared_encoder
from clenvs.agents.streams.networks import Backbone
from clenvs.domains.streams.layout import Layout


class Finish(nn.Module):
    """What follows each layer: a task's own normalisation, if any, and the nonlinearity."""

    def __init__(self, backbone: Backbone) -> None:
        super().__init__()
        self.norms = backbone.norms()

    def forward(self, depth: int, outputs: Tensor) -> Tensor:
        return activate(self.norms[depth](outputs) if self.norms else outputs)


class Head(nn.Module):
    """What a task has to itself: the normalisation of each layer, and the output layer."""

    def __init__(self, layout: Layout, backbone: Backbone, encoder: Any) -> None:
        super().__init__()
        self.finish = Finish(backbone)
        self.out = Layer(backbone.shapes(layout.shape, layout.classes)[-1], backbone.bias)
        #: Reads the stream's frozen encoder, if it has one.
        self.beside = encoder and Layer((layout.classes, encoder.width), bias=False)

    def forward(self, features: Tensor, encoded: Tensor | None) -> Tensor:
        logits: Tensor = self.out(features)
        return logits if encoded is None else logits + self.beside(encoded)


class Trunk(nn.Module):
    """The stream's encoder and ``heads`` heads, each frozen until its task begins."""

    def __init__(self, layout: Layout, backbone: Backbone, heads: int) -> None:
        super().__init__()
        self.layout, self.backbone = layout, backbone
        self.encoder = shared_encoder(layout)
        self.heads: Any = nn.ModuleList(Head(layout, backbone, self.encoder) for _ in range(heads))
        freeze(self.heads)

    def encode(self, images: Tensor) -> Tensor | None:
        """What a head reads beside the trained features."""
        return None if self.encoder is None else self.encoder(images)

    def new_layers(self) -> Any:
        """One of each of the backbone's layers."""
        shapes = self.backbone.shapes(self.layout.shape, 0)[:-1]
        return nn.ModuleList(Layer(shape, self.backbone.bias) for shape in shapes)


class TaskNetwork(Trunk):
    """One stack of layers under all the heads."""

    def __init__(self, layout: Layout, backbone: Backbone, heads: int) -> None:
        super().__init__(layout, backbone, heads)
        self.layers = self.new_layers()

    @property
    def weights(self) -> list[Tensor]:
        """The layers' weights, without their biases."""
        return [layer.weight for layer in self.layers]

    @property
    def biases(self) -> list[Tensor]:
        return [layer.bias for layer in self.layers if layer.bias is not None]

    @property
    def shared(self) -> list[Tensor]:
        """The weights, and then the biases."""
        return self.weights + self.biases

    def forward(
        self,
        images: Tensor,
        task: int,
        weights: Sequence[Tensor] | None = None,
        gates: Sequence[Tensor] | None = None,
    ) -> Tensor:
        """A task's logits. ``weights`` stand in for the layers' own, and ``gates`` scale units."""
        head, features = self.heads[task], images
        for depth, layer in enumerate(self.layers):
            features = head.finish(depth, layer(features, weights[depth] if weights else None))
            if gates:
                features = features * along(gates[depth], 1, features)
        logits: Tensor = head(features, self.encode(images))
        return logits

    def renew_head(self, task: int) -> None:
        """Give a task a new head, which fits the layers as they are now."""
        head = Head(self.layout, self.backbone, self.encoder)
        self.heads[task] = head.to(self.weights[0].device).eval()

    def resize(self, task: int, widths: Iterable[int], units: list[Tensor] | None = None) -> None:
        """Give the layers and a task's head other widths. Further units are new.

        Each layer starts with the ``units`` listed for it, by default all that it had.
        """
        layers, head = self.layers, self.heads[task]
        self.backbone = self.backbone.resized(widths)
        self.layers = self.new_layers().to(head.out.weight.device)
        self.renew_head(task)
        new = self.heads[task]
        kept: list[Any] = [None, *units] if units else [None] * (len(layers) + 1)
        for depth, layer in enumerate(layers):
            inherit(self.layers[depth], layer, kept[depth + 1], kept[depth])
        for depth, norm in enumerate(head.finish.norms):
            inherit(new.finish.norms[depth], norm, kept[depth + 1])
        inherit(new.out, head.out, None, kept[-1])
        new.beside = head.beside
