"""Sorts a player's cards on a board into kinds of holding that are about equally strong."""

from clenvs.core.batches import Array
from clenvs.core.jit import kernel
from clenvs.domains.poker import cards
from clenvs.domains.poker.cards import COMPLETING, CONNECTED, COUNT, HIGHEST, by_suit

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
QUALITIES = 16


@kernel
def classify(first: int, second: int, board: int, features: Array) -> int:
    """The kind of holding that two cards make with a set of others. Fills in ``features``."""
    high, low = max(first & 15, second & 15), min(first & 15, second & 15)
    if not board:
        for index in range(len(SIZES)):
            features[index] = 0
        features[CATEGORY] = high == low
        return 13 * high + low if first >> 4 == second >> 4 else 13 * low + high

    held = board | 1 << first | 1 << second
    category = cards.category(cards.evaluate(held))
    c, d, h, s = by_suit(board)
    shared, own = c | d | h | s, 1 << high | 1 << low
    shown = COUNT[c] + COUNT[d] + COUNT[h] + COUNT[s]
    suited, beaten_by = 0, QUALITIES - 1  # the longest suit that the player has a card of
    for card in (first, second):
        ranks = held >> (card & 48) & cards.ALL_RANKS
        suited = max(suited, COUNT[ranks])
        if COUNT[ranks] >= 5:
            beaten_by = min(beaten_by, 12 - (card & 15) - COUNT[ranks >> (card & 15) >> 1])

    paired = own if high == low else own & shared
    if category == cards.FLUSH:
        quality = beaten_by
    elif category == cards.STRAIGHT:
        quality = 2 * (high > HIGHEST[shared]) + (cards.BEST_STRAIGHT[shared] > 0)
    elif paired:
        top = HIGHEST[paired]
        kicker = high if top == low else low
        detail = 3 if high == low or paired == own else 2 if kicker >= 11 else int(kicker >= 7)
        quality = 4 * min(COUNT[shared >> top >> 1], 3) + detail
    else:
        quality = max(high - 5, 0) * 2 + (low >= 7)
    drawing = shown < 5
    outs = COMPLETING[shared | own] - COMPLETING[shared]
    features[CATEGORY] = min(category, cards.QUADS)
    features[FLUSH_DRAW] = drawing & (category < cards.FLUSH) & (suited == 4)
    features[STRAIGHT_DRAW] = min(outs, 2) * (drawing & (category < cards.STRAIGHT))
    features[BOARD_PAIRED] = min(shown - COUNT[shared], 2)
    features[BOARD_SUITED] = min(max(COUNT[c], COUNT[d], COUNT[h], COUNT[s], 2) - 2, 2)
    features[BOARD_CONNECTED] = CONNECTED[shared] >= 4
    kind = 0
    for index in range(len(SIZES)):
        kind = kind * SIZES[index] + features[index]
    return kind * QUALITIES + quality
