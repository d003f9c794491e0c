"""The reference agents of ``CL/Cohort-v0``."""

from clenvs.agents.scripted.cohort.model import MetaAnalysis
from clenvs.agents.scripted.one_step.recall import Memoryless, Recalling
from clenvs.core.agent.base import BatchAgent
from clenvs.core.batches import Array, Batch, Info
from clenvs.domains.cohort.rules import to_action


class Heuristic(Memoryless):
    """Shrinks this study's estimates towards a typical population, and extends them."""

    model = MetaAnalysis()


class Adaptive(Recalling):
    """Pools the studies of each concept."""

    model = MetaAnalysis()


class Stubborn(Adaptive):
    """Pools every study that it has ever seen."""

    handles_drift = False


class Forgetful(Adaptive):
    """Pools the last few studies."""

    span = 4


class Oracle(BatchAgent):
    """Answers with the true survival, which it is told."""

    privileged = True

    def act(self, observations: Batch, info: Info, lanes: Array) -> Array:
        return to_action(self.told["survival"][lanes])
