"""The backbones, and the classifier that the shared-weight methods train."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from clenvs.agents.streams.encoders import shared_encoder
from clenvs.domains.streams.layout import Layout

BACKBONES = ("mlp", "conv")


class Backbone(NamedTuple):
    """A design: convolutions of these ``channels``, if any, and then ``hidden`` dense layers."""

    channels: tuple[int, ...]
    hidden: tuple[int, ...]
    bias: bool = True
    batch_norm: bool = False

    @property
    def widths(self) -> tuple[int, ...]:
        """The units of each layer. A convolution's units are its channels."""
        return self.channels + self.hidden

    def resized(self, widths: Iterable[int]) -> "Backbone":
        """The same design with other widths."""
        listed, count = tuple(widths), len(self.channels)
        return self._replace(channels=listed[:count], hidden=listed[count:])

    def shapes(self, shape: tuple[int, int, int], outputs: int) -> list[tuple[int, ...]]:
        """The weight of each ``Layer``, and last that of an output layer."""
        inputs, height, width = shape
        shapes: list[tuple[int, ...]] = []
        for channels in self.channels:
            shapes.append((channels, inputs, 3, 3))
            inputs, height, width = channels, math.ceil(height / 2), math.ceil(width / 2)
        read = (inputs, height * width) if self.channels else (inputs * height * width,)
        for units in (*self.hidden, outputs):
            shapes.append((units, *read))
            read = (units,)
        return shapes

    def norms(self) -> nn.ModuleList:
        """New normalisation for each layer, or none."""
        if not self.batch_norm:
            return nn.ModuleList()
        dense = [nn.BatchNorm1d(units) for units in self.hidden]
        return nn.ModuleList([*(nn.BatchNorm2d(units) for units in self.channels), *dense])

    def build(self, shape: tuple[int, int, int]) -> tuple[nn.Sequential, int]:
        """New layers for images of this shape, and the width of their output."""
        layers: list[nn.Module] = []
        for channels in self.channels:
            layers.append(nn.Conv2d(shape[0], channels, 3, padding=1, bias=self.bias))
            layers += [nn.BatchNorm2d(channels)] if self.batch_norm else []
            layers += [nn.ReLU(), nn.MaxPool2d(2, ceil_mode=True)]
            shape = channels, math.ceil(shape[1] / 2), math.ceil(shape[2] / 2)
        layers.append(nn.Flatten())
        width = math.prod(shape)
        for units in self.hidden:
            layers.append(nn.Linear(width, units, bias=self.bias))
            layers += [nn.BatchNorm1d(units)] if self.batch_norm else []
            layers.append(nn.ReLU())
            width = units
        return nn.Sequential(*layers), width


class Classifier(nn.Module):
    """A trained branch on the raw image, beside the stream's frozen encoder, under one head."""

    def __init__(self, layout: Layout, backbone: Backbone) -> None:
        super().__init__()
        self.encoder = shared_encoder(layout)
        self.branch, width = backbone.build(layout.shape)
        self.width = width + (self.encoder.width if self.encoder else 0)
        self.head = nn.Linear(self.width, layout.outputs, bias=backbone.bias)
        self.has_modes = backbone.batch_norm

    def train(self, mode: bool = True) -> "Classifier":
        # Walking the layers twice a step is a tenth of a small network's time.
        return super().train(mode) if self.has_modes else self

    def features(self, images: Tensor) -> Tensor:
        """What the head reads."""
        trained: Tensor = self.branch(images)
        return trained if self.encoder is None else torch.cat([self.encoder(images), trained], 1)

    def forward(self, images: Tensor) -> Tensor:
        outputs: Tensor = self.head(self.features(images))
        return outputs
