"""What a seat sees of a hand, as one flat vector."""

import itertools

import numpy as np
from gymnasium import spaces

from clenvs.core.batches import Array
from clenvs.core.kernels.jit import Record, inlined
from clenvs.domains.poker import holdings, rules
from clenvs.domains.poker.cards import DECK
from clenvs.domains.poker.rules import ACTIONS, BIG_BLIND, NOBODY, STACK, STREETS
from clenvs.domains.poker.strength import PERCENTILE

#: Moves shown for each street.
SLOTS = rules.CLEARED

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
_LEFT = _SHARE[::-1].copy()
_LOG_SHARE = (np.log(np.maximum(_CHIPS, 1)) / np.log(STACK)).astype(np.float32)
_TALLY = np.minimum(np.arange(rules.MAX_MOVES) / 4, 1).astype(np.float32)
#: Spreads out the best hands: 1/3 is the top eighth, 2/3 the top 64th.
_RARITY = np.minimum(-np.log2(np.maximum(1 - PERCENTILE, 1e-6), dtype=float) / 9, 1)
#: By street and equity.
_STRENGTHS = np.dstack([[np.linspace(0, 1, 256)] * 4, PERCENTILE, _RARITY]).astype(np.float32)
_FEATURE_SCALES = (1 / (np.array(holdings.SIZES) - 1)).astype(np.float32)
#: By card: its rank and its suit, each above 0.
_FACES, _NO_CARD = np.zeros((64, 2), np.float32), 63
_FACES[DECK] = np.column_stack([(DECK % 16 + 1) / 13, (DECK // 16 + 1) / 4])
#: By action, and last for no move.
_MOVE_CODES = (np.roll(np.arange(len(ACTIONS) + 1), -1) / len(ACTIONS)).astype(np.float32)


LOOKUPS = {
    "share": _SHARE,
    "left": _LEFT,
    "log_share": _LOG_SHARE,
    "tally": _TALLY,
    "strengths": _STRENGTHS,
    "feature_scales": _FEATURE_SCALES,
    "faces": _FACES,
    "move_codes": _MOVE_CODES,
}


def observation_space() -> spaces.Box:
    """Everything is from 0 to 1, but for the result, which may be as low as -1."""
    low = np.zeros(SIZE, np.float32)
    low[RESULT] = -1
    return spaces.Box(low, np.ones(SIZE, np.float32))


@inlined
def encode(hand: Record, seat: int, won: float, out: Array, tables: Record) -> None:
    """Write a seat's view into ``out``. ``won`` is in big blinds."""
    # Unsigned indices spare a test for wrapping around at every look-up.
    street, equity = hand.street, hand.equity[seat]
    mine, theirs = np.uint8(hand.bets[seat]), np.uint8(hand.bets[seat ^ 1])
    owed = np.uint8(0 if hand.over else max(mine, theirs) - mine)
    for index in range(SIZE):
        out[index] = 0
    out[STREET + street] = 1
    out[BUTTON] = hand.button == seat
    strengths = tables.strengths[street, equity]
    out[STRENGTH], out[STRENGTH + 1], out[STRENGTH + 2] = strengths[0], strengths[1], strengths[2]
    out[POT] = (tables.share[mine] + tables.share[theirs]) * np.float32(0.5)
    out[POT + 1] = tables.log_share[max(mine, theirs)]
    out[STACKS], out[STACKS + 1] = tables.left[mine], tables.left[theirs]
    out[TO_CALL], out[TO_CALL + 1] = tables.share[owed], tables.share[owed] / tables.share[theirs]
    out[LAST_RAISE] = tables.share[np.uint8(hand.last_raise)]
    out[RAISES], out[RAISES + 1] = (
        tables.tally[hand.raises[seat]],
        tables.tally[hand.raises[seat ^ 1]],
    )
    out[HOLDING] = np.float32(hand.features[seat, 0]) * tables.feature_scales[0]
    _show(hand, 2 * seat, 2, out, CARDS, tables)
    _list_moves(hand, 0, out, tables)
    if street:
        for index in range(1, len(tables.feature_scales)):
            out[HOLDING + index] = (
                np.float32(hand.features[seat, index]) * tables.feature_scales[index]
            )
        _show(hand, rules.BOARD, 5, out, BOARD, tables)
        for later in range(1, len(STREETS)):
            if hand.counts[later]:
                _list_moves(hand, later, out, tables)
        if hand.over & (hand.folded == NOBODY):
            _show(hand, 2 * (seat ^ 1), 2, out, THEIR_CARDS, tables)
            out[THEIR_STRENGTH] = tables.percentile[street, hand.equity[seat ^ 1]]
    out[OVER] = hand.over
    out[RESULT] = won * (BIG_BLIND / STACK)


@inlined
def _list_moves(hand: Record, street: int, out: Array, tables: Record) -> None:
    for slot in range(SLOTS):
        out[BETTING + SLOTS * street + slot] = tables.move_codes[hand.moves[slot, street]]


@inlined
def _show(hand: Record, first: int, count: int, out: Array, start: int, tables: Record) -> None:
    """Write some cards, but for those of streets that are yet to come."""
    for index in range(count):
        card = np.uint8(hand.cards[first + index] if index < hand.street + 2 else _NO_CARD)
        out[start + 2 * index], out[start + 2 * index + 1] = (
            tables.faces[card, 0],
            tables.faces[card, 1],
        )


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
