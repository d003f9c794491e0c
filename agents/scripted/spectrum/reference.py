"""The reference agents of ``CL/Spectrum-v0``."""

from clenvs.agents.scripted.one_step.recall import Memoryless, Recalling
from clenvs.agents.scripted.spectrum.model import Occupancy
from clenvs.core.agent.base import BatchAgent
from clenvs.core.batches import Array, Batch, Info


class Heuristic(Memoryless):
    """Marks the signals that it detects in this scan."""

    model = Occupancy()


class Adaptive(Recalling):
    """Keeps an occupancy map for each concept."""

    model = Occupancy()


class Stubborn(Adaptive):
    """Keeps one map for ever."""

    handles_drift = False


class Forgetful(Adaptive):
    """Maps the last few scans."""

    span = 4


class Oracle(BatchAgent):
    """Marks the resident bins, which it is told."""

    privileged = True

    def act(self, observations: Batch, info: Info, lanes: Array) -> Array:
        marks: Array = self.told["resident"][lanes]
        return marks
