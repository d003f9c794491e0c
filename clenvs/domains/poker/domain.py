"""Poker as a batched domain: the agent has seat 0, and the world's opponent seat 1."""

from typing import Any

import numpy as np
from gymnasium import spaces

from clenvs.core import checks
from clenvs.core.batches import Array, Batch
from clenvs.core.domain import BatchDomain
from clenvs.core.errors import ConfigError
from clenvs.core.jit import kernel
from clenvs.domains.poker import history, narration, observation, opponent, rules, world
from clenvs.domains.poker.rules import ACTIONS

AGENT, OPPONENT = 0, 1
MAX_RUNOUTS = 10_000


class Poker(BatchDomain):
    """An instance is a hand, and its reward is the big blinds won."""

    # The agent's last move on each street, and one for each raise of the opponent, which at least
    # doubles the bet.
    max_steps = 4 + 7 + 1
    phase_length = 120
    short_length = 120
    window = 30
    audit_worlds = 512  # a hand is noisy
    audit_fresh_instances = 240
    exposed = ("hand_history",)

    def __init__(self, size: int, runouts: int = 1, record: bool = False) -> None:
        super().__init__(size)
        self.runouts = checks.whole("runouts", runouts, 1, MAX_RUNOUTS)
        self.observation_space = observation.observation_space()
        self.action_space = spaces.Discrete(len(ACTIONS))
        self.hands = np.zeros(size, rules.HAND)
        self.opponents = np.zeros(size, world.OPPONENT)
        self.opponents["world"] = -1
        #: The reward of each lane's hand, or NaN until it is paid.
        self.rewards = np.full(size, np.nan)
        #: The last finished hands, which outlast an automatic reset.
        self.finished = np.zeros(size, rules.HAND) if checks.flag("record", record) else None

    def begin(self, lanes: Array, cursors: Array) -> None:
        _begin(self.hands, self.opponents, self.rewards, lanes, cursors)

    def step(self, lanes: Array, actions: Array) -> tuple[Array, Array]:
        rewards, done = np.empty(len(lanes)), np.empty(len(lanes), np.bool_)
        _step(self.hands, self.opponents, self.rewards, lanes, actions, self.runouts, rewards, done)
        if self.finished is not None:
            self.finished[lanes[done]] = self.hands[lanes[done]]
        return rewards, done

    def observe(self, lanes: Array) -> Batch:
        observations = np.empty((len(lanes), observation.SIZE), np.float32)
        _observe(self.hands, self.rewards, lanes, observations)
        return observations

    def action_mask(self, lanes: Array) -> Array:
        masks = np.empty((len(lanes), len(ACTIONS)), np.int8)
        _mask(self.hands, lanes, masks)
        return masks

    def make_legal(self, lanes: Array, actions: Array) -> bool:
        return True  # `step` sees to it, which saves a pass

    def parameters(self, lanes: Array) -> dict[str, Batch]:
        return dict(zip(world.TRAITS, self.opponents["traits"][lanes].T, strict=True))

    def luck(self, lanes: Array) -> dict[str, Batch]:
        dealt = self.hands["cards"][lanes]
        return {"opponent_cards": dealt[:, 2 : rules.BOARD], "board": dealt[:, rules.BOARD :]}

    def describe(self, lane: int) -> str:
        return narration.narrate(self.hands[lane], AGENT, self._paid(lane))

    def picture(self, lane: int) -> Array:
        from clenvs.domains.poker.drawing import picture

        return picture(self.hands[lane], AGENT, self._paid(lane))

    def hand_history(self, lane: int) -> str:
        """The lane's last finished hand, as PHH text."""
        hand = recorded(self.finished, checks.whole("lane", lane, 0, self.size - 1))
        return history.phh(hand, ("agent", "opponent"), known=[AGENT])

    def _paid(self, lane: int) -> float | None:
        return None if np.isnan(self.rewards[lane]) else float(self.rewards[lane])


def recorded(finished: Array | None, lane: int) -> Any:
    """A lane's last finished hand, if hands are recorded and there is one."""
    if finished is None:
        raise ConfigError("hand_history() needs an environment made with record=True")
    if not finished[lane]["over"]:
        raise ConfigError("hand_history() has nothing to give until a hand has been finished")
    return finished[lane]


@kernel
def _begin(hands: Array, opponents: Array, paid: Array, lanes: Array, cursors: Array) -> None:
    for lane in lanes:
        hand, rival, cursor = hands[lane], opponents[lane], cursors[lane]
        if rival.world != cursor.world or rival.concept != cursor.concept:
            world.draw_opponent(rival, cursor.world, cursor.concept)
        rules.deal(hand, cursor.key, cursor.instance & 1)
        paid[lane] = np.nan
        if hand.turn == OPPONENT:
            rules.play(hand, opponent.choose(hand, rival.traits))


@kernel
def _step(
    hands: Array,
    opponents: Array,
    paid: Array,
    lanes: Array,
    actions: Array,
    runouts: int,
    rewards: Array,
    done: Array,
) -> None:
    for row, lane in enumerate(lanes):
        hand = hands[lane]
        action = rules.NEAREST[hand.legal, actions[row]]
        while not hand.over:  # it is over at once if the opponent folded before the agent's turn
            rules.play(hand, action)
            if hand.over | (hand.turn == AGENT):
                break
            action = opponent.choose(hand, opponents[lane].traits)
        rewards[row], done[row] = 0.0, hand.over
        if hand.over:
            rewards[row] = paid[lane] = rules.winnings(hand, runouts)


@kernel
def _observe(hands: Array, paid: Array, lanes: Array, out: Array) -> None:
    for row, lane in enumerate(lanes):
        won = 0.0 if np.isnan(paid[lane]) else paid[lane]
        observation.encode(hands[lane], AGENT, won, out[row])


@kernel
def _mask(hands: Array, lanes: Array, out: Array) -> None:
    for row, lane in enumerate(lanes):
        legal = hands[lane].legal
        for action in range(len(ACTIONS)):
            out[row, action] = legal >> action & 1
