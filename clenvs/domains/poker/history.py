"""A hand's betting with its amounts, and the hand in the Poker Hand History format (PHH)."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from clenvs.core.kernels.jit import Record
from clenvs.domains.poker import cards, rules
from clenvs.domains.poker.rules import BIG_BLIND, BOARD, BOARD_SIZE, CALL, FOLD, NOBODY, STACK
from clenvs.domains.poker.tables import TABLES

#: A hand as plain data: its key, its button, and both seats' actions in order.
Replay = tuple[int, int, list[int]]


class Move(NamedTuple):
    """A move in chips, counted from the start of its street, blinds included."""

    seat: int
    action: int
    #: What the seat had to call, and what it has in on this street afterwards.
    owed: int
    total: int


def moves(hand: Record, street: int) -> list[Move]:
    """The moves made on a street."""
    return [move for each, move in _betting(hand) if each == street]


def _betting(hand: Record) -> Iterator[tuple[int, Move]]:
    button = int(hand["button"])
    bets = {button: rules.SMALL_BLIND, 1 - button: BIG_BLIND}
    for street, count in enumerate(hand["counts"]):
        seat, before = (1 - button, bets[0]) if street else (button, 0)
        last_raise = BIG_BLIND
        for action in hand["moves"][:count, street].tolist():
            theirs, owed = bets[1 - seat], bets[1 - seat] - bets[seat]
            if action != FOLD:
                bets[seat] = rules.bet_after(action, theirs, last_raise)
                last_raise = max(last_raise, bets[seat] - theirs)
            yield street, Move(seat, action, owed, bets[seat] - before)
            seat = 1 - seat


def replay_of(hand: Record) -> Replay:
    """All that it takes to play a hand again."""
    return int(hand["key"]), int(hand["button"]), [move.action for _, move in _betting(hand)]


def play_again(hand: Record, replay: Replay) -> None:
    """Make ``hand`` the one that ``replay_of`` was given."""
    key, button, actions = replay
    rules.deal(hand, key, button, TABLES)
    for action in actions:
        rules.play(hand, action, TABLES)


def hole_cards(hand: Record, seat: int) -> Record:
    """A seat's two cards."""
    return hand["cards"][2 * seat : 2 * seat + 2]


def board_cards(hand: Record) -> Record:
    """The board so far."""
    return hand["cards"][BOARD : BOARD + BOARD_SIZE[hand["street"]]]


def shown_down(hand: Record) -> bool:
    """Whether the hand has ended in a showdown."""
    return bool(hand["over"] and hand["folded"] == NOBODY)


def phh(hand: Record, names: tuple[str, str], known: Collection[int]) -> str:
    """A finished hand, in chips. Only the ``known`` seats' cards are given without a showdown.

    The stacks follow from the board that was shown, whatever the number of runouts.
    """
    order = [1 - int(hand["button"]), int(hand["button"])]  # the format lists the button last
    player = {seat: f"p{index}" for index, seat in enumerate(order, 1)}
    holes = {seat: cards.name(hole_cards(hand, seat), "") for seat in order}
    visible = order if shown_down(hand) else known
    lines = [f"d dh {player[seat]} {holes[seat] if seat in visible else '????'}" for seat in order]
    last = int((hand["counts"] > 0).sum()) - 1
    for street in range(hand["street"] + 1):
        if street:
            dealt = board_cards(hand)[BOARD_SIZE[street - 1] : BOARD_SIZE[street]]
            lines.append(f"d db {cards.name(dealt, '')}")
        played = moves(hand, street)
        for move in played:
            verb = {FOLD: "f", CALL: "cc"}.get(move.action, f"cbr {move.total}")
            lines.append(f"{player[move.seat]} {verb}")
        if street == last and shown_down(hand):
            # The last to raise shows first. After checks, so does the first to act.
            first = played[-2].seat
            lines += [f"{player[seat]} sm {holes[seat]}" for seat in (first, 1 - first)]
    won = round(rules.winnings(hand.copy(), 1, TABLES) * BIG_BLIND)
    fields = {
        "variant": "NT",
        "antes": [0, 0],
        "blinds_or_straddles": [rules.SMALL_BLIND, BIG_BLIND],
        "min_bet": BIG_BLIND,
        "starting_stacks": [STACK, STACK],
        "actions": lines,
        "players": [names[seat] for seat in order],
        "finishing_stacks": [STACK + (-won if seat else won) for seat in order],
    }
    return "".join(f"{name} = {value!r}\n" for name, value in fields.items())
