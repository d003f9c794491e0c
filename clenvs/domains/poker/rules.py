"""The rules of one hand of heads-up no-limit hold'em, between seats 0 and 1.

Amounts are in chips, two to the big blind. A seat's ``bets`` are all that it has put in during the
hand. Both start with the same stack, so there are no side pots and no odd chips.
"""

import numpy as np

from clenvs.core.kernels import draw
from clenvs.core.kernels.jit import Record, inlined, subroutine
from clenvs.domains.poker import cards, holdings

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

#: Moves at the start of each street that read as ``NO_MOVE`` until they are made.
CLEARED, NO_MOVE = 6, len(ACTIONS)

HAND = np.dtype(
    [
        ("key", np.int64),
        ("stream", np.int64),  # restarts on each street, so like play meets like luck
        ("values", np.int32, 2),  # of each seat's best five cards, from the flop on
        ("bets", np.int16, 2),
        ("last_raise", np.int16),  # the least by which the next raise must go up
        ("button", np.uint8),
        ("turn", np.uint8),
        ("street", np.uint8),
        ("over", np.bool_),
        ("folded", np.int8),  # a seat, or NOBODY
        ("legal", np.uint8),  # a bit for each action; once the hand is over, CALL does nothing
        ("cards", np.uint8, 9),
        ("equity", np.uint8, 2),  # of each seat's holding, on this street
        ("features", np.uint8, (2, len(holdings.FEATURES))),
        ("raises", np.uint8, 2),
        ("counts", np.uint8, 4),  # of moves, by street
        ("moves", np.uint8, (MAX_MOVES, 4)),
    ],
    align=True,
)

_RUNOUT = RIVER + 1  # the label of a derived key; each street's is its number


def _nearest(legal: int, action: int) -> int:
    # A masked-out minimum raise is half the pot or the whole stack; a larger one, the whole stack.
    alike = {FOLD: [], CALL: [], MIN_RAISE: [HALF_POT, ALL_IN]}.get(action, [ALL_IN])
    return next((each for each in [action, *alike] if legal >> each & 1), CALL)


_SETS = range(2 ** len(ACTIONS))
#: By a hand's ``legal``: its action mask, and for each action the legal one nearest in chips.
MASKS = np.array([[legal >> a & 1 for a in range(len(ACTIONS))] for legal in _SETS], np.int8)
NEAREST = np.array([[_nearest(legal, a) for a in range(len(ACTIONS))] for legal in _SETS])


@inlined
def deal(hand: Record, key: int, button: int, tables: Record) -> None:
    """Draw all nine cards, so that they don't depend on the play, and start the hand."""
    hand.key = hand.stream = key
    cards.deal_nine(hand, hand.cards, tables)
    start(hand, button, tables)


@inlined
def start(hand: Record, button: int, tables: Record) -> None:
    """Post the blinds for the cards that ``hand`` holds."""
    hand.button = hand.turn = button
    hand.bets[button], hand.bets[button ^ 1] = SMALL_BLIND, BIG_BLIND
    hand.street, hand.last_raise = PREFLOP, BIG_BLIND
    hand.over, hand.folded = False, NOBODY
    for slot in range(CLEARED):
        for street in range(RIVER + 1):
            hand.counts[street], hand.moves[slot, street] = 0, NO_MOVE
    for seat in range(2):
        first, second = hand.cards[2 * seat], hand.cards[2 * seat + 1]
        hand.equity[seat] = tables.equity[
            PREFLOP, holdings.starting(first, second, hand.features[seat])
        ]
        hand.raises[seat] = 0
    hand.legal = _legal(SMALL_BLIND, BIG_BLIND, BIG_BLIND)


@inlined
def bet_after(action: int, theirs: int, last_raise: int) -> int:
    """A seat's bets after it calls or raises, where the other seat's are ``theirs``."""
    # A call makes the pot 2 * theirs.
    raised_by = (action == MIN_RAISE) * last_raise + (action == ALL_IN) * STACK
    raised_by += ((action == HALF_POT) + 2 * (action == POT)) * theirs
    return min(theirs + raised_by, STACK)


@inlined
def _legal(mine: int, theirs: int, last_raise: int) -> int:
    """A bit for each legal action. No two of them mean the same amount."""
    legal = (mine < theirs) << FOLD | 1 << CALL | (theirs < STACK) << ALL_IN
    legal |= (theirs + last_raise < min(2 * theirs, STACK)) << MIN_RAISE
    return legal | (2 * theirs < STACK) << HALF_POT | (3 * theirs < STACK) << POT


@inlined
def play(hand: Record, action: int, tables: Record) -> None:
    """Make a legal move for the seat whose turn it is, and turn up any cards that are then due."""
    if (action != CALL) | (hand.counts[hand.street] == 0):
        play_in_street(hand, action)
        return
    _note(hand, CALL)
    bet = hand.bets[hand.turn] = hand.bets[hand.turn ^ 1]
    hand.over = (hand.street == RIVER) | (bet == STACK)
    hand.turn, hand.last_raise = hand.button ^ 1, BIG_BLIND
    if hand.street < RIVER:
        _turn_up(hand, tables)
    hand.legal = 1 << CALL if hand.over else _legal(bet, bet, BIG_BLIND)


@inlined
def play_in_street(hand: Record, action: int) -> None:
    """``play`` a move that turns up no card: a fold, a raise, or a street's first check or call."""
    _note(hand, action)
    seat = hand.turn
    hand.turn, theirs = seat ^ 1, hand.bets[seat ^ 1]
    if action == FOLD:
        hand.over, hand.folded, hand.legal = True, seat, 1 << CALL
        return
    bet = hand.bets[seat] = bet_after(action, theirs, hand.last_raise)
    hand.last_raise = max(hand.last_raise, bet - theirs)
    hand.raises[seat] += action != CALL
    hand.legal = _legal(theirs, bet, hand.last_raise)


@inlined
def _note(hand: Record, action: int) -> None:
    street = hand.street
    hand.moves[hand.counts[street], street] = action
    hand.counts[street] += 1


@subroutine
def _turn_up(hand: Record, tables: Record) -> None:
    """Show the next street's cards, or after an all-in the whole board."""
    street = max(hand.street + 1, RIVER * hand.over)
    board = 0
    for index in range(5):
        board |= (index < street + 2) << hand.cards[BOARD + index]
    hand.street, hand.stream = street, draw.derive(hand.key, street)
    for seat in range(2):
        first, second = hand.cards[2 * seat], hand.cards[2 * seat + 1]
        kind, hand.values[seat] = holdings.classify(
            first, second, board, hand.features[seat], tables
        )
        hand.equity[seat] = tables.equity[street, kind]


@inlined
def winnings(hand: Record, runouts: int, tables: Record) -> float:
    """The big blinds that seat 0 wins in a finished hand. An uncalled bet goes back.

    An all-in before the river is the mean over ``runouts`` boards, of which the first is shown.
    """
    showdown, stake = hand.folded == NOBODY, min(hand.bets[0], hand.bets[1])
    lead = ((hand.values[0] > hand.values[1]) - (hand.values[0] < hand.values[1])) * showdown
    if runouts > 1 and showdown and not hand.counts[RIVER]:
        return float((lead + _run_out(hand, runouts - 1, tables)) * stake / (BIG_BLIND * runouts))
    return float((lead + (hand.folded == 1) - (hand.folded == 0)) * stake / BIG_BLIND)


@subroutine
def _run_out(hand: Record, boards: int, tables: Record) -> int:
    """Seat 0's wins less its losses, on further boards from the point of the all-in."""
    first = 1 << hand.cards[0] | 1 << hand.cards[1]
    second = 1 << hand.cards[2] | 1 << hand.cards[3]
    known = BOARD_SIZE[(hand.counts[1] > 0) + (hand.counts[2] > 0)]
    hand.stream = draw.derive(hand.key, _RUNOUT)
    lead = 0
    for _ in range(boards):
        board = 0
        for index in range(known):
            board |= 1 << hand.cards[BOARD + index]
        for _ in range(5 - known):
            board |= 1 << cards.deal_card(hand, first | second | board, tables)
        margin = cards.evaluate(first | board, tables) - cards.evaluate(second | board, tables)
        lead += (margin > 0) - (margin < 0)
    return lead
