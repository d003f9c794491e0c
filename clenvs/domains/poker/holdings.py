"""Sorts a player's cards on a board into kinds of holding that are about equally strong."""

from clenvs.core.batches import Array
from clenvs.core.kernels.jit import Record, inlined
from clenvs.core.kernels.machine import bit_count
from clenvs.domains.poker import cards
from clenvs.domains.poker.cards import ALL_RANKS, by_suit, highest

#: What tells holdings apart, each with its number of values.
FEATURES = {
    "category": 8,  # high card to four of a kind or better
    "flush_draw": 2,
    "straight_draw": 3,  # none, inside, open-ended
    "board_paired": 3,  # no, one pair, more
    "board_suited": 3,  # at most two of a suit, three, more
    "board_connected": 2,  # four cards to a straight
}
CATEGORY, FLUSH_DRAW, STRAIGHT_DRAW, BOARD_PAIRED, BOARD_SUITED, BOARD_CONNECTED = range(6)
SIZES = tuple(FEATURES.values())
#: Steps of quality within a category, such as top pair with a good kicker.
QUALITIES = 96


@inlined
def starting(first: int, second: int, features: Array) -> int:
    """The kind of holding that two cards make before the flop. Fills in ``features``."""
    high, low = max(first & 15, second & 15), min(first & 15, second & 15)
    for index in range(len(SIZES)):
        features[index] = 0
    features[CATEGORY] = high == low
    return 13 * low + high + 12 * (high - low) * (first >> 4 == second >> 4)


@inlined
def classify(
    first: int, second: int, board: int, features: Array, tables: Record
) -> tuple[int, int]:
    """The kind and the value of what two cards make with a board. Fills in ``features``."""
    high, low = max(first & 15, second & 15), min(first & 15, second & 15)
    held = board | 1 << first | 1 << second
    value = cards.evaluate(held, tables)
    category = cards.category(value)
    c, d, h, s = by_suit(board)
    shared, own = c | d | h | s, 1 << high | 1 << low
    shown = bit_count(c) + bit_count(d) + bit_count(h) + bit_count(s)
    with_first, with_second = held >> (first & 48) & ALL_RANKS, held >> (second & 48) & ALL_RANKS
    suited = max(bit_count(with_first), bit_count(with_second))

    if category == cards.FLUSH:
        quality = min(_higher_flushes(first, with_first), _higher_flushes(second, with_second))
    elif category == cards.STRAIGHT:
        quality = 2 * (high > highest(shared)) + (
            tables.best_straight[shared] == tables.best_straight[shared | own]
        )
    else:
        paired = own & (shared | (high == low) << high)  # the ranks that the player's cards pair
        top = highest(paired)
        kicker = high + low - top
        detail = max(3 * (paired == own), (kicker >= 7) + (kicker >= 11))
        overcards = min(bit_count(shared >> top >> 1), 3)
        # Pairs fall into five tiers by rank, after the 16 qualities of having none.
        with_pair = 16 + 16 * (top * 3 >> 3) + 4 * overcards + detail
        without = max(high - 5, 0) * 2 + (low >= 7)
        quality = with_pair if paired else without
    drawing = shown < 5
    outs = tables.completing[shared | own] - tables.completing[shared]
    features[CATEGORY] = min(category, cards.QUADS)
    features[FLUSH_DRAW] = drawing & (category < cards.FLUSH) & (suited == 4)
    features[STRAIGHT_DRAW] = min(outs, 2) * (drawing & (category < cards.STRAIGHT))
    features[BOARD_PAIRED] = min(shown - bit_count(shared), 2)
    features[BOARD_SUITED] = min(
        max(bit_count(c), bit_count(d), bit_count(h), bit_count(s), 2) - 2, 2
    )
    features[BOARD_CONNECTED] = tables.connected[shared] >= 4
    kind = 0
    for index in range(len(SIZES)):
        kind = kind * SIZES[index] + features[index]
    return kind * QUALITIES + quality, value


@inlined
def _higher_flushes(card: int, suit: int) -> int:
    """The unseen cards that would make a better flush than this card does with its suit's ranks."""
    rank = card & 15
    return 12 - rank - bit_count(suit >> rank >> 1) if bit_count(suit) >= 5 else QUALITIES - 1
