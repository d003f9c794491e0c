"""``CL/Cohort-v0``."""

import numpy as np
from gymnasium import spaces

from clenvs.core.batches import Array, Batch
from clenvs.core.kernels.loops import Rules
from clenvs.domains.cohort import wording
from clenvs.domains.cohort.rules import OBSERVATION, STATE, TABLES, begin, step
from clenvs.domains.cohort.world import HORIZONS, N_COHORTS
from clenvs.domains.parts.one_step.base import OneStepDomain, observe


class Cohort(OneStepDomain):
    """Estimate every cohort's survival, from a biased study that covers only a few of them."""

    state, layout = STATE, OBSERVATION
    tables, rules = TABLES, Rules(begin, step, observe)
    phase_length = 60
    short_length = 20
    window = 10

    def __init__(self, size: int) -> None:
        super().__init__(size, spaces.Box(-1.0, 1.0, (N_COHORTS * len(HORIZONS),), np.float32))

    def parameters(self, lanes: Array) -> dict[str, Batch]:
        return self.fields(lanes, "mix", "weibull_shape", "weibull_scale", "levels", "survival")

    def luck(self, lanes: Array) -> dict[str, Batch]:
        return self.fields(lanes, "enrolled")

    def describe(self, lane: int) -> str:
        report, reward = wording.report(self.views[lane]), self.states["reward"][lane]
        return report if np.isnan(reward) else f"{report}\n{wording.feedback(reward)}"

    def picture(self, lane: int) -> Array:
        from clenvs.domains.cohort.drawing import picture

        return picture(self.states[lane], self.views[lane])
