"""Online EWC (Schwarz et al., 2018)."""

from collections.abc import Mapping
from typing import Any, ClassVar

from clenvs.agents.streams.ewc import EWC
from clenvs.agents.streams.examples import Examples
from clenvs.core.config import checks


class OnlineEWC(EWC):
    """One anchor, at the latest task's end. Older importance fades by ``decay`` at each task."""

    # The published strengths times the decay, which the authors apply to the penalty as well.
    strengths: ClassVar[Mapping[str, float]] = {"task": 8e7, "domain": 7e7, "class": 8e8}
    decays: ClassVar[Mapping[str, float]] = {"task": 0.8, "domain": 0.7, "class": 0.8}

    def __init__(self, *args: Any, decay: float | None = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        decay = self.decays[self.layout.scenario] if decay is None else decay
        self.decay = checks.number("decay", decay, 0, 1)

    def end_task(self, task: int, examples: Examples) -> None:
        self.penalty.consolidate(self.weights, self.fisher(examples), self.decay)
