"""``CL/Spectrum-v0``."""

import numpy as np
from gymnasium import spaces

from clenvs.core.batches import Array, Batch
from clenvs.core.kernels.loops import Rules
from clenvs.domains.parts.one_step.base import OneStepDomain, observe
from clenvs.domains.spectrum import wording
from clenvs.domains.spectrum.rules import OBSERVATION, STATE, TABLES, begin, step, target
from clenvs.domains.spectrum.world import BINS


class Spectrum(OneStepDomain):
    """Mark every bin of a resident transmitter, from one noisy scan in which most are silent."""

    state, layout = STATE, OBSERVATION
    tables, rules = TABLES, Rules(begin, step, observe, target=target)
    phase_length = 80
    short_length = 90
    window = 10

    def __init__(self, size: int) -> None:
        super().__init__(size, spaces.MultiBinary(BINS))

    def parameters(self, lanes: Array) -> dict[str, Batch]:
        senders = self.states["transmitters"]
        start, width = senders["start"][lanes], senders["width"][lanes]
        return {
            **self.fields(lanes, "resident"),
            "centre": np.where(width > 0, start + (width - 1) / 2, 0.0),
            "width": width,
            **{name: senders[name][lanes] for name in ("power", "duty", "period")},
        }

    def luck(self, lanes: Array) -> dict[str, Batch]:
        return {**self.fields(lanes, "on_air"), "floor_db": self.states["floor"][lanes] / 10}

    def describe(self, lane: int) -> str:
        view, reward = self.views[lane], self.states["reward"][lane]
        scan = wording.scan(view)
        return scan if np.isnan(reward) else f"{scan}\n{wording.feedback(view, reward)}"

    def picture(self, lane: int) -> Array:
        from clenvs.domains.spectrum.drawing import picture

        return picture(self.states[lane], self.views[lane])
