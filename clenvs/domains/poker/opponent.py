"""How an opponent plays, from its traits, the street, the spot that it is in and its cards."""

import math
from typing import Any

import numpy as np

from clenvs.core.batches import Array
from clenvs.core.kernels import draw
from clenvs.core.kernels.jit import Record, in_place, inlined
from clenvs.domains.poker.rules import (
    ALL_IN,
    BIG_BLIND,
    CALL,
    FOLD,
    HALF_POT,
    NEAREST,
    POT,
    RIVER,
    STACK,
)
from clenvs.domains.poker.strength import GRADE_EDGES
from clenvs.domains.poker.world import AGGRESSION, BLUFFING, FEAR, GEAR, LOOSENESS, TELL

#: The actions that an opponent chooses among.
MOVES = np.array([FOLD, CALL, HALF_POT, POT, ALL_IN])
#: Spots: it may check, it opens from the small blind, or it faces one of 8 degrees of pressure.
FREE, OPENING, FACING, DEGREES = 0, 1, 2, 8
SPOTS = FACING + DEGREES

_PRESSURE = np.array([0.0, 0.25, *(np.arange(DEGREES) + 0.5) / DEGREES])
_MIDDLES = np.convolve([0, *GRADE_EDGES, 1], [0.5, 0.5], "valid")
#: By grade: the log odds of holding more than a random hand.
_STRENGTH = np.log(_MIDDLES / (1 - _MIDDLES))
#: How sharply a choice turns with strength.
_SHARPNESS = 2.5
#: By spot: the share of its large raises that are all-in.
_SHOVES = 0.4 * _PRESSURE**2 * (np.arange(SPOTS) >= FACING)

# A choice with given log odds is made by comparing them with a logistic variate. Five variates of
# 12 bits come from one draw, and no exponential is needed.
_BITS = 12
_QUANTILES = (np.arange(2**_BITS) + 0.5) / 2**_BITS
_NOISE = np.log(_QUANTILES / (1 - _QUANTILES)).astype(np.float32)


def _spots() -> Array:
    own, other = np.ogrid[: STACK + 1, : STACK + 1]
    # Pressure runs from 0 to 1, and rises with the price of a call and the share of the stack.
    pressure = 0.6 * (other - own) / np.maximum(other, 1) + 0.4 * np.sqrt(other / STACK)
    facing = FACING + (pressure * DEGREES).astype(int)
    return np.select([own >= other, other == BIG_BLIND], [FREE, OPENING], facing).astype(np.uint8)


#: By the opponent's bets, and the other seat's.
SPOT = _spots()
#: By a hand's ``legal``, and four bits: whether it stays in, raises, raises large, and shoves. Each
#: counts only if those before it are set.
_CHOICES = NEAREST[
    :, MOVES[np.cumprod(np.arange(16)[:, None] >> np.arange(4) & 1, 1).sum(1)]
].astype(np.uint8)


LOOKUPS = {
    "choices": _CHOICES,
    "spot": SPOT,
    "pressure": _PRESSURE,
    "log_odds": _STRENGTH,
    "shoves": _SHOVES,
    "noise": _NOISE,
}


@inlined
def leanings(
    traits: Array, street: int, spot: int, grade: int, tables: Record
) -> tuple[float, float, float]:
    """The log odds that it stays in, that it raises for value, and that it bluffs otherwise."""
    pressure, strength = tables.pressure[spot], tables.log_odds[grade]
    boldness = traits[GEAR] * (street * (2 / RIVER) - 1)
    needed = 5.2 * pressure - 2.6 - 1.4 * traits[LOOSENESS] - 0.8 * boldness
    needed += traits[FEAR] * (2.0 * pressure - 0.4)
    caution = 3.0 * pressure * (spot != OPENING) - 0.7 * boldness
    return (
        _SHARPNESS * (strength - min(needed, 3.0)),
        _SHARPNESS * (strength - 0.9 - caution + traits[AGGRESSION]),
        2.0 * traits[BLUFFING] - 1.4 - caution,
    )


@inlined
def largeness(traits: Array, for_value: bool) -> float:
    """The log odds that a raise is more than half the pot."""
    return float(0.6 * traits[AGGRESSION] + 2.0 * traits[TELL] * (2 * for_value - 1))


@inlined
def choose(hand: Record, traits: Array, tables: Record) -> int:
    """A legal action for the seat whose turn it is."""
    seat = hand.turn
    spot, grade = (
        tables.spot[np.uint8(hand.bets[seat]), np.uint8(hand.bets[seat ^ 1])],
        tables.grade[hand.street, hand.equity[seat]],
    )
    stay, value, bluff = leanings(traits, hand.street, spot, grade, tables)
    luck = np.int64(draw.bits(hand))
    stays = (spot == FREE) | (stay > tables.noise[_part(luck, 0)])
    for_value = value > tables.noise[_part(luck, 1)]
    raises = for_value | (bluff > tables.noise[_part(luck, 2)])
    large = largeness(traits, for_value) > tables.noise[_part(luck, 3)]
    shoves = _part(luck, 4) < tables.shoves[spot] * 2**_BITS
    return int(tables.choices[hand.legal, np.uint8(stays | raises << 1 | large << 2 | shoves << 3)])


@inlined
def _part(luck: Any, index: int) -> int:
    return int(luck >> _BITS * index & 2**_BITS - 1)


@in_place
def tabulate(traits: Array, policy: Array, tables: Record) -> None:
    """Fill in ``policy[street, spot, move, grade]`` with the chance of each of ``MOVES``."""
    large_value, large_bluff = _chance(largeness(traits, True)), _chance(largeness(traits, False))
    for street in range(RIVER + 1):
        for spot in range(SPOTS):
            for grade in range(len(tables.log_odds)):
                odds = leanings(traits, street, spot, grade, tables)
                stay = 1.0 if spot == FREE else _chance(odds[0])
                value = stay * _chance(odds[1])
                bluff = (stay - value) * _chance(odds[2])
                large = value * large_value + bluff * large_bluff
                policy[street, spot, 0, grade] = 1 - stay
                policy[street, spot, 1, grade] = stay - value - bluff
                policy[street, spot, 2, grade] = value + bluff - large
                policy[street, spot, 3, grade] = large * (1 - tables.shoves[spot])
                policy[street, spot, 4, grade] = large * tables.shoves[spot]


@inlined
def _chance(log_odds: float) -> float:
    return 1 / (1 + math.exp(-log_odds))
