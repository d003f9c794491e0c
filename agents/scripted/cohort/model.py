"""A meta-analysis: one Gaussian over the survival of every cohort and of the whole population.

Survival is taken on the arcsine scale, where an estimate from n patients has a variance of about
1 / 4n. The prior's covariance carries what a study shows over to the cohorts it doesn't cover.
"""

import functools
import math

import numpy as np

from clenvs.agents.scripted.one_step import gaussian
from clenvs.agents.scripted.one_step.recall import Model
from clenvs.core.batches import Array
from clenvs.core.kernels.jit import inlined, kernel
from clenvs.domains.cohort.domain import Cohort
from clenvs.domains.cohort.rules import MOST, OBSERVATION, to_action
from clenvs.domains.cohort.world import HORIZONS, N_COHORTS
from clenvs.domains.parts.one_step.base import named

_POPULATION, _UNKNOWNS = N_COHORTS, N_COHORTS + 1
_SHAPE = (-1, _UNKNOWNS + len(HORIZONS), _UNKNOWNS)

#: The share of its patients that a study is worth, after censoring. This number and the next
#: two are measured on training worlds.
_EFFECTIVE = 0.62
#: Variances from enrolment bias: of the pooled estimate, and of a cohort's difference from it.
_POOLED_BIAS, _CONTRAST_BIAS = 0.097**2, 0.025**2
#: The horizons tell much the same story, so their evidence counts this much each.
_INDEPENDENCE = 0.45
_RENEWAL = 0.3


class MetaAnalysis(Model):
    """A belief has a row of means for each horizon. Evidence is the observation itself."""

    def prior(self) -> Array:
        return _prior().ravel()

    def evidence(self, observations: Array) -> Array:
        return named(observations, OBSERVATION)

    def absorb(self, beliefs: Array, evidence: Array, rows: Array) -> Array:
        return _absorb(beliefs.reshape(_SHAPE), evidence, rows)

    def loosen(self, beliefs: Array) -> Array:
        return gaussian.loosened(beliefs.reshape(_SHAPE), _prior(), _RENEWAL).reshape(beliefs.shape)

    def decide(self, beliefs: Array, evidence: Array) -> Array:
        # The log score is best at the posterior mean, here that of the squared sine of a Gaussian.
        matrices = beliefs.reshape(_SHAPE)[:, :, :N_COHORTS]
        means = matrices[:, _UNKNOWNS:].swapaxes(1, 2)
        variances = matrices.diagonal(axis1=1, axis2=2)[:, :, None]
        return to_action((1 - np.cos(2 * means) * np.exp(-2 * variances)) / 2)


@functools.cache
def _prior() -> Array:
    worlds = gaussian.typical_parameters(Cohort)
    shape, scale, mix = (
        worlds[name][:, :, None] for name in ("weibull_shape", "weibull_scale", "mix")
    )
    everyone = (mix * np.exp(-((np.array(HORIZONS) / scale) ** shape))).sum(axis=1, keepdims=True)
    angles = np.arcsin(np.sqrt(np.hstack([worlds["survival"], everyone]))).T
    covariance = np.mean([np.cov(horizon) for horizon in angles], axis=0)
    return np.vstack([covariance, angles.mean(axis=2)]).astype(np.float32)


@kernel
def _absorb(beliefs: Array, views: Array, rows: Array) -> Array:
    fits, pooled, values = np.zeros(len(rows)), np.empty(len(HORIZONS)), np.empty(len(HORIZONS))
    features, gain = np.zeros(_UNKNOWNS, np.float32), np.empty(_UNKNOWNS, np.float32)
    for number in range(len(rows)):
        belief, view = beliefs[number], views[rows[number]]
        for horizon in range(len(HORIZONS)):
            pooled[horizon] = _angle(view.pooled[horizon])
        features[_POPULATION] = 1
        noise = _POOLED_BIAS + _variance(view.patients)
        fit = gaussian.measure(belief, features, pooled, noise, gain)

        # A cohort enters as its difference from the pooled estimate, in which most bias cancels.
        features[_POPULATION] = -1
        for cohort in range(N_COHORTS):
            if view.members[cohort]:
                for horizon in range(len(HORIZONS)):
                    values[horizon] = _angle(view.survival[cohort, horizon]) - pooled[horizon]
                noise = _CONTRAST_BIAS + _variance(view.members[cohort]) - _variance(view.patients)
                features[cohort] = 1
                fit += gaussian.measure(belief, features, values, noise, gain)
                features[cohort] = 0
        fits[number] = _INDEPENDENCE * fit
    return fits


@inlined
def _angle(survival: float) -> float:
    return math.asin(math.sqrt(min(max(survival, 0.01), 0.99)))


@inlined
def _variance(share: float) -> float:
    return 1 / (4 * _EFFECTIVE * MOST * share)
