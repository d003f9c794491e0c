"""A hand in words, as one seat sees it. Amounts are in big blinds."""

from clenvs.core.kernels.jit import Record
from clenvs.domains.poker import cards, history, rules
from clenvs.domains.poker.rules import ACTIONS, ALL_IN, BIG_BLIND, CALL, FOLD, STACK, STREETS
from clenvs.domains.poker.tables import TABLES


def amount(chips: float) -> str:
    """Chips, in big blinds."""
    return f"{chips / BIG_BLIND:g}"


def holding(hand: Record, seat: int) -> str:
    """The category of a seat's best five cards."""
    held = [*history.hole_cards(hand, seat).tolist(), *history.board_cards(hand).tolist()]
    value = cards.evaluate(sum(1 << card for card in held), TABLES)
    return cards.CATEGORIES[cards.category(value)]


def deed(move: history.Move, street: int, seat: int) -> str:
    """A move, told to ``seat``: ``you check``, ``opponent raises to 3``."""
    who, s = ("you", "") if move.seat == seat else ("opponent", "s")
    if move.action == FOLD:
        return f"{who} fold{s}"
    if move.action == CALL:
        return f"{who} call{s} {amount(move.owed)}" if move.owed else f"{who} check{s}"
    verb = f"raise{s} to" if move.owed or not street else f"bet{s}"
    return f"{who} {verb} {amount(move.total)}{' (all-in)' * (move.action == ALL_IN)}"


def choices(hand: Record) -> dict[int, int]:
    """The legal calls and raises, each with the seat's total on this street after it."""
    seat, street = int(hand["turn"]), int(hand["street"])
    theirs, legal = int(hand["bets"][1 - seat]), int(hand["legal"])
    played = history.moves(hand, street)
    before = theirs - (played[-1].total if played else 0) if street else 0
    return {
        action: rules.bet_after(action, theirs, int(hand["last_raise"])) - before
        for action in range(CALL, len(ACTIONS))
        if legal >> action & 1
    }


def outcome(won: float) -> str:
    """A finished hand's reward."""
    return f"You {'win' if won > 0 else 'lose'} {abs(won):g}." if won else "The pot is split."


def narrate(hand: Record, seat: int, won: float | None) -> str:
    """The hand so far. ``won`` is the seat's reward, once it has been paid."""
    position = "the button (small blind)" if hand["button"] == seat else "the big blind"
    lines = [f"You are {position}.", f"Your cards: {cards.name(history.hole_cards(hand, seat))}"]
    if hand["street"]:
        lines.append(
            f"Board: {cards.name(history.board_cards(hand))} (you have {holding(hand, seat)})"
        )
    for street, name in enumerate(STREETS):
        if played := history.moves(hand, street):
            lines.append(
                f"{name.title()}: {', '.join(deed(move, street, seat) for move in played)}"
            )
    if history.shown_down(hand):
        shown = cards.name(history.hole_cards(hand, 1 - seat))
        lines.append(f"Opponent shows: {shown} ({holding(hand, 1 - seat)})")
    if won is not None:
        lines.append(outcome(won))
    elif hand["over"]:
        lines.append("Reply check to collect the blinds.")
    else:
        lines += _prompt(hand, seat)
    return "\n".join(lines)


def _prompt(hand: Record, seat: int) -> list[str]:
    mine, theirs = int(hand["bets"][seat]), int(hand["bets"][1 - seat])
    state = (
        f"Pot {amount(mine + theirs)}. Your stack {amount(STACK - mine)}, "
        f"opponent's {amount(STACK - theirs)}."
    )
    if hand["turn"] != seat:
        return [state, "Opponent to act."]
    replies = ["fold", f"call ({amount(theirs - mine)} more)"] if mine < theirs else ["check"]
    replies += [
        f"{ACTIONS[action]} (to {amount(total)})"
        for action, total in choices(hand).items()
        if action != CALL
    ]
    return [state, f"Your move: {', '.join(replies)}"]
