"""``CL/Cohort-v0``."""

import numpy as np
from gymnasium import spaces

from clenvs.core.batches import Array, Batch
from clenvs.domains.cohort import rules, wording
from clenvs.domains.cohort.world import HORIZONS, N_COHORTS
from clenvs.domains.one_step.base import OneStepDomain


class Cohort(OneStepDomain):
    """Estimate every cohort's survival, from a biased study that covers only a few of them."""

    state, layout = rules.STATE, rules.OBSERVATION
    phase_length = 60
    short_length = 20
    window = 10

    def __init__(self, size: int) -> None:
        super().__init__(size)
        self.action_space = spaces.Box(-1.0, 1.0, (N_COHORTS * len(HORIZONS),), np.float32)

    def pose(self, lanes: Array, cursors: Array) -> None:
        rules.study(self.states, self.views, lanes, cursors)

    def score(self, lanes: Array, actions: Array) -> Array:
        return rules.score(self.states, self.views, lanes, actions)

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
