"""Elastic weight consolidation (Kirkpatrick et al., 2017)."""

from collections.abc import Mapping
from typing import Any, ClassVar

from torch import Tensor

from clenvs.agents.neural.remedies.fisher import categorical_scores, diagonal_fisher
from clenvs.agents.streams.anchored import Anchored
from clenvs.agents.streams.examples import Examples
from clenvs.agents.streams.loop import CHUNK
from clenvs.core.config import checks


class EWC(Anchored):
    """Importance is the Fisher information on ``samples`` images, and each task has its anchor.

    As in van de Ven and Tolias (2019), it is that of each image's likeliest label. With
    ``exact_fisher`` it is the expectation over labels, which is larger and needs less ``strength``.
    """

    strengths: ClassVar[Mapping[str, float]] = {"task": 1e7, "domain": 1e6, "class": 1e8}

    def __init__(
        self, *args: Any, samples: int = 12_000, exact_fisher: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        self.task_examples = checks.whole("samples", samples, 1)
        self.exact_fisher = checks.flag("exact_fisher", exact_fisher)

    def end_task(self, task: int, examples: Examples) -> None:
        self.penalty.consolidate(self.weights, self.fisher(examples), keep_anchors=True)

    def fisher(self, examples: Examples) -> list[Tensor]:
        """The diagonal of the Fisher information."""
        # The scales of batch normalisation cost a backward pass over the batch for each image.
        batches = examples.split(8 if self.backbone.batch_norm else CHUNK)
        return diagonal_fisher(self.network, self._scores, batches)

    def _scores(self, batch: Examples) -> Tensor:
        logits = self.logits(batch.images, batch.task)
        return categorical_scores(logits) if self.exact_fisher else logits.log_softmax(1).amax(1)
