"""What an agent believes of six kinds: a posterior over the ways to deal them their roles."""

import itertools
import math

import numpy as np

from clenvs.core.batches import Array
from clenvs.core.kernels.jit import Record, kernel
from clenvs.domains.forage.rules import AT_HOME, ELSEWHERE, NOISE
from clenvs.domains.forage.world import (
    FOOD,
    FOOD_WORTH,
    KINDS,
    MIDDLE,
    MIDDLE_WORTH,
    NOTHING,
    POISON,
    POISON_WORTH,
    PRIZE,
    PRIZE_WORTH,
    STARTER,
    TERRAINS,
)

#: Each hypothesis names the kind in each role but poison.
_DEALS = np.array(list(itertools.permutations(range(KINDS), POISON)), np.uint8)
HYPOTHESES = len(_DEALS)
#: What a kind may pay, and by the kind carried, the kind picked up and the hypothesis, which it is.
_PAYS = np.array([POISON_WORTH, 0.0, FOOD_WORTH, MIDDLE_WORTH, PRIZE_WORTH])


def _payoffs() -> Array:
    carried, kind = np.indices((KINDS + 1, KINDS, 1))[:2]
    food, starter, middle, prize = _DEALS[:, [FOOD, STARTER, MIDDLE, PRIZE]].T
    cases = [
        (kind == prize) & (carried == middle),
        (kind == middle) & (carried == starter),
        kind == food,
        (kind == starter) | (kind == middle) | (kind == prize),
    ]
    return np.select(cases, [4, 3, 2, 1], 0).astype(np.uint8)


_PAYOFFS = _payoffs()
#: The chance that a given kind grows in a cell of unknown terrain.
MEAN_GROWTH = (AT_HOME + (TERRAINS - 1) * ELSEWHERE) / TERRAINS
#: That guess counts as this many cells.
_GUESS_WEIGHT = 20.0
#: A deal that was believed for this many instances is as likely to return as a new one is to come.
_NOVELTY = 4.0

#: The kinds of one concept, or with a hidden cue of all, numbered in the order of first sight.
FLORA = np.dtype(
    [
        ("weights", np.float64, HYPOTHESES),
        ("held", np.float32, HYPOTHESES),  # for how many instances each has been believed
        ("known", np.int64),  # the kinds seen so far
        ("looks", np.int32, KINDS),
        ("found", np.float32, (TERRAINS, KINDS + 1)),  # cells seen with each kind, and with none
        ("used", np.int64),  # the instance in which it was last met
    ],
    align=True,
)


@kernel
def clear(flora: Record) -> None:
    """Know nothing."""
    flora.weights[:] = 1 / HYPOTHESES
    flora.held[:] = flora.looks[:] = flora.found[:] = flora.known = flora.used = 0


@kernel
def weigh(flora: Record, carried: int, kind: int, reward: float) -> None:
    """Bayes' rule, for what an item paid."""
    likelihoods = np.exp(-0.5 * ((reward - _PAYS) / NOISE) ** 2) + 1e-12
    payoffs, total = _PAYOFFS[carried, kind], 0.0
    for deal in range(HYPOTHESES):
        flora.weights[deal] *= likelihoods[payoffs[deal]]
        total += flora.weights[deal]
    for deal in range(HYPOTHESES):  # the floor keeps clear of subnormal numbers, which are slow
        flora.weights[deal] = max(flora.weights[deal] / total, 1e-280)


@kernel
def allow_for_drift(flora: Record, hazard: float) -> None:
    """Between instances, the roles may be dealt anew: by lot, or as they once were."""
    total = _NOVELTY
    for deal in range(HYPOTHESES):
        # Squared, so that only firm beliefs count; and capped, so that all old concepts do alike.
        firm = flora.weights[deal] ** 2
        flora.held[deal] = min(flora.held[deal] + firm, _NOVELTY)
        total += flora.held[deal]
    for deal in range(HYPOTHESES):
        prior = (flora.held[deal] + _NOVELTY / HYPOTHESES) / total
        flora.weights[deal] += hazard * (prior - flora.weights[deal])


@kernel
def fade(flora: Record, kept: float) -> None:
    """Keep only this share of all evidence."""
    flora.weights[:] = flora.weights**kept
    flora.weights[:] /= flora.weights.sum()
    flora.found[:] *= kept


@kernel
def appraise(flora: Record, means: Array, spreads: Array) -> None:
    """By the kind carried and the kind picked up: the mean and the spread of what it is worth."""
    food, chained = np.zeros(KINDS), np.zeros(KINDS)
    middle, prize = np.zeros((KINDS + 1, KINDS)), np.zeros((KINDS + 1, KINDS))
    for deal in range(HYPOTHESES):
        kinds, weight = _DEALS[deal], flora.weights[deal]
        food[kinds[FOOD]] += weight
        middle[kinds[STARTER], kinds[MIDDLE]] += weight
        prize[kinds[MIDDLE], kinds[PRIZE]] += weight
    for kind in range(KINDS):
        chained[kind] = middle[kind].sum() + prize[kind].sum() + prize[:, kind].sum()
    for carried in range(NOTHING + 1):
        for kind in range(KINDS):
            mean = square = 0.0
            for chance, pay in (
                (1 - food[kind] - chained[kind], POISON_WORTH),
                (food[kind], FOOD_WORTH),
                (middle[carried, kind], MIDDLE_WORTH),
                (prize[carried, kind], PRIZE_WORTH),
            ):
                mean, square = mean + chance * pay, square + chance * pay**2
            means[carried, kind] = mean
            spreads[carried, kind] = math.sqrt(max(square - mean**2, 0.0))


@kernel
def estimate_growth(flora: Record, growth: Array) -> None:
    """By terrain and kind: the chance that a cell has it."""
    for terrain in range(TERRAINS):
        cells = _GUESS_WEIGHT
        for content in range(KINDS + 1):
            cells += flora.found[terrain, content]
        for kind in range(KINDS):
            found = flora.found[terrain, kind] + _GUESS_WEIGHT * MEAN_GROWTH
            growth[terrain, kind] = found / cells
