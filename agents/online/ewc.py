"""``online-ewc``: elastic weight consolidation that needs no task boundaries."""

from typing import Any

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
        super().__init__(observation_space, action_space, seeds, **kwargs)
        self._remedies.add(EWC(strength, period, decay), self.networks)
