"""Poker's agents for the text id. They rebuild the hand from its narration."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from clenvs.agents.scripted import random
from clenvs.agents.scripted.poker import reference
from clenvs.agents.scripted.translated import Translated
from clenvs.core.batches import Array, Info
from clenvs.domains.poker import cards, narration, observation, rules
from clenvs.domains.poker.rules import ACTIONS, BIG_BLIND, BOARD, CALL, FOLD
from clenvs.domains.poker.tables import TABLES

_CARDS = re.compile(r"^(?:Your cards|Board): ((?:\w\w ?)+)", re.MULTILINE)
_SHOWN = re.compile(r"^Opponent shows: (\w\w \w\w)", re.MULTILINE)
_RESULT = re.compile(r"^You (win|lose) ([\d.]+)\.$", re.MULTILINE)
_MOVES = re.compile(r"(?:[:,] )(?:you|opponent) (fold|check|call|bet|raise)s?(?: to)? ?([\d.]*)")


class _Reading(Translated):
    def __init__(
        self, observation_space: Space[Any], action_space: Space[Any], seeds: Sequence[int] | Array
    ) -> None:
        inner = self.numeric(observation.observation_space(), spaces.Discrete(len(ACTIONS)), seeds)
        super().__init__(observation_space, action_space, inner)

    def read(self, text: str) -> tuple[Array, Info]:
        hand = np.zeros(1, rules.HAND)[0]
        seen = cards.parse(" ".join(_CARDS.findall(text)))
        shown = cards.parse(" ".join(_SHOWN.findall(text)))
        # Any cards will do for those that are hidden.
        unseen = [*shown, *(card for card in cards.DECK if card not in seen and card not in shown)]
        hand["cards"] = [*seen[:2], *unseen[:2], *seen[2:], *unseen[2:]][: BOARD + 5]
        rules.start(hand, int("You are the button" not in text), TABLES)
        for verb, amount in _MOVES.findall(text):
            action = FOLD if verb == "fold" else CALL
            if verb in ("bet", "raise"):
                sizes = {total: each for each, total in narration.choices(hand).items()}
                action = sizes[round(float(amount) * BIG_BLIND)]
            rules.play(hand, action, TABLES)
        numbers = np.zeros(observation.SIZE, np.float32)
        result = _RESULT.search(text)
        won = float(result[2]) * (1 if result[1] == "win" else -1) if result else 0.0
        observation.encode(hand, 0, won, numbers, TABLES)
        return numbers, {"action_mask": rules.MASKS[hand["legal"]]}

    def whole_instance(self, text: str, feedback: str) -> str:
        return feedback  # every text tells the hand from its start

    def write(self, action: Any, text: str) -> str:
        return "check" if action == CALL and "Your move: fold" not in text else ACTIONS[action]


class Random(_Reading):
    """Uniform over the legal moves."""

    numeric = random.Random


class Heuristic(_Reading):
    """The best response to an opponent drawn from the prior."""

    numeric = reference.Heuristic


class Adaptive(_Reading):
    """The best response to a posterior over opponents."""

    numeric = reference.Adaptive


class Oracle(_Reading):
    """The best response to the true opponent."""

    privileged = True
    numeric = reference.Oracle
