"""``CL/Sales-v0``."""

import numpy as np
from gymnasium import spaces

from clenvs.core.batches import Array, Batch
from clenvs.domains.one_step.base import OneStepDomain
from clenvs.domains.sales import counts, rules, wording
from clenvs.domains.sales.world import COEFFICIENTS, PRODUCTS


class Sales(OneStepDomain):
    """Forecast five weeks of a store's sales, of the products that are shown and of the rest."""

    state, layout = rules.STATE, rules.OBSERVATION
    phase_length = 100
    short_length = 12
    window = 10

    def __init__(self, size: int) -> None:
        super().__init__(size)
        self.action_space = spaces.Box(-1.0, 1.0, (rules.HORIZON * PRODUCTS,), np.float32)

    def pose(self, lanes: Array, cursors: Array) -> None:
        rules.visit(self.states, self.views, lanes, cursors, counts.TABLE)

    def score(self, lanes: Array, actions: Array) -> Array:
        return rules.score(self.states, self.views, lanes, actions)

    def target(self, lanes: Array) -> tuple[Array, Array]:
        return self.feedback(rules.reveal, lanes)

    def parameters(self, lanes: Array) -> dict[str, Batch]:
        return self.fields(lanes, *COEFFICIENTS, "store_cluster", "product_cluster")

    def luck(self, lanes: Array) -> dict[str, Batch]:
        return self.fields(lanes, "future")

    def describe(self, lane: int) -> str:
        view = self.views[lane]
        feedback = [wording.feedback(view, self.states["reward"][lane])] if view["scored"] else []
        return "\n".join([wording.report(view), *feedback])

    def picture(self, lane: int) -> Array:
        from clenvs.domains.sales.drawing import picture

        return picture(self.states[lane], self.views[lane])
