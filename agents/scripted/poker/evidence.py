"""Reads the opponent's moves out of an observation."""

import numpy as np

from clenvs.core.batches import Array
from clenvs.core.kernels.jit import subroutine
from clenvs.domains.poker import observation as seen
from clenvs.domains.poker import opponent, rules
from clenvs.domains.poker.opponent import MOVES
from clenvs.domains.poker.rules import BIG_BLIND, CALL, FOLD, SMALL_BLIND, STACK

#: The opponent chose one of ``MOVES[first:last + 1]``: near the end of the stack, some coincide.
EVIDENCE = np.dtype([(name, np.int64) for name in ("street", "spot", "first", "last")])
MAX_EVIDENCE = 4 * seen.SLOTS // 2


def room() -> Array:
    """An array for ``gather`` to fill in."""
    return np.empty(MAX_EVIDENCE, EVIDENCE)


@subroutine
def gather(observation: Array, evidence: Array) -> int:
    """Fill in the opponent's moves so far, and return their number."""
    button = observation[seen.BUTTON] > 0
    mine, theirs = (SMALL_BLIND, BIG_BLIND) if button else (BIG_BLIND, SMALL_BLIND)
    count = 0
    for street in range(rules.RIVER + 1):
        my_turn, last_raise = button == (street == 0), BIG_BLIND
        for slot in range(seen.SLOTS):
            action = seen.move_at(observation, street, slot)
            if action < 0:
                break
            after = rules.bet_after(action, theirs if my_turn else mine, last_raise)
            last_raise = max(last_raise, after - max(mine, theirs))
            if my_turn:
                mine = after
            else:
                move = evidence[count]
                move.street, move.spot = street, opponent.SPOT[theirs, mine]
                move.first = move.last = 0
                if action != FOLD:
                    for index in range(CALL, len(MOVES)):
                        if rules.bet_after(MOVES[index], mine, last_raise) <= after:
                            move.last = index
                        if rules.bet_after(MOVES[index], mine, last_raise) < after:
                            move.first = index
                    move.first += 1
                theirs = after
                count += 1
            my_turn = not my_turn
        if mine != theirs or mine == STACK:  # the betting goes no further, or was too long to show
            break
    return count
