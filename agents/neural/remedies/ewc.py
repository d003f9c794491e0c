"""``ewc``: elastic weight consolidation (Kirkpatrick et al., 2017), with no task boundaries."""

from clenvs.agents.neural.networks import Networks, zeros
from clenvs.agents.neural.remedies.base import Remedy
from clenvs.agents.neural.remedies.penalty import add_pull
from clenvs.agents.neural.update import Update
from clenvs.core.config import checks


class EWC(Remedy):
    """Sums each update's Fisher information, and consolidates every ``period`` updates.

    Args:
        strength: The weight of the penalty.
        period: The updates between moves of the anchor to the current weights.
        decay: What is kept of the earlier importance at each.
    """

    stays_on_device = True

    def __init__(self, strength: float = 1.0, period: int = 100, decay: float = 0.9) -> None:
        self.strength = checks.number("strength", strength, 0, 1e12)
        self.period = checks.whole("period", period, 1)
        self.decay = checks.number("decay", decay, 0, 1)

    def start(self, networks: Networks) -> None:
        held = networks["weights"] + networks["biases"]
        self.fisher, self.anchor, self.pull = (list(map(zeros, held)) for _ in range(3))

    def after_update(self, update: Update) -> None:
        held = update.parameters
        update.add_fisher(self.fisher)
        add_pull(held, held, self.anchor, self.pull, -1.0)
        if (due := update.every(self.period)) is None:
            return
        parts = zip(held, self.fisher, self.anchor, self.pull, strict=True)
        for weight, fisher, anchor, pull in parts:
            stiffness = self.strength / self.period * fisher
            # An implicit step on the penalty, which can't overshoot however strong it is.
            pull.lerp_(stiffness / (1 + stiffness), due)
            anchor.lerp_(weight, due)
            fisher.mul_(1 - (1 - self.decay) * due)
