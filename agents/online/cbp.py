"""``online-cbp``: continual backpropagation, which renews the least useful hidden units."""

from typing import Any

from torch import Tensor

from clenvs.agents.neural.networks import Activations, Networks
from clenvs.agents.neural.remedies.cbp import CBP
from clenvs.agents.online.learner import Online

_STATE = "age", "utility", "activity"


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
        cbp = CBP(replacement, maturity)
        self.replacement, self.maturity = cbp.replacement, cbp.maturity
        cbp.start(self.networks)
        self.networks |= {name: vars(cbp)[name] for name in _STATE}

    def remedy(self, nets: Networks, lessons: dict[str, Tensor], flow: Activations, _: Any) -> None:
        cbp = CBP(self.replacement, self.maturity)  # a subclass may change them as it goes
        vars(cbp).update({name: nets[name] for name in _STATE})
        cbp.after_update(self._shown(nets, lessons, flow))
