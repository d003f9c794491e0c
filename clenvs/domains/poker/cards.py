"""Cards, and the value of the best five among up to seven.

A card is ``16 * suit + rank``, from deuce 0 to ace 12. A set of cards is an int64 with those bits
set, so each suit's ranks are a 13-bit mask, and most questions about it are one table look-up.
"""

import numpy as np

from clenvs.core import draw
from clenvs.core.batches import Array
from clenvs.core.jit import Record, inlined, kernel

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


def name(cards: Array, separator: str = " ") -> str:
    """Cards as they are written: ``As Td``."""
    return separator.join(RANKS[card & 15] + SUITS[card >> 4] for card in cards)


def parse(text: str) -> list[int]:
    """The cards that ``name`` wrote."""
    return [16 * SUITS.index(suit) + RANKS.index(rank) for rank, suit in text.split()]  # type: ignore[str-unpack]


@inlined
def deal_card(source: Record, dealt: int) -> int:
    """A random card that is not in the set ``dealt``."""
    while True:
        card = DECK[draw.integer(source, 52)]
        if not dealt >> card & 1:
            return int(card)


@inlined
def by_suit(cards: int) -> tuple[int, int, int, int]:
    """The ranks that a set holds in each suit."""
    return cards & ALL_RANKS, cards >> 16 & ALL_RANKS, cards >> 32 & ALL_RANKS, cards >> 48


@inlined
def category(value: int) -> int:
    """A value's index in ``CATEGORIES``."""
    return value >> 26


@kernel
def evaluate(cards: int) -> int:
    """The value of the best five cards in a set of up to seven. The higher value wins."""
    c, d, h, s = by_suit(cards)
    ranks = c | d | h | s
    pairs = (c & d) | (h & s) | ((c | d) & (h | s))  # ranks held twice or more
    trips = (c & d & (h | s)) | (h & s & (c | d))
    quads = c & d & h & s
    suited = c if COUNT[c] >= 5 else d if COUNT[d] >= 5 else h if COUNT[h] >= 5 else s
    # Seven cards with a flush or a straight can't also hold a full house or four of a kind.
    if COUNT[suited] >= 5 and BEST_STRAIGHT[suited]:
        kind, main, kickers, room = STRAIGHT_FLUSH, 1 << BEST_STRAIGHT[suited], 0, 0
    elif COUNT[suited] >= 5:
        kind, main, kickers, room = FLUSH, 0, suited, 5
    elif BEST_STRAIGHT[ranks]:
        kind, main, kickers, room = STRAIGHT, 1 << BEST_STRAIGHT[ranks], 0, 0
    elif quads:
        kind, main, kickers, room = QUADS, quads, ranks, 1
    elif trips and COUNT[pairs] >= 2:
        kind, main, kickers, room = FULL_HOUSE, 1 << HIGHEST[trips], pairs, 1
    elif trips:
        kind, main, kickers, room = TRIPS, trips, ranks, 2
    else:
        main = pairs & (pairs - 1) if COUNT[pairs] == 3 else pairs
        kind, kickers, room = int(COUNT[main]), ranks, 5 - 2 * COUNT[main]
    kickers &= ~main
    for _ in range(COUNT[kickers] - room):
        kickers &= kickers - 1  # drops the lowest
    return kind << 26 | main << 13 | kickers
