"""``l2-init``: a penalty on the distance from the first weights (Kumar et al., 2023)."""

from clenvs.agents.neural.networks import Networks
from clenvs.agents.neural.remedies.base import Remedy
from clenvs.agents.neural.update import Update
from clenvs.core.config import checks


class L2Init(Remedy):
    """Adds ``strength / 2 * sum((parameter - first) ** 2)`` to the loss."""

    stays_on_device = True

    def __init__(self, strength: float = 1e-3) -> None:
        self.strength = checks.number("strength", strength)

    def start(self, networks: Networks) -> None:
        self.first = [each.clone() for each in networks["weights"] + networks["biases"]]

    def before_step(self, update: Update) -> None:
        for gradient, now, first in zip(
            update.gradients, update.parameters, self.first, strict=True
        ):
            gradient.add_(now - first, alpha=self.strength)
