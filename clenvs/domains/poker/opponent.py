"""How an opponent plays, from its traits, the street, the spot that it is in and its cards."""

import math

import numpy as np

from clenvs.core import draw
from clenvs.core.batches import Array
from clenvs.core.jit import Record, inlined, kernel
from clenvs.domains.poker import rules
from clenvs.domains.poker.rules import ALL_IN, BIG_BLIND, CALL, FOLD, HALF_POT, POT, STACK
from clenvs.domains.poker.strength import GRADE, GRADE_EDGES
from clenvs.domains.poker.world import AGGRESSION, BLUFFING, FEAR, GEAR, LOOSENESS, TELL

#: The actions that an opponent chooses among.
MOVES = (FOLD, CALL, HALF_POT, POT, ALL_IN)
#: Spots: it may check, it opens from the small blind, or it faces one of 8 degrees of pressure.
FREE, OPENING, FACING, DEGREES = 0, 1, 2, 8
SPOTS = FACING + DEGREES

_PRESSURE = np.array([0.0, 0.25, *(np.arange(DEGREES) + 0.5) / DEGREES])
_MIDDLES = np.convolve([0, *GRADE_EDGES, 1], [0.5, 0.5], "valid")
#: By grade: the log odds of holding more than a random hand.
_STRENGTH = np.log(_MIDDLES / (1 - _MIDDLES))
#: How sharply a choice turns with strength.
_SHARPNESS = 2.5


@inlined
def spot_of(own: int, other: int) -> int:
    """The spot of a seat that has bet ``own`` against ``other``.

    Pressure runs from 0 to 1, and rises with the price of a call and the share of the stack.
    """
    if own == other:
        return FREE
    if other == BIG_BLIND:
        return OPENING
    pressure = 0.6 * (other - own) / other + 0.4 * math.sqrt(other / STACK)
    return FACING + int(pressure * DEGREES)


@inlined
def _logistic(x: float) -> float:
    return 1 / (1 + math.exp(-x))


@inlined
def _boldness(traits: Array, street: int) -> float:
    return float(traits[GEAR] * (street / 1.5 - 1))


@inlined
def stays(traits: Array, street: int, spot: int, grade: int) -> float:
    """The chance that it doesn't fold."""
    if spot == FREE:
        return 1.0
    pressure = _PRESSURE[spot]
    needed = 5.2 * pressure - 2.6 - 1.4 * traits[LOOSENESS] - 0.8 * _boldness(traits, street)
    needed += traits[FEAR] * (2.0 * pressure - 0.4)
    return _logistic(_SHARPNESS * (_STRENGTH[grade] - min(needed, 3.0)))


@inlined
def raises(traits: Array, street: int, spot: int, grade: int) -> tuple[float, float]:
    """The chance that it raises if it stays, and the chance that it counts its hand as strong."""
    caution = 3.0 * _PRESSURE[spot] * (spot != OPENING) - 0.7 * _boldness(traits, street)
    strong = _logistic(_SHARPNESS * (_STRENGTH[grade] - 0.9 - caution + traits[AGGRESSION]))
    bluffs = _logistic(2.0 * traits[BLUFFING] - 1.4 - caution)
    return strong + (1 - strong) * bluffs, strong


@inlined
def sizes(traits: Array, spot: int, strong: float) -> tuple[float, float]:
    """The chances that a raise is half the pot, and all-in. Otherwise it is the pot."""
    large = _logistic(0.6 * traits[AGGRESSION] + 2.5 * traits[TELL] * (2 * strong - 1))
    return 1 - large, large * 0.4 * _PRESSURE[spot] ** 2 * (spot != OPENING)


@kernel
def respond(hand: Record, traits: Array) -> None:
    """Play the seat whose turn it is, until the turn passes or the hand is over."""
    seat = hand.turn
    while hand.turn == seat and not hand.over:
        street = hand.street
        spot = spot_of(hand.bets[seat], hand.bets[1 - seat])
        grade = GRADE[street, hand.equity[seat]]
        stay, bet, size = draw.uniform(hand), draw.uniform(hand), draw.uniform(hand)
        action = FOLD if stay >= stays(traits, street, spot, grade) else CALL
        if action == CALL and hand.bets[1 - seat] < STACK:
            chance, strong = raises(traits, street, spot, grade)
            if bet < chance:
                half, all_in = sizes(traits, spot, strong)
                action = HALF_POT if size < half else POT if size < 1 - all_in else ALL_IN
                action = rules.nearest_legal(hand, action)
        rules.play(hand, action)


@kernel
def tabulate(traits: Array, policy: Array) -> None:
    """Fill in ``policy[street, spot, move, grade]`` with the chance of each of ``MOVES``."""
    for street in range(policy.shape[0]):
        for spot in range(SPOTS):
            for grade in range(len(_STRENGTH)):
                stay = stays(traits, street, spot, grade)
                bet, strong = raises(traits, street, spot, grade)
                half, all_in = sizes(traits, spot, strong)
                chances = (1 - bet, bet * half, bet * (1 - half - all_in), bet * all_in)
                policy[street, spot, 0, grade] = 1 - stay
                for move in range(1, len(MOVES)):
                    policy[street, spot, move, grade] = stay * chances[move - 1]
