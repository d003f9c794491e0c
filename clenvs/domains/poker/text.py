"""Poker in words: the hand is narrated, and a reply is a short command or JSON."""

from typing import Any

from clenvs.core.env.text.domain import NotUnderstoodError, TextForm
from clenvs.domains.poker import commands, narration
from clenvs.domains.poker.domain import Poker
from clenvs.domains.poker.rules import ALL_IN, BIG_BLIND, CALL, FOLD, HALF_POT, MIN_RAISE, POT

INSTRUCTIONS = """\
You are playing heads-up no-limit Texas hold'em, one hand at a time. Amounts are in big blinds. \
The blinds are 0.5 and 1, and both players start every hand with 100. The button alternates: it \
posts the small blind, and acts first before the flop and last after it. Your reward is the big \
blinds that you win.
Your opponent has habits that can be exploited, and may be replaced without notice, by a newcomer \
or by someone you have played before. You see its cards only at a showdown.
Cards are a rank (2-9, T, J, Q, K, A) and a suit (c, d, h, s).
End your reply with a line that holds one move: fold, check, call, raise min, raise half, \
raise pot or all-in. "half" and "pot" raise by that share of the pot after a call. "raise to 6" \
plays the listed size nearest to 6. JSON works too: {"action": "raise", "to": 6}.
The third reply in a row that can't be understood checks, or folds to a bet."""

_ACTIONS = {"fold": FOLD, "check": CALL, "call": CALL, "all_in": ALL_IN}
_SIZES = {"min": MIN_RAISE, "half": HALF_POT, "pot": POT}


class PokerText(TextForm):
    """The same opponents, cards and rewards as ``Poker``."""

    revision = 2
    instructions = INSTRUCTIONS
    default_reply = "fold"
    reader = commands.READER
    exposed = ("hand_history", "tools")
    rules: Poker

    def __init__(self, runouts: int = 1, record: bool = False) -> None:
        super().__init__(Poker(1, runouts, record))

    def narrate(self, observation: Any, reward: float, done: bool) -> str:
        return self.rules.describe(0)

    def describe(self) -> str:
        return self.rules.describe(0)

    def hand_history(self) -> str:
        """The last finished hand, as PHH text."""
        return self.rules.hand_history(0)

    def parse(self, reply: str) -> int:
        try:
            return self._action(*self.reader.read(reply))
        except NotUnderstoodError as error:
            raise NotUnderstoodError(f"{error}\n{self.describe().splitlines()[-1]}") from None

    def _action(self, name: str, arguments: dict[str, Any]) -> int:
        hand = self.rules.hands[0]
        if name == "check" and not hand["over"] and hand["bets"][0] < hand["bets"][1]:
            raise NotUnderstoodError("You face a bet, so you can't check.")
        if name in _ACTIONS:
            return _ACTIONS[name]
        if len(arguments) != 1:
            raise NotUnderstoodError("A raise takes exactly one of size, to and by.")
        [(kind, size)] = arguments.items()
        if kind == "size":
            return _SIZES[size]
        totals = narration.choices(hand)
        called = totals.pop(CALL)
        wanted = size * BIG_BLIND + called * (kind == "by")
        return min(totals, key=lambda action: abs(totals[action] - wanted), default=CALL)
