"""What a seat sees of a hand, as one flat vector."""

import itertools

import numpy as np
from gymnasium import spaces

from clenvs.core.batches import Array
from clenvs.core.jit import Record, inlined, kernel
from clenvs.domains.poker import holdings, rules
from clenvs.domains.poker.rules import ACTIONS, BIG_BLIND, BOARD_SIZE, NOBODY, STACK
from clenvs.domains.poker.strength import PERCENTILE

#: Moves shown for each street.
SLOTS = 6

_WIDTHS = {
    "street": 4,
    "button": 1,
    "strength": 3,
    "holding": len(holdings.FEATURES),
    "pot": 2,
    "stacks": 2,
    "to_call": 2,
    "last_raise": 1,
    "raises": 2,
    "betting": 4 * SLOTS,
    "cards": 4,
    "board": 10,
    "their_cards": 4,
    "their_strength": 1,
    "over": 1,
    "result": 1,
}
_STARTS = list(itertools.accumulate(_WIDTHS.values(), initial=0))
#: Where each part lies in the vector.
FIELDS = {
    name: slice(*ends) for name, ends in zip(_WIDTHS, itertools.pairwise(_STARTS), strict=True)
}
STREET, BUTTON, STRENGTH, HOLDING, POT, STACKS, TO_CALL, LAST_RAISE, RAISES = _STARTS[:9]
BETTING, CARDS, BOARD, THEIR_CARDS, THEIR_STRENGTH, OVER, RESULT, SIZE = _STARTS[9:]

_CHIPS = np.arange(STACK + 1)
_SHARE = (_CHIPS / STACK).astype(np.float32)
_LOG_SHARE = (np.log(np.maximum(_CHIPS, 1)) / np.log(STACK)).astype(np.float32)
#: Spreads out the best hands: 1/3 is the top eighth, 2/3 the top 64th.
_RARITY = np.minimum(-np.log2(np.maximum(1 - PERCENTILE, 1e-6)) / 9, 1).astype(np.float32)
_FEATURE_SCALES = (1 / (np.array(holdings.SIZES) - 1)).astype(np.float32)
#: By card: its rank and its suit, each above 0, which is no card.
_FACES = np.array([(min((c & 15) + 1, 13) / 13, ((c >> 4) + 1) / 4) for c in range(64)], np.float32)
_MOVE_CODES = ((np.arange(len(ACTIONS)) + 1) / len(ACTIONS)).astype(np.float32)


def observation_space() -> spaces.Box:
    """Everything is from 0 to 1, but for the result, which may be as low as -1."""
    low = np.zeros(SIZE, np.float32)
    low[RESULT] = -1
    return spaces.Box(low, np.ones(SIZE, np.float32))


@kernel
def encode(hand: Record, seat: int, won: float, out: Array) -> None:
    """Write a seat's view into ``out``, which holds zeros. ``won`` is in big blinds."""
    street, equity = hand.street, hand.equity[seat]
    mine, theirs = hand.bets[seat], hand.bets[1 - seat]
    owed = max(theirs - mine, 0) * (not hand.over)
    out[STREET + street] = 1
    out[BUTTON] = hand.button == seat
    out[STRENGTH] = equity * (1 / 255)
    out[STRENGTH + 1] = PERCENTILE[street, equity]
    out[STRENGTH + 2] = _RARITY[street, equity]
    for index in range(len(_FEATURE_SCALES)):
        out[HOLDING + index] = hand.features[seat, index] * _FEATURE_SCALES[index]
    out[POT] = (mine + theirs) * (0.5 / STACK)
    out[POT + 1] = _LOG_SHARE[max(mine, theirs)]
    out[STACKS], out[STACKS + 1] = _SHARE[STACK - mine], _SHARE[STACK - theirs]
    out[TO_CALL], out[TO_CALL + 1] = _SHARE[owed], owed / theirs
    out[LAST_RAISE] = _SHARE[hand.last_raise]
    out[RAISES] = min(hand.raises[seat], 4) * 0.25
    out[RAISES + 1] = min(hand.raises[1 - seat], 4) * 0.25
    for each in range(street + 1):
        for slot in range(min(hand.counts[each], SLOTS)):
            out[BETTING + SLOTS * each + slot] = _MOVE_CODES[hand.moves[slot, each]]
    _show(hand, 2 * seat, 2, out, CARDS)
    _show(hand, rules.BOARD, BOARD_SIZE[street], out, BOARD)
    if hand.over and hand.folded == NOBODY:
        _show(hand, 2 * (1 - seat), 2, out, THEIR_CARDS)
        out[THEIR_STRENGTH] = PERCENTILE[street, hand.equity[1 - seat]]
    out[OVER] = hand.over
    out[RESULT] = won * (BIG_BLIND / STACK)


@inlined
def _show(hand: Record, first: int, count: int, out: Array, start: int) -> None:
    for index in range(count):
        card = hand.cards[first + index]
        out[start + 2 * index], out[start + 2 * index + 1] = _FACES[card, 0], _FACES[card, 1]


@inlined
def card_at(observation: Array, index: int) -> int:
    """The card whose rank is at ``index``."""
    return int(observation[index] * 13 - 0.5) + 16 * int(observation[index + 1] * 4 - 0.5)


@inlined
def move_at(observation: Array, street: int, slot: int) -> int:
    """A street's move, or -1 past its last."""
    return int(observation[BETTING + SLOTS * street + slot] * len(ACTIONS) + 0.5) - 1


@inlined
def chips_at(observation: Array, index: int) -> int:
    """An amount that is given as a share of the stack."""
    return int(observation[index] * STACK + 0.5)
