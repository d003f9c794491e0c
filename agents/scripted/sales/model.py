"""A Bayesian regression of each product's log sales on store, trend, season and price."""

import functools
import math

import numpy as np

from clenvs.agents.scripted.one_step import gaussian
from clenvs.agents.scripted.one_step.recall import Model
from clenvs.core.batches import Array
from clenvs.core.kernels.jit import Record, inlined, kernel
from clenvs.domains.parts.one_step.base import named
from clenvs.domains.sales.counts import DISPERSION, SCALE
from clenvs.domains.sales.domain import Sales
from clenvs.domains.sales.rules import HISTORY, HORIZON, OBSERVATION, to_action, week_of
from clenvs.domains.sales.world import CALENDAR, COEFFICIENTS, CYCLE, PRODUCTS, STORES

#: A level for each store, then the slopes, which all stores are taken to share.
_UNKNOWNS = STORES + len(COEFFICIENTS) - 1
_SHAPE = (-1, PRODUCTS, _UNKNOWNS + 1, _UNKNOWNS)
#: The variance of log sales that shared slopes leave unexplained.
_MISFIT = 0.02
_RENEWAL = 0.2


class Demand(Model):
    """A belief is a Gaussian for each product. Evidence is the observation itself."""

    def prior(self) -> Array:
        return _prior().ravel()

    def evidence(self, observations: Array) -> Array:
        return named(observations, OBSERVATION)

    def absorb(self, beliefs: Array, evidence: Array, rows: Array) -> Array:
        return _absorb(beliefs.reshape(_SHAPE), evidence, rows)

    def loosen(self, beliefs: Array) -> Array:
        return gaussian.loosened(beliefs.reshape(_SHAPE), _prior(), _RENEWAL).reshape(beliefs.shape)

    def decide(self, beliefs: Array, evidence: Array) -> Array:
        # Absolute error is least at the median, which is where the mean of the logarithm lies.
        means = np.ascontiguousarray(beliefs.reshape(_SHAPE)[:, :, _UNKNOWNS])
        return to_action(np.expm1(predict(means, evidence)))


def coefficients(parameters: dict[str, Array], stores: Array) -> Array:
    """The true unknowns, worlds by products, with the slopes of one store in each world."""
    slopes = [parameters[name][np.arange(len(stores)), stores] for name in COEFFICIENTS[1:]]
    return np.ascontiguousarray(np.dstack([parameters["level"].swapaxes(1, 2), *slopes]))


@kernel
def predict(means: Array, views: Array) -> Array:
    """The regression's values for the weeks to forecast: lanes by weeks by products."""
    out, features = np.empty((len(views), HORIZON, PRODUCTS)), np.empty(_UNKNOWNS, np.float32)
    for row in range(len(views)):
        for week in range(HORIZON):
            _describe(views[row], HISTORY + week, features)
            for product in range(PRODUCTS):
                features[-1] = views[row].prices[HISTORY + week, product]
                out[row, week, product] = gaussian.dot(features, means[row, product])
    return out


@functools.cache
def _prior() -> Array:
    parameters = gaussian.typical_parameters(Sales)
    samples = coefficients(parameters, np.zeros(len(parameters["level"]), int))
    samples = samples.reshape(-1, _UNKNOWNS).astype(np.float64)
    belief = np.vstack([np.cov(samples.T), samples.mean(axis=0)])
    return np.tile(belief, (PRODUCTS, 1, 1)).astype(np.float32)


@kernel
def _absorb(beliefs: Array, views: Array, rows: Array) -> Array:
    fits, value = np.zeros(len(rows)), np.empty(1)
    features, gain = np.empty(_UNKNOWNS, np.float32), np.empty(_UNKNOWNS, np.float32)
    for number in range(len(rows)):
        view = views[rows[number]]
        for week in range(HISTORY + (view.scored > 0)):
            _describe(view, week, features)
            for product in range(PRODUCTS):
                if week == HISTORY or view.shown[product]:
                    belief = beliefs[number, product]
                    scaled = view.actual[product] if week == HISTORY else view.sales[week, product]
                    features[-1], value[0] = view.prices[week, product], (scaled + 1) * SCALE
                    expected = (gaussian.dot(features, belief[_UNKNOWNS]) + value[0]) / 2
                    noise = _MISFIT + 1 / DISPERSION + math.exp(-max(expected, 1.0))
                    fits[number] += gaussian.measure(belief, features, value, noise, gain)
    return fits


@inlined
def _describe(view: Record, week: int, features: Array) -> None:
    """Write all of a week's features but the last, which is the price."""
    for store in range(STORES):
        features[store] = view.store[store]
    for index in range(CALENDAR.shape[1]):
        features[STORES + index] = CALENDAR[(week_of(view) - HISTORY + week) % CYCLE, index]
