"""Cards, and the value of the best five among up to seven.

A card is ``16 * suit + rank``, from deuce 0 to ace 12. A set of cards is an int64 with those bits
set, so each suit's ranks are a 13-bit mask, and most questions about it are one instruction or
one look-up.
"""

import numpy as np

from clenvs.core.batches import Array
from clenvs.core.kernels import draw
from clenvs.core.kernels.jit import Record, inlined
from clenvs.core.kernels.machine import bit_count, bit_length

RANKS, SUITS = "23456789TJQKA", "cdhs"
CATEGORIES = (
    "high card",
    "a pair",
    "two pair",
    "three of a kind",
    "a straight",
    "a flush",
    "a full house",
    "four of a kind",
    "a straight flush",
)
HIGH_CARD, PAIR, TWO_PAIR, TRIPS, STRAIGHT, FLUSH, FULL_HOUSE, QUADS, STRAIGHT_FLUSH = range(9)
ALL_RANKS = 0x1FFF
DECK = np.array([16 * suit + rank for suit in range(4) for rank in range(13)], np.int8)

_ONES, _FRACTION = 0x0101010101010101, 2**57 - 1
_MASKS = np.arange(ALL_RANKS + 1)
_STRAIGHTS = np.array([0b1000000001111, *(0b11111 << low for low in range(9))])  # from the wheel up
_HELD = np.bitwise_count(_MASKS[:, None] & _STRAIGHTS)

#: By mask of ranks: how many there are, the highest, and the best straight (1 to 10, or 0).
COUNT = np.bitwise_count(_MASKS).astype(np.int8)
HIGHEST = (np.frexp(np.maximum(_MASKS, 1))[1] - 1).astype(np.int8)
BEST_STRAIGHT = ((_HELD == 5) * np.arange(1, 11)).max(axis=1).astype(np.int8)
#: By mask of ranks: the most that lie within one straight, and how many ranks would complete one.
CONNECTED = _HELD.max(axis=1).astype(np.int8)
COMPLETING = sum(
    (BEST_STRAIGHT[_MASKS | 1 << rank] > 0 for rank in range(13)), np.zeros_like(COUNT)
)


LOOKUPS = {
    "deck": DECK,
    "best_straight": BEST_STRAIGHT,
    "connected": CONNECTED,
    "completing": COMPLETING,
}


def name(cards: Array, separator: str = " ") -> str:
    """Cards as they are written: ``As Td``."""
    return separator.join(RANKS[card & 15] + SUITS[card >> 4] for card in cards)


def parse(text: str) -> list[int]:
    """The cards that ``name`` wrote."""
    return [16 * SUITS.index(suit) + RANKS.index(rank) for rank, suit in text.split()]  # type: ignore[str-unpack]


@inlined
def deal_card(source: Record, dealt: int, tables: Record) -> int:
    """A random card that is not in the set ``dealt``."""
    while True:
        card = tables.deck[draw.integer(source, 52)]
        if not dealt >> card & 1:
            return int(card)


@inlined
def deal_nine(source: Record, out: Array, tables: Record) -> None:
    """Nine different cards, without the branches of ``deal_card``."""
    # Byte i of `places` is a place among the cards that are left after the first i + 1.
    places = top = fraction = 0
    for index in range(8, -1, -1):
        if index in (8, 3):  # 57 bits pick five cards with a bias under 1e-8
            fraction = int(np.int64(draw.bits(source)) & _FRACTION)
        fraction = (fraction & _FRACTION) * (52 - index)
        places = places << 8 | top
        top = fraction >> 57
        # The later cards skip this one: add 1 to each byte that is at least as high.
        places += ((places | _ONES << 7) - top * _ONES) >> 7 & _ONES
    out[0] = tables.deck[top]
    for index in range(8):
        out[index + 1] = tables.deck[places >> 8 * index & 63]


@inlined
def by_suit(cards: int) -> tuple[int, int, int, int]:
    """The ranks that a set holds in each suit."""
    return cards & ALL_RANKS, cards >> 16 & ALL_RANKS, cards >> 32 & ALL_RANKS, cards >> 48


@inlined
def highest(ranks: int) -> int:
    """The highest of some ranks, or 0 of none."""
    return bit_length(ranks >> 1)


@inlined
def _flush(ranks: int) -> int:
    return ranks * (bit_count(ranks) >= 5)


@inlined
def category(value: int) -> int:
    """A value's index in ``CATEGORIES``."""
    return value >> 26


@inlined
def evaluate(cards: int, tables: Record) -> int:
    """The value of the best five cards in a set of up to seven. The higher value wins."""
    c, d, h, s = by_suit(cards)
    ranks = c | d | h | s
    pairs = (c & d) | (h & s) | ((c | d) & (h | s))  # ranks held twice or more
    trips = (c & d & (h | s)) | (h & s & (c | d))
    quads = c & d & h & s
    suited = _flush(c) | _flush(d) | _flush(h) | _flush(s)
    if not suited | trips | tables.best_straight[ranks]:
        main = pairs & (pairs - (bit_count(pairs) == 3))  # a third pair can only be a kicker
        kind, kickers, room = bit_count(main), ranks, 5 - 2 * bit_count(main)
    elif tables.best_straight[suited]:
        kind, main, kickers, room = STRAIGHT_FLUSH, 1 << tables.best_straight[suited], 0, 0
    elif suited:  # seven cards with a flush or a straight can't hold a full house or better
        kind, main, kickers, room = FLUSH, 0, suited, 5
    elif tables.best_straight[ranks]:
        kind, main, kickers, room = STRAIGHT, 1 << tables.best_straight[ranks], 0, 0
    elif quads:
        kind, main, kickers, room = QUADS, quads, ranks, 1
    elif bit_count(pairs) >= 2:
        kind, main, kickers, room = FULL_HOUSE, 1 << highest(trips), pairs, 1
    else:
        kind, main, kickers, room = TRIPS, trips, ranks, 2
    kickers &= ~main
    extra = bit_count(kickers) - room  # at most 2
    kickers &= kickers - (extra > 0)  # drops the lowest
    kickers &= kickers - (extra > 1)
    return kind << 26 | main << 13 | kickers
