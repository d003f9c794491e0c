"""Expert Gate (Aljundi, Chakravarty and Tuytelaars, 2017)."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from clenvs.agents.neural.structure.layers import Layer
from clenvs.agents.streams.examples import Examples
from clenvs.agents.streams.routing import Routing
from clenvs.agents.streams.task_network import TaskNetwork
from clenvs.core.config import checks


class Expert(nn.Module):
    """A task's classifier, and its autoencoder of one rectified layer."""

    def __init__(self, classifier: TaskNetwork, code: int) -> None:
        super().__init__()
        pixels = math.prod(classifier.layout.shape)
        self.classifier = classifier
        self.autoencoder = nn.Sequential(Layer((code, pixels)), nn.ReLU(), Layer((pixels, code)))

    def error(self, standardised: Tensor) -> Tensor:
        """The cross-entropy of each image's reconstruction, after a sigmoid."""
        wanted = standardised.flatten(1).sigmoid()
        rebuilt = self.autoencoder(wanted - 0.5)
        return functional.binary_cross_entropy_with_logits(rebuilt, wanted, reduction="none").sum(1)


class ExpertGate(Routing):
    """An image goes to the expert whose autoencoder, of ``code`` units, rebuilds it best.

    A new expert's layers start from those of the expert that suits its first batch best. The
    paper's autoencoders read a pretrained network's features; ours read pixels, standardised by
    the lifetime's first batch. We always fine-tune, where the paper uses LwF for close relatives.
    """

    exact = True

    def __init__(self, *args: Any, code: int = 32, **kwargs: Any) -> None:
        self.code = checks.whole("code", code, 1, 1 << 16)
        super().__init__(*args, **kwargs)
        self.mean, self.deviation = 0.0, 1.0
        #: For each task but the first, the task whose expert it started from.
        self.relatives: dict[int, int] = {}

    def planned_weights(self) -> int:
        return super().planned_weights() + 2 * self.code * math.prod(self.layout.shape)

    def build(self) -> nn.Module:
        return nn.ModuleDict()

    def begin_task(self, task: int) -> None:
        expert = Expert(TaskNetwork(self.layout, self.backbone, heads=1), self.code)
        self.network[str(task)] = expert.to(self.device)

    def own(self, task: int) -> Any:
        return self.network[str(task)]

    def logits(self, images: Tensor, task: Any) -> Tensor:
        logits: Tensor = self.own(task).classifier(images, 0)
        return logits

    def misfit(self, images: Tensor) -> Tensor:
        """The reconstruction error."""
        standardised = self._standardised(images)
        return torch.stack([self.own(task).error(standardised) for task in self.seen])

    def train(self, batch: Examples) -> None:
        if self.optimizer is None:
            self._start(batch)
        super().train(batch)

    def loss(self, batch: Examples) -> Tensor:
        error: Tensor = self.own(batch.task).error(self._standardised(batch.images)).mean()
        return super().loss(batch) + error

    def capacity(self) -> float:
        return 1.0

    @torch.no_grad()
    def _start(self, batch: Examples) -> None:
        if len(self.seen) == 1:
            self.mean = float(batch.images.mean())
            self.deviation = float(batch.images.std(correction=0)) or 1.0
            return
        relative = self.seen[int(self.misfit(batch.images)[:-1].mean(1).argmin())]
        self.relatives[batch.task] = relative
        layers = self.own(relative).classifier.layers
        self.own(batch.task).classifier.layers.load_state_dict(layers.state_dict())

    def _standardised(self, images: Tensor) -> Tensor:
        return (images - self.mean) / self.deviation
