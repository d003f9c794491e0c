"""``cbp``: continual backpropagation (Dohare et al., 2024) renews the least useful units."""

import torch

from clenvs.agents.neural.networks import Networks, zeros
from clenvs.agents.neural.remedies.base import Remedy
from clenvs.agents.neural.update import Update
from clenvs.core.config import checks
from clenvs.core.config.errors import ConfigError
from clenvs.core.kernels.arrays import Numbers, cast, maybe_any

_DECAY = 0.99


class CBP(Remedy):
    """A unit's utility is a running mean of its activation times the size of its outgoing weights.

    A renewed unit gets random incoming weights and no outgoing ones, and leaves its mean
    contribution in the next layer's biases.

    Args:
        replacement: The share of a layer that is renewed in an update, one unit at the most.
        maturity: The updates for which a new unit is safe.
    """

    stays_on_device = True

    def __init__(self, replacement: float = 1e-3, maturity: int = 100) -> None:
        self.replacement = checks.number("replacement", replacement, 0, 1)
        self.maturity = checks.whole("maturity", maturity, 1, 1 << 23)

    def start(self, networks: Networks) -> None:
        if not (hidden := networks["biases"][:-1]):
            raise ConfigError("cbp needs a hidden layer, whose units it renews")
        self.age, self.utility, self.activity = (list(map(zeros, hidden)) for _ in range(3))

    def after_update(self, update: Update) -> None:
        for layer, age in enumerate(self.age):
            active = update.mean(update.activations.hidden[layer])
            outgoing = update.architecture.outgoing(layer, update.networks["weights"])
            self.activity[layer].lerp_(active, 1 - _DECAY)
            self.utility[layer].lerp_(active * outgoing.abs().sum((1, 3))[:, None], 1 - _DECAY)
            age += 1
            rate, number = self.replacement * age.shape[2], cast(update.number, float)
            if maybe_any(due := number * rate // 1 > (number - 1) * rate // 1):
                self._renew(update, layer, due)

    def _renew(self, update: Update, layer: int, due: Numbers) -> None:
        age, utility, activity = self.age[layer], self.utility[layer], self.activity[layer]
        weights, biases = update.networks["weights"], update.networks["biases"]
        filled, mature = 1 - _DECAY**age, age >= self.maturity  # the means start at 0
        weakest = (utility / filled).masked_fill(~mature, torch.inf).argmin(2, keepdim=True)
        chosen = torch.zeros_like(age).scatter_(2, weakest, update.upload(due[:, None, None]))
        chosen *= mature
        outgoing = update.architecture.outgoing(layer, weights).sum(1)
        biases[layer + 1].baddbmm_(chosen * activity / filled, outgoing)
        update.renew(layer, chosen, update.random_weights(weights[layer].shape[1], 1, due))
        for own in (age, utility, activity):
            own.mul_(1 - chosen)
