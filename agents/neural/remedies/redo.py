"""``redo``: recycles dormant units (Sokar et al., 2023)."""

from clenvs.agents.neural.diagnostics import DORMANT, dormant
from clenvs.agents.neural.networks import Networks
from clenvs.agents.neural.remedies.base import Remedy
from clenvs.agents.neural.update import Update
from clenvs.core.config import checks
from clenvs.core.config.errors import ConfigError


class ReDo(Remedy):
    """A dormant unit gets random incoming weights, and no outgoing ones.

    Args:
        threshold: The share of its layer's mean activation up to which a unit is dormant.
        period: The updates between looks.
    """

    stays_on_device = True

    def __init__(self, threshold: float = DORMANT, period: int = 100) -> None:
        self.threshold = checks.number("threshold", threshold, 0, 1)
        self.period = checks.whole("period", period, 1)

    def start(self, networks: Networks) -> None:
        if len(networks["weights"]) == 1:
            raise ConfigError("redo needs a hidden layer, whose units it renews")

    def after_update(self, update: Update) -> None:
        if (due := update.every(self.period)) is None:
            return
        chosen = update.number % self.period == 0
        for layer, hidden in enumerate(update.forward(update.inputs).hidden):
            _, inputs, units = update.parameters[layer].shape
            fresh = update.random_weights(inputs, units, chosen)
            update.renew(layer, due * dormant(update.mean(hidden), self.threshold), fresh)
