"""The rules of one hand of heads-up no-limit hold'em, between seats 0 and 1.

Amounts are in chips, two to the big blind. A seat's ``bets`` are all that it has put in during the
hand. Both start with the same stack, so there are no side pots and no odd chips.
"""

import numpy as np

from clenvs.core import draw
from clenvs.core.jit import Record, inlined, kernel
from clenvs.domains.poker import cards, holdings
from clenvs.domains.poker.strength import EQUITY

SMALL_BLIND, BIG_BLIND, STACK = 1, 2, 200
STREETS = ("preflop", "flop", "turn", "river")
PREFLOP, RIVER = 0, 3
BOARD_SIZE = (0, 3, 4, 5)
ACTIONS = ("fold", "call", "raise min", "raise half", "raise pot", "all-in")
FOLD, CALL, MIN_RAISE, HALF_POT, POT, ALL_IN = range(6)
#: The longest street: a check, minimum raises up to the stack, and a call.
MAX_MOVES = STACK // BIG_BLIND + 1
#: Where the board starts in ``cards``, after each seat's two.
BOARD = 4
NOBODY = -1

HAND = np.dtype(
    [
        ("key", np.int64),
        ("stream", np.int64),  # restarts on each street, so like play meets like luck
        ("board", np.int64),  # the set of cards shown
        ("bets", np.int16, 2),
        ("last_raise", np.int16),  # the least by which the next raise must go up
        ("button", np.int8),
        ("turn", np.int8),
        ("street", np.int8),
        ("over", np.bool_),
        ("folded", np.int8),  # a seat, or NOBODY
        ("cards", np.int64, 9),
        ("equity", np.uint8, 2),  # of each seat's holding, on this street
        ("features", np.int8, (2, len(holdings.FEATURES))),
        ("raises", np.int8, 2),
        ("counts", np.int8, 4),  # of moves, by street
        ("moves", np.int8, (MAX_MOVES, 4)),
    ],
    align=True,
)

_STREET, _RUNOUT = 0, 4  # labels of derived keys


@inlined
def deal(hand: Record, key: int, button: int) -> None:
    """Draw all nine cards, so that they don't depend on the play, and start the hand."""
    hand.key = hand.stream = key
    dealt = 0
    for index in range(BOARD + 5):
        card = cards.deal_card(hand, dealt)
        hand.cards[index] = card
        dealt |= 1 << card
    start(hand, button)


@kernel
def start(hand: Record, button: int) -> None:
    """Post the blinds for the cards that ``hand`` holds."""
    hand.button = hand.turn = button
    hand.bets[button], hand.bets[1 - button] = SMALL_BLIND, BIG_BLIND
    hand.over, hand.folded = False, NOBODY
    hand.raises[0] = hand.raises[1] = 0
    for street in range(RIVER + 1):
        hand.counts[street] = 0
    _open(hand, int(PREFLOP))


@inlined
def bet_after(action: int, theirs: int, last_raise: int) -> int:
    """A seat's bets after it calls or raises, where the other seat's are ``theirs``."""
    # A call makes the pot 2 * theirs. The sizes are summed without branches, as play is erratic.
    raised_by = (action == MIN_RAISE) * last_raise + (action == ALL_IN) * STACK
    raised_by += ((action == HALF_POT) + 2 * (action == POT)) * theirs
    return min(theirs + raised_by, STACK)


@inlined
def legal_actions(hand: Record) -> int:
    """A bit for each legal action. No two of them mean the same amount.

    Once the hand is over, ``CALL`` stands for doing nothing.
    """
    mine, theirs = hand.bets[hand.turn], hand.bets[1 - hand.turn]
    legal = (mine < theirs) << FOLD | (theirs < STACK) << ALL_IN
    legal |= (theirs + hand.last_raise < min(2 * theirs, STACK)) << MIN_RAISE
    legal |= (2 * theirs < STACK) << HALF_POT | (3 * theirs < STACK) << POT
    return int(legal * (not hand.over) | 1 << CALL)


@inlined
def nearest_legal(hand: Record, action: int) -> int:
    """The legal action that puts in as nearly as can be the same chips."""
    legal = legal_actions(hand)
    if legal >> action & 1:
        return action
    if action == FOLD or not legal >> ALL_IN & 1:
        return CALL
    return HALF_POT if action == MIN_RAISE and legal >> HALF_POT & 1 else ALL_IN


@kernel
def play(hand: Record, action: int) -> None:
    """Make a legal move for the seat whose turn it is, and deal whatever is then due."""
    seat, street = hand.turn, hand.street
    theirs = hand.bets[1 - seat]
    hand.moves[hand.counts[street], street] = action
    hand.counts[street] += 1
    hand.turn = 1 - seat
    if action == FOLD:
        hand.over, hand.folded = True, seat
        return
    hand.bets[seat] = bet_after(action, theirs, hand.last_raise)
    hand.last_raise = max(hand.last_raise, hand.bets[seat] - theirs)
    hand.raises[seat] += action != CALL
    if action == CALL and hand.counts[street] >= 2:
        hand.over = street == RIVER or theirs == STACK
        hand.turn = 1 - hand.button
        if street < RIVER:
            _open(hand, RIVER if hand.over else street + 1)


@kernel
def winnings(hand: Record, runouts: int) -> float:
    """The big blinds that seat 0 wins in a finished hand. An uncalled bet goes back.

    An all-in before the river is the mean over ``runouts`` boards, of which the first is shown.
    """
    if hand.folded != NOBODY:
        return float((2 * hand.folded - 1) * hand.bets[hand.folded] / BIG_BLIND)
    first = 1 << hand.cards[0] | 1 << hand.cards[1]
    second = 1 << hand.cards[2] | 1 << hand.cards[3]
    known = BOARD_SIZE[(hand.counts[1] > 0) + (hand.counts[2] > 0) + (hand.counts[3] > 0)]
    boards = runouts if known < 5 else 1
    board, lead = hand.board, 0
    hand.stream = draw.derive(hand.key, _RUNOUT)
    for runout in range(boards):
        if runout:
            board = 0
            for index in range(5):
                dealt = first | second | board
                card = hand.cards[BOARD + index] if index < known else cards.deal_card(hand, dealt)
                board |= 1 << card
        margin = cards.evaluate(first | board) - cards.evaluate(second | board)
        lead += (margin > 0) - (margin < 0)
    return float(lead * hand.bets[0] / (BIG_BLIND * boards))


@kernel
def _open(hand: Record, street: int) -> None:
    """Turn up the board as far as a street, and start its betting."""
    hand.street, hand.last_raise, hand.board = street, BIG_BLIND, 0
    hand.stream = draw.derive(hand.key, _STREET + street)
    for index in range(BOARD_SIZE[street]):
        hand.board |= 1 << hand.cards[BOARD + index]
    for seat in range(2):
        first, second = hand.cards[2 * seat], hand.cards[2 * seat + 1]
        kind = holdings.classify(first, second, hand.board, hand.features[seat])
        hand.equity[seat] = EQUITY[street, kind]
