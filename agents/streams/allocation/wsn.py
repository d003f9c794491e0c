"""Winning subnetworks (Kang et al., 2022)."""

from typing import Any

from clenvs.agents.neural.structure.freezing import Freezer
from clenvs.agents.neural.structure.layers import initial
from clenvs.agents.neural.structure.masking import LearnedMasks
from clenvs.agents.streams.allocation.masks import Masking
from clenvs.agents.streams.examples import Examples
from clenvs.core.config import checks


class WSN(Masking):
    """A task uses the share ``density`` of each layer with the highest scores, and learns both.

    It may choose weights that earlier tasks chose, but can't change them. The scores carry over
    from task to task. The paper's networks have no biases: ours stand still after the first task.
    Masks are kept at a bit a weight, without the paper's Huffman coding.
    """

    def __init__(self, *args: Any, density: float = 0.3, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.density = checks.number("density", checks.positive("density", density), 0, 1)
        with self.seeded():
            self.scores = [initial(weight.shape).to(self.device) for weight in self.network.weights]

    def begin_task(self, task: int) -> None:
        self.check_room(task, "lower density, or widen hidden")
        self.learning = LearnedMasks(self.network.weights, self.scores, self.density)
        self.freezer = Freezer(self.network.weights, self.used())

    def trainable(self) -> list[Any]:
        return [*super().trainable(), *self.scores]

    def end_task(self, task: int, examples: Examples) -> None:
        super().end_task(task, examples)
        for bias in self.network.biases:
            bias.requires_grad_(False)
