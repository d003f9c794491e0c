"""An occupancy map: for each bin, whether it is vacant or how busy its resident is."""

import math

import numpy as np

from clenvs.agents.scripted.one_step.recall import Model
from clenvs.agents.scripted.spectrum.detector import CALLING, RESIDENT, ROAMED, signal_ratios
from clenvs.core.batches import Array
from clenvs.core.kernels.jit import kernel
from clenvs.domains.parts.one_step.base import named
from clenvs.domains.spectrum.rules import INTERFERENCE, OBSERVATION
from clenvs.domains.spectrum.world import BINS

#: How often a bin is lit in each of its states. Two are vacant: idle, or a calling channel. The
#: others are the thirds of residents, by duty.
_LIT = ROAMED + (1 - ROAMED) * np.array([0.0, INTERFERENCE, 0.09, 0.33, 0.69])
_VACANT, _STATES = 2, len(_LIT)
_PRIOR = np.array([1 - CALLING - RESIDENT, CALLING, *[RESIDENT / 3] * 3], np.float32)

#: The chance that a drift deals a bin anew.
_REDEALT = 0.4
#: The bins of one transmitter tell the same story, so their evidence counts this much each.
_INDEPENDENCE = 0.4
#: The likelihood of a spot check that says otherwise, and the least probability that is kept.
_REFUTED, _LEAST = 1e-9, 1e-20


class Occupancy(Model):
    """A belief is each state's probability, states by bins. Evidence is their likelihood."""

    def prior(self) -> Array:
        return np.repeat(_PRIOR, BINS)

    def evidence(self, observations: Array) -> Array:
        views = named(observations, OBSERVATION)
        return _likelihoods(signal_ratios(views["power"]), views)

    def absorb(self, beliefs: Array, evidence: Array, rows: Array) -> Array:
        return _absorb(beliefs.reshape(-1, _STATES, BINS), evidence, rows)

    def loosen(self, beliefs: Array) -> Array:
        return (1 - _REDEALT) * beliefs + _REDEALT * self.prior()

    def decide(self, beliefs: Array, evidence: Array) -> Array:
        return best_marks(beliefs.reshape(-1, _STATES, BINS)[:, _VACANT:].sum(axis=1))


@kernel
def best_marks(resident: Array) -> Array:
    """The marks with the best expected intersection over expected union, given probabilities.

    A bin is worth marking if its odds exceed that ratio, which Dinkelbach's iteration finds.
    """
    marks = np.zeros(resident.shape, np.int8)
    for row in range(len(resident)):
        overlap, before = 0.0, -1.0
        while overlap > before:
            both = either = 0.0
            for index in range(resident.shape[1]):
                chance = resident[row, index]
                marked = chance > overlap * (1 - chance)
                marks[row, index] = marked
                both += chance * marked
                either += 1.0 if marked else chance
            overlap, before = both / either, overlap
    return marks


@kernel
def _likelihoods(ratios: Array, views: Array) -> Array:
    out = np.empty((len(ratios), _STATES, BINS), np.float32)
    for row in range(len(ratios)):
        for state in range(_STATES):
            wrong = 1 if state < _VACANT else -1
            for index in range(BINS):
                likelihood = 1 + _LIT[state] * (ratios[row, index] - 1)
                refuted = views[row].checks[index] == wrong
                out[row, state, index] = likelihood * (_REFUTED if refuted else 1.0)
    return out


@kernel
def _absorb(beliefs: Array, evidence: Array, rows: Array) -> Array:
    fits, totals = np.zeros(len(rows)), np.empty(BINS, np.float32)
    for number in range(len(rows)):
        belief, likelihood = beliefs[number], evidence[rows[number]]
        totals[:] = 0
        for state in range(_STATES):
            for index in range(BINS):
                belief[state, index] *= likelihood[state, index]
                totals[index] += belief[state, index]
        for state in range(_STATES):
            for index in range(BINS):
                belief[state, index] = max(belief[state, index] / totals[index], np.float32(_LEAST))
        for first in range(0, BINS, 16):  # one logarithm for as many factors as can't overflow
            product = 1.0
            for index in range(first, first + 16):
                product *= totals[index]
            fits[number] += _INDEPENDENCE * math.log(product)
    return fits
