"""``online-cbp``: continual backpropagation, which renews the least useful hidden units."""

from typing import Any

from clenvs.agents.neural.remedies.base import Remedy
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
        self.replacement, self.maturity = replacement, maturity
        super().__init__(observation_space, action_space, seeds, **kwargs)

    def _own_remedies(self) -> list[Remedy]:
        return [CBP(self.replacement, self.maturity)]
