"""``online-ewc``: elastic weight consolidation that needs no task boundaries."""

from typing import Any

from torch import Tensor

from clenvs.agents.neural.networks import Activations, Networks
from clenvs.agents.neural.remedies.ewc import EWC
from clenvs.agents.online.learner import Online

_STATE = "fisher", "anchor", "pull"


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
        ewc = EWC(strength, period, decay)
        self.strength, self.period, self.decay = ewc.strength, ewc.period, ewc.decay
        ewc.start(self.networks)
        self.networks |= {name: vars(ewc)[name] for name in _STATE}

    def remedy(
        self, nets: Networks, lessons: dict[str, Tensor], flow: Activations, gains: Any
    ) -> None:
        ewc = EWC(self.strength, self.period, self.decay)  # a subclass may change them as it goes
        vars(ewc).update({name: nets[name] for name in _STATE})
        ewc.after_update(self._shown(nets, lessons, flow, gains))
