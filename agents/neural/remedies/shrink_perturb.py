"""``shrink-perturb``: scales the weights down a little, and adds noise (Ash and Adams, 2020)."""

from clenvs.agents.neural.remedies.base import Remedy
from clenvs.agents.neural.update import Update
from clenvs.core.config import checks


class ShrinkPerturb(Remedy):
    """The noise is a new network's weights, scaled. Biases only shrink.

    Args:
        shrink: The share of each parameter that is taken away.
        perturb: The scale of the noise.
        period: The updates between two times.
    """

    stays_on_device = True

    def __init__(self, shrink: float = 0.01, perturb: float = 0.01, period: int = 10) -> None:
        self.shrink = checks.number("shrink", shrink, 0, 1)
        self.perturb = checks.number("perturb", perturb, 0, 1)
        self.period = checks.whole("period", period, 1)

    def after_update(self, update: Update) -> None:
        if (due := update.every(self.period)) is None:
            return
        for parameter in update.parameters:
            parameter.mul_(1 - self.shrink * due)
        chosen = update.number % self.period == 0
        for weight in update.networks["weights"]:
            noise = update.random_weights(weight.shape[1], weight.shape[2], chosen)
            weight.add_(noise, alpha=self.perturb)
