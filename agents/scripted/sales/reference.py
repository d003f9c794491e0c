"""The reference agents of ``CL/Sales-v0``."""

import numpy as np

from clenvs.agents.scripted.one_step.recall import Memoryless, Recalling
from clenvs.agents.scripted.sales.model import Demand, coefficients, predict
from clenvs.core.agent.base import BatchAgent
from clenvs.core.batches import Array, Batch, Info, take
from clenvs.core.kernels.jit import kernel
from clenvs.domains.parts.one_step.base import named
from clenvs.domains.sales import counts
from clenvs.domains.sales.rules import OBSERVATION, to_action


class Heuristic(Memoryless):
    """Fits the sales that are shown, and forecasts a typical product for the rest."""

    model = Demand()


class Adaptive(Recalling):
    """Keeps a regression for each product under each concept."""

    model = Demand()


class Stubborn(Adaptive):
    """Fits one regression to all that it has ever seen."""

    handles_drift = False


class Forgetful(Adaptive):
    """Fits the last few reports."""

    span = 4


class Oracle(BatchAgent):
    """Forecasts the true median of sales."""

    privileged = True

    def act(self, observations: Batch, info: Info, lanes: Array) -> Array:
        views = named(observations, OBSERVATION)
        truth = coefficients(take(self.told, lanes), views["store"].argmax(axis=1))
        log_means = predict(truth, views)
        rows = _rows(log_means.ravel()).reshape(log_means.shape)
        return to_action(counts.TABLE[rows, counts.QUANTILES // 2].astype(np.float64))


@kernel
def _rows(log_means: Array) -> Array:
    return np.array([counts.row(log_mean) for log_mean in log_means])
