"""Poker as a batched domain: the agent has seat 0, and the world's opponent seat 1."""

from typing import Any

import numpy as np
from gymnasium import spaces

from clenvs.core.batches import Array, Batch
from clenvs.core.config import checks
from clenvs.core.config.errors import ConfigError
from clenvs.core.env.batch_domain import DomainStep
from clenvs.core.env.clock import Clock
from clenvs.core.env.compiled_domain import CompiledDomain
from clenvs.core.kernels.jit import Record, inlined
from clenvs.core.kernels.loops import Rules
from clenvs.domains.poker import history, narration, observation, opponent, rules, world
from clenvs.domains.poker.rules import ACTIONS, BOARD, HAND
from clenvs.domains.poker.tables import PACKED

AGENT, OPPONENT = 0, 1
MAX_RUNOUTS = 10_000

STATE = np.dtype(
    [
        ("opponent", world.OPPONENT),
        ("runouts", np.int64),
        ("paid", np.float64),  # the hand's reward, or NaN until it is paid
        ("hand", HAND),
    ],
    align=True,
)


@inlined
def _begin(state: Record, cursor: Record, tables: Record) -> None:
    hand, rival = state.hand, state.opponent
    if rival.world != cursor.world or rival.concept != cursor.concept:
        world.draw_opponent(rival, cursor.world, cursor.concept)
    rules.deal(hand, cursor.key, cursor.instance & 1, tables)
    state.paid = np.nan
    if hand.turn == OPPONENT:
        rules.play_in_street(hand, opponent.choose(hand, rival.traits, tables))


@inlined
def _step(state: Record, wanted: int, tables: Record) -> tuple[float, bool]:
    hand = state.hand
    action = int(tables.nearest[hand.legal, np.uint8(wanted)])
    while not hand.over:  # it is over at once if the opponent folded before the agent's turn
        rules.play(hand, action, tables)
        if hand.over | (hand.turn == AGENT):
            break
        action = opponent.choose(hand, state.opponent.traits, tables)
    if not hand.over:
        return 0.0, False
    state.paid = rules.winnings(hand, state.runouts, tables)
    return state.paid, True


@inlined
def _observe(state: Record, out: Array, tables: Record) -> None:
    observation.encode(state.hand, AGENT, 0.0 if np.isnan(state.paid) else state.paid, out, tables)


@inlined
def _mask(state: Record, out: Array, tables: Record) -> None:
    legal = state.hand.legal
    for action in range(len(ACTIONS)):
        out[action] = legal >> action & 1


class Poker(CompiledDomain):
    """An instance is a hand, and its reward is the big blinds won."""

    state, tables, rules = STATE, PACKED, Rules(_begin, _step, _observe, _mask)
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
        super().__init__(size, observation.observation_space(), spaces.Discrete(len(ACTIONS)))
        self.states["runouts"] = self.runouts = checks.whole("runouts", runouts, 1, MAX_RUNOUTS)
        self.opponents["world"] = -1
        #: The last finished hands, which outlast an automatic reset.
        self.finished = np.zeros(size, HAND) if checks.flag("record", record) else None

    @property
    def hands(self) -> Array:
        """Each lane's ``rules.HAND``."""
        return self.states["hand"]

    @property
    def opponents(self) -> Array:
        """Each lane's ``world.OPPONENT``."""
        return self.states["opponent"]

    def make_legal(self, lanes: Array, actions: Array) -> bool:
        actions[:] = rules.NEAREST[self.hands["legal"][lanes], actions]
        return True

    def step(self, lanes: Array, actions: Array) -> tuple[Array, Array]:
        rewards, done = super().step(lanes, actions)
        if self.finished is not None:
            self.finished[lanes[done]] = self.hands[lanes[done]]
        return rewards, done

    def step_or_begin(self, clock: Clock, lanes: Array, actions: Array) -> DomainStep:
        result = super().step_or_begin(clock, lanes, actions)
        if self.finished is not None:
            self.finished[lanes[result[2]]] = self.hands[lanes[result[2]]]
        return result

    def host_only(self) -> str | None:
        return (
            super().host_only() if self.finished is None else "record=True keeps hands on the host"
        )

    def get_extra_state(self) -> list[history.Replay | None] | None:
        if self.finished is None:
            return None
        return [history.replay_of(hand) if hand["over"] else None for hand in self.finished]

    def set_extra_state(self, state: list[history.Replay | None]) -> None:
        assert self.finished is not None
        for hand, replay in zip(self.finished, state, strict=True):
            if replay is not None:
                history.play_again(hand, replay)

    def parameters(self, lanes: Array) -> dict[str, Batch]:
        return dict(zip(world.TRAITS, self.opponents["traits"][lanes].T, strict=True))

    def luck(self, lanes: Array) -> dict[str, Batch]:
        dealt = self.hands["cards"][lanes]
        return {"opponent_cards": dealt[:, 2:BOARD], "board": dealt[:, BOARD:]}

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
        paid = self.states["paid"].item(lane)
        return None if np.isnan(paid) else paid


def recorded(finished: Array | None, lane: int) -> Any:
    """A lane's last finished hand, if hands are recorded and there is one."""
    if finished is None:
        raise ConfigError("hand_history() needs an environment made with record=True")
    if not finished[lane]["over"]:
        raise ConfigError("hand_history() has nothing to give until a hand has been finished")
    return finished[lane]
