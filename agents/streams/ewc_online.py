"""Online EWC (Schwarz et al., 2018)."""

from typing import Any

from clenvs.agents.streams.ewc import EWC
from clenvs.agents.streams.examples import Examples
from clenvs.core import checks


class OnlineEWC(EWC):
    """One anchor, at the latest task's end. Older importance fades by ``decay`` at each task."""

    def __init__(self, *args: Any, decay: float = 0.8, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.decay = checks.number("decay", decay, 0, 1)

    def end_task(self, task: int, examples: Examples) -> None:
        self.penalty.consolidate(self.weights, self.fisher(examples), self.decay)
