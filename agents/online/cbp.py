"""``online-cbp``: continual backpropagation, which renews the least useful hidden units."""

from typing import Any

from clenvs.agents.neural.remedies.cbp import CBP
from clenvs.agents.online.learner import Online


class OnlineCBP(Online):
    """``Online`` with the remedy ``CBP``, whose settings it takes."""

    def __init__(
        self,
        observation_space: Any,
        action_space: Any,
        seeds: Any,
        replacement: float = 1e-3,
        maturity: int = 100,
        **kwargs: Any,
    ) -> None:
        super().__init__(observation_space, action_space, seeds, **kwargs)
        self._remedies.add(CBP(replacement, maturity), self.networks)
