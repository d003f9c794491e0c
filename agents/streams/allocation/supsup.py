"""Supermasks in superposition (Wortsman et al., 2020)."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from clenvs.agents.neural.structure.freezing import freeze
from clenvs.agents.neural.structure.layers import activate, affine, along, initial
from clenvs.agents.neural.structure.masking import LearnedMasks
from clenvs.agents.streams.allocation.masks import Masking
from clenvs.agents.streams.encoders import shared_encoder
from clenvs.agents.streams.examples import Examples
from clenvs.agents.streams.networks import Backbone
from clenvs.agents.streams.routing import Routing
from clenvs.core.config import checks
from clenvs.domains.streams.layout import Layout


class RandomNetwork(nn.Module):
    """Weights of one size and random signs, the output layer's too. It has no biases."""

    def __init__(self, layout: Layout, backbone: Backbone, outputs: int, density: float) -> None:
        super().__init__()
        self.encoder = shared_encoder(layout)
        *shapes, last = backbone.shapes(layout.shape, outputs)
        shapes.append((outputs, math.prod(last[1:]) + (self.encoder.width if self.encoder else 0)))
        sizes = [math.sqrt(2 / density / math.prod(shape[1:])) for shape in shapes]
        self.signs = nn.ParameterList(
            torch.where(torch.rand(shape) < 0.5, -size, size)
            for shape, size in zip(shapes, sizes, strict=True)
        )
        #: A task has nothing to itself but its normalisation.
        self.heads: Any = nn.ModuleList(backbone.norms() for _ in range(layout.tasks))
        freeze(self)

    @property
    def weights(self) -> list[Tensor]:
        return list(self.signs)

    def forward(
        self, images: Tensor, subnetworks: dict[int, list[Tensor]], shares: Tensor | None = None
    ) -> Tensor:
        """The outputs of one subnetwork, or of several mixed by each image's ``shares``."""
        features, last = images, len(self.signs) - 1
        for depth in range(last + 1):
            if depth == last and self.encoder is not None:
                features = torch.cat([features.flatten(1), self.encoder(images)], 1)
            parts = []
            for row, (task, weights) in enumerate(subnetworks.items()):
                part, norms = affine(features, weights[depth]), self.heads[task]
                part = norms[depth](part) if depth < len(norms) else part
                parts.append(part if shares is None else part * along(shares[row], 0, part))
            features = sum(parts[1:], parts[0])
            features = features if depth == last else activate(features)
        return features


class SupSup(Routing, Masking):
    """The weights stay random, and a task is a mask on the share ``density`` of each layer.

    To infer the task it mixes all the masks equally, and takes the one whose share would lower
    the outputs' entropy fastest: the paper's one-shot rule, on each image alone. ``spare`` outputs
    that are never the answer make that surer. A new task is announced by the stream, not detected.
    """

    def __init__(self, *args: Any, density: float = 0.5, spare: int = 90, **kwargs: Any) -> None:
        self.density = checks.number("density", checks.positive("density", density), 0, 1)
        self.spare = checks.whole("spare", spare, 0, 1 << 16)
        super().__init__(*args, **kwargs)

    def planned_weights(self) -> int:
        return super().planned_weights() + self.spare * (self.backbone.widths or (0,))[-1]

    def build(self) -> nn.Module:
        outputs = self.layout.classes + self.spare
        return RandomNetwork(self.layout, self.backbone, outputs, self.density)

    def begin_task(self, task: int) -> None:
        scores = [initial(weight.shape).to(self.device) for weight in self.network.weights]
        self.learning = LearnedMasks(self.network.weights, scores, self.density)

    def trainable(self) -> list[Any]:
        assert self.learning
        return [*super().trainable(), *self.learning.scores]

    def logits(self, images: Tensor, task: Any) -> Tensor:
        outputs: Tensor = self.network(images, {task: self.subnetwork(task)})
        return outputs[:, : self.layout.classes]

    def loss(self, batch: Examples) -> Tensor:
        outputs = self.network(batch.images, {batch.task: self.subnetwork(batch.task)})
        return self.error(outputs, batch.labels % self.layout.classes)

    def misfit(self, images: Tensor) -> Tensor:
        """The gradient of the entropy by each task's share."""
        subnetworks = {task: self.subnetwork(task) for task in self.seen}
        shares = images.new_full((len(self.seen), len(images)), 1 / len(self.seen))
        with torch.enable_grad():
            log_probs = self.network(images, subnetworks, shares.requires_grad_()).log_softmax(1)
            return torch.autograd.grad(-(log_probs.exp() * log_probs).sum(), shares)[0]
