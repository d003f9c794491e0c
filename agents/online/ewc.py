"""``online-ewc``: elastic weight consolidation that needs no task boundaries."""

from typing import Any

from clenvs.agents.neural.remedies.base import Remedy
from clenvs.agents.neural.remedies.ewc import EWC
from clenvs.agents.online.learner import Online


class OnlineEWC(Online):
    """``Online`` with the remedy ``EWC``, whose settings it takes."""

    def __init__(
        self,
        observation_space: Any,
        action_space: Any,
        seeds: Any,
        strength: float = 30.0,
        period: int = 50,
        decay: float = 0.9,
        **kwargs: Any,
    ) -> None:
        self.strength, self.period, self.decay = strength, period, decay
        super().__init__(observation_space, action_space, seeds, **kwargs)

    def _own_remedies(self) -> list[Remedy]:
        return [EWC(self.strength, self.period, self.decay)]
