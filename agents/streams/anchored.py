"""What the methods with a quadratic penalty share."""

from collections.abc import Mapping
from typing import Any, ClassVar

from clenvs.agents.neural.remedies.penalty import QuadraticPenalty
from clenvs.agents.streams.examples import Examples
from clenvs.agents.streams.finetune import Finetune
from clenvs.core.config import checks


class Anchored(Finetune):
    """A method that pulls each weight back, by its importance, to where earlier tasks left it."""

    #: The default ``strength`` in each scenario: that of van de Ven and Tolias's Split MNIST.
    strengths: ClassVar[Mapping[str, float]]

    def __init__(self, *args: Any, strength: float | None = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        strength = self.strengths[self.layout.scenario] if strength is None else strength
        self.penalty = QuadraticPenalty(checks.number("strength", strength))

    def before_step(self, batch: Examples) -> None:
        self.penalty.add_gradient(self.weights)
