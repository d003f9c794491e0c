"""``CL/Sales-v0``."""

import numpy as np
from gymnasium import spaces

from clenvs.core.batches import Array, Batch
from clenvs.core.kernels.loops import Rules
from clenvs.domains.parts.one_step.base import OneStepDomain, observe
from clenvs.domains.sales import wording
from clenvs.domains.sales.rules import HORIZON, OBSERVATION, STATE, TABLES, begin, step, target
from clenvs.domains.sales.world import COEFFICIENTS, PRODUCTS


class Sales(OneStepDomain):
    """Forecast five weeks of a store's sales, of the products that are shown and of the rest."""

    state, layout = STATE, OBSERVATION
    tables, rules = TABLES, Rules(begin, step, observe, target=target)
    phase_length = 100
    short_length = 12
    window = 10

    def __init__(self, size: int) -> None:
        super().__init__(size, spaces.Box(-1.0, 1.0, (HORIZON * PRODUCTS,), np.float32))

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
