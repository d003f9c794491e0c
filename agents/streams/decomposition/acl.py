"""Adversarial continual learning (Ebrahimi, Meier, Calandra, Darrell and Rohrbach, 2020)."""

from collections.abc import Mapping
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from clenvs.agents.neural.structure.freezing import freeze
from clenvs.agents.neural.structure.layers import Layer, activate
from clenvs.agents.streams.examples import Examples
from clenvs.agents.streams.networks import Backbone
from clenvs.agents.streams.structured import Structured
from clenvs.agents.streams.task_network import Trunk
from clenvs.core.config import checks
from clenvs.core.kernels.devices import upload
from clenvs.domains.streams.layout import Layout

#: The width of the discriminator's two hidden layers.
JUDGE = 64
#: A private module's layers are this many times narrower than the shared one's.
NARROWER = 4


class Private(nn.Module):
    """A task's own features, and the head that reads them beside ``more`` others."""

    def __init__(self, layout: Layout, backbone: Backbone, more: int) -> None:
        super().__init__()
        narrow = backbone.resized(-(-width // NARROWER) for width in backbone.widths)
        self.branch, width = narrow.build(layout.shape)
        self.head = Layer((layout.classes, width + more), backbone.bias)


class Factored(Trunk):
    """The shared module, the private ones, and the discriminator, whose last class is noise."""

    def __init__(self, layout: Layout, backbone: Backbone, latent: int) -> None:
        super().__init__(layout, backbone, heads=0)
        self.layers, self.privates = self.new_layers(), nn.ModuleDict()
        self.narrow = Layer(backbone.shapes(layout.shape, latent)[-1], backbone.bias)
        hidden = Layer((JUDGE, latent)), nn.LeakyReLU(), Layer((JUDGE, JUDGE)), nn.LeakyReLU()
        self.discriminator = nn.Sequential(*hidden, Layer((layout.tasks + 1, JUDGE)))
        freeze(self.discriminator)  # but for its own steps

    def shared(self, images: Tensor) -> Tensor:
        """The shared features. They are bounded, or else the adversary would just inflate them."""
        for layer in self.layers:
            images = activate(layer(images))
        return torch.tanh(self.narrow(images))


class ACL(Structured):
    """A head reads ``latent`` shared features and a task's private ones, which are then frozen.

    A discriminator learns to tell the task from the shared features, and they learn from its
    reversed gradient, weighted by ``adversarial``. ``orthogonality`` weighs the difference loss.

    It rehearses ``samples`` examples of each task, which the paper makes optional. At 0 the
    discriminator meets one task at a time, and the shared features go on revealing the task. Each
    player takes one step a batch, the discriminator with an Adam of its own. Heads are linear, and
    the shared module has no normalisation.
    """

    certifying: ClassVar[Mapping[str, Any]] = {"holdout": 1000}

    def __init__(
        self,
        *args: Any,
        adversarial: float = 0.05,
        orthogonality: float = 0.1,
        latent: int = 16,
        samples: int = 256,
        **kwargs: Any,
    ) -> None:
        self.latent = checks.whole("latent", latent, 1, 1 << 16)
        super().__init__(*args, **kwargs)
        self.adversarial = checks.number("adversarial", adversarial)
        self.orthogonality = checks.number("orthogonality", orthogonality)
        self.task_examples = checks.whole("samples", samples)
        self.rehearses = self.task_examples > 0
        self.kept: list[Examples] = []
        # A discriminator that lags behind makes the two players circle.
        judged = self.network.discriminator.parameters()
        self.judging = torch.optim.Adam(judged, 5 * self.lr, betas=(0.5, 0.99), fused=True)

    def planned_weights(self) -> int:
        return super().planned_weights() + self.latent * (self.backbone.widths or (0,))[-1]

    def build(self) -> nn.Module:
        return Factored(self.layout, self.backbone, self.latent)

    def begin_task(self, task: int) -> None:
        encoder = self.network.encoder
        private = Private(
            self.layout, self.backbone, self.latent + (encoder.width if encoder else 0)
        )
        self.network.privates[str(task)] = private.to(self.device)

    def own(self, task: int) -> Any:
        return self.network.privates[str(task)]

    def logits(self, images: Tensor, task: Any) -> Tensor:
        return self._read(images, task, self.network.shared(images))[0]

    def loss(self, batch: Examples) -> Tensor:
        batches = [*map(self._recall, self.kept), batch]
        shared = self.network.shared(torch.cat([each.images for each in batches]))
        shared = shared.split([len(each.labels) for each in batches])
        errors = []
        for (images, labels, task), features in zip(batches, shared, strict=True):
            logits, private = self._read(images, task, features)
            errors.append(self.error(logits, labels % self.layout.classes))
        loss = errors.pop() + self.orthogonality * difference(shared[-1], private)
        rehearsed = torch.stack(errors).mean() if errors else 0.0
        contest = self._contest(shared, [each.task for each in batches])
        return loss + rehearsed - self.adversarial * contest

    def end_task(self, task: int, examples: Examples) -> None:
        if len(examples.labels):
            self.kept.append(Examples.join([examples]))  # a copy, which holds no more than these

    def capacity(self) -> float:
        return 1.0

    def _recall(self, kept: Examples) -> Examples:
        count = -(-self.layout.batch_size // len(self.kept))
        return kept.take(upload(self.rng.integers(len(kept.labels), size=count), self.device))

    def _read(self, images: Tensor, task: int, shared: Tensor) -> tuple[Tensor, Tensor]:
        """A task's logits, and its private features."""
        own, encoded = self.own(task), self.network.encode(images)
        features = [shared, own.branch(images)] + ([] if encoded is None else [encoded])
        return own.head(torch.cat(features, 1)), features[1]

    def _contest(self, shared: tuple[Tensor, ...], tasks: list[int]) -> Tensor:
        """Train the discriminator on equal parts of each task and of noise. Returns the loss that
        it then has in telling the tasks apart, which the shared module raises.
        """
        discriminator, count = self.network.discriminator, min(map(len, shared))
        real = torch.cat([features[:count] for features in shared])
        noise = upload(self.rng.standard_normal((count, self.latent)), self.device, torch.float32)
        truth = upload([*tasks, self.layout.tasks], self.device).repeat_interleave(count)
        discriminator.requires_grad_()
        functional.cross_entropy(discriminator(torch.cat([real.detach(), noise])), truth).backward()
        self.judging.step()
        freeze(discriminator)
        return functional.cross_entropy(discriminator(real)[:, :-1], truth[:-count])


def difference(shared: Tensor, private: Tensor) -> Tensor:
    """The mean square of the products of shared and private features, each image's of length 1."""
    return (functional.normalize(shared).T @ functional.normalize(private)).square().mean()
