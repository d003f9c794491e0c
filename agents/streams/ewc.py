"""Elastic weight consolidation (Kirkpatrick et al., 2017)."""

from collections.abc import Mapping
from typing import Any, ClassVar

from torch import Tensor

from clenvs.agents.remedies.fisher import categorical_scores, diagonal_fisher
from clenvs.agents.remedies.penalty import QuadraticPenalty
from clenvs.agents.streams.examples import Examples
from clenvs.agents.streams.finetune import Finetune
from clenvs.agents.streams.loop import CHUNK
from clenvs.core import checks


class Anchored(Finetune):
    """A method that pulls each weight back, by its importance, to where earlier tasks left it."""

    #: The default ``strength`` in each scenario: van de Ven's, for Split MNIST.
    strengths: ClassVar[Mapping[str, float]]

    def __init__(self, *args: Any, strength: float | None = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        strength = self.strengths[self.layout.scenario] if strength is None else strength
        self.penalty = QuadraticPenalty(checks.number("strength", strength))

    def before_step(self, batch: Examples) -> None:
        self.penalty.add_gradient(self.weights)


class EWC(Anchored):
    """Importance is the Fisher information on ``samples`` images, and each task has its anchor."""

    strengths: ClassVar[Mapping[str, float]] = {"task": 1e5, "domain": 1e10, "class": 1e9}

    def __init__(self, *args: Any, samples: int = 4096, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.task_examples = checks.whole("samples", samples, 1)

    def end_task(self, task: int, examples: Examples) -> None:
        self.penalty.consolidate(self.weights, self.fisher(examples), keep_anchors=True)

    def fisher(self, examples: Examples) -> list[Tensor]:
        """The diagonal of the Fisher information, with the exact expectation over labels."""
        # The scales of batch normalisation cost a backward pass over the batch for each image.
        batches = examples.split(8 if self.backbone.batch_norm else CHUNK)
        return diagonal_fisher(
            self.network, lambda b: categorical_scores(self.logits(b.images, b.task)), batches
        )
