"""Poker in words: the hand is narrated, and a reply is a short command or JSON."""

import json
import re
from typing import Any

from clenvs.core.env.text.domain import NotUnderstoodError, TextForm
from clenvs.domains.poker import narration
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

_RAISE = r"(?:re-?)?(?:raise|bet)"
_COMMANDS = {
    r"f|fold|check ?(?:/|or) ?fold": FOLD,
    r"c|x|k|check|limp|call(?: [\d.]+| all ?-?in)?|check ?(?:/|or) ?call": CALL,
    rf"(?:{_RAISE} )?min(?:imum)?(?:[ -]?{_RAISE})?": MIN_RAISE,
    rf"(?:{_RAISE} )?(?:half|1/2)(?:[ -](?:the )?pot)?": HALF_POT,
    rf"(?:{_RAISE} )?(?:the |full )?pot": POT,
    rf"(?:{_RAISE} |go )?all[ -]?in|shove|jam": ALL_IN,
}
_SIZED = re.compile(
    rf"{_RAISE} (to |by )?\$?([0-9]{{1,9}}(?:\.[0-9]+)?|\.[0-9]+) ?(?:bb|big blinds?)?"
)
_LABEL = re.compile(
    r"^(?:(?:final |my |your )?(?:action|move|answer|decision|reply) ?:|i(?: will|'ll)? )"
)


class PokerText(TextForm):
    """The same opponents, cards and rewards as ``Poker``."""

    instructions = INSTRUCTIONS
    default_reply = "fold"
    exposed = ("hand_history",)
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
        hand, command = self.rules.hands[0], _command(reply)
        owed = not hand["over"] and hand["bets"][0] < hand["bets"][1]
        prompt = self.describe().splitlines()[-1]
        if owed and command in ("check", "x", "k"):
            raise NotUnderstoodError(f"You face a bet, so you can't check.\n{prompt}")
        for pattern, action in _COMMANDS.items():
            if re.fullmatch(pattern, command):
                return action
        if not (sized := _SIZED.fullmatch(command)):
            raise NotUnderstoodError(f"End your reply with a line that holds one move.\n{prompt}")
        totals = narration.choices(hand)
        called = totals.pop(CALL)
        wanted = float(sized[2]) * BIG_BLIND + called * (sized[1] == "by ")
        return min(totals, key=lambda action: abs(totals[action] - wanted), default=CALL)


def _command(reply: str) -> str:
    """A reply's move, in lower case and without markup: its last line, or the JSON that ends it."""
    text = re.sub(r"```\w*\n|[`*]", "\n" if "```" in reply else "", reply.lower()).strip()
    if text.endswith("}") and "{" in text:
        text = _from_json(text[text.rindex("{") :])
    line = " ".join(text.rpartition("\n")[2].replace("_", " ").split())
    return _LABEL.sub("", re.sub(r"\([^()]*\)", "", line)).strip(" .!\"'")


def _from_json(text: str) -> str:
    try:
        fields = json.loads(text)
    except (ValueError, RecursionError):
        return ""
    action = str(fields.get("action", fields.get("move", "")))
    size = next((fields[key] for key in ("to", "amount", "size") if fields.get(key)), "")
    return f"{action} {size}" if re.fullmatch(_RAISE, action) else action
