"""Poker as a PettingZoo AEC environment, with an agent in both seats or in one."""

from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded
from pettingzoo import AECEnv

from clenvs.core.batches import plain
from clenvs.core.config import checks
from clenvs.core.config.errors import ConfigError
from clenvs.core.env.clock import Clock
from clenvs.core.env.lanes import RENDER_MODES, Lanes
from clenvs.core.env.schedule import Schedule
from clenvs.domains.poker import history, narration, observation, opponent, rules, world
from clenvs.domains.poker.domain import Poker, recorded
from clenvs.domains.poker.rules import ACTIONS, CALL
from clenvs.domains.poker.tables import TABLES

PLAYERS = ("player_0", "player_1")
_REBUILT = ("_table", "_validate", "_won")


class PokerAEC(AECEnv):
    """A hand is an episode, and only a seeded reset starts a new lifetime.

    ``opponent`` gives a seat, by name or number, to the world's scripted opponent, which drifts
    by the schedule. The other keywords are those of the Gymnasium environment.
    """

    metadata: dict[str, Any] = {  # noqa: RUF012
        "name": "poker_v0",
        "render_modes": list(RENDER_MODES),
        "render_fps": 2,
        "is_parallelizable": False,
    }

    def __init__(
        self, opponent: str | int | None = None, render_mode: str | None = None, **keywords: Any
    ) -> None:
        super().__init__()
        self.render_mode = render_mode and checks.one_of("render mode", render_mode, RENDER_MODES)
        if isinstance(opponent, str):
            opponent = PLAYERS.index(checks.one_of("opponent", opponent, PLAYERS))
        self.scripted = None if opponent is None else checks.whole("opponent", opponent, 0, 1)
        self.clock = self._lay_table(keywords)
        self.possible_agents = [name for seat, name in enumerate(PLAYERS) if seat != self.scripted]
        self.agents: list[str] = []
        self.action_spaces = {name: spaces.Discrete(len(ACTIONS)) for name in self.possible_agents}
        self.observation_spaces = {
            name: spaces.Dict(
                observation=observation.observation_space(),
                action_mask=spaces.Box(0, 1, (len(ACTIONS),), np.int8),
            )
            for name in self.possible_agents
        }
        self._won: float | None = None  # by seat 0, once paid

    @property
    def schedule(self) -> Schedule:
        """The schedule, stretched. Its length is a lifetime's hands."""
        return self.clock.schedule_of(0) if self.clock.started else self.clock.schedule

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        self.clock.reset(
            self.clock.lanes, seed if seed is None else checks.whole("seed", seed), options
        )
        self._deal()
        self.agents, self._won = list(self.possible_agents), None
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, False)
        self.infos = {name: plain(self.clock.info(self.clock.lanes), 0) for name in self.agents}
        self._pass_turn()

    def step(self, action: Any) -> None:
        if not self.agents:
            raise ResetNeeded("no hand is being played: call reset()")
        if self._won is not None:
            self._was_dead_step(action)
            return
        hand, chosen = self._table.hands[0], self._validate([action], 1).item()
        self.clock.count_step(self.clock.lanes, checks.LARGEST, np.zeros(1), np.zeros(1, bool))
        if not hand["over"]:  # the opponent may have folded before the agent's turn
            rules.play(hand, rules.NEAREST[hand["legal"], chosen], TABLES)
        self._pass_turn()
        if hand["over"]:
            self._won = rules.winnings(hand, self._table.runouts, TABLES)
            self.rewards = {name: self._reward(PLAYERS.index(name)) or 0.0 for name in self.agents}
            self.terminations = dict.fromkeys(self.agents, True)
            self._accumulate_rewards()
            if self._table.finished is not None:
                self._table.finished[0] = hand

    def observe(self, agent: str) -> dict[str, Any]:
        self.clock.require_started()
        hand, seat = self._table.hands[0], PLAYERS.index(agent)
        if seat == self.scripted:
            raise ConfigError(f"{agent} is the scripted opponent, whose cards are hidden")
        seen = np.empty(observation.SIZE, np.float32)
        observation.encode(hand, seat, self._reward(seat) or 0.0, seen, TABLES)
        legal = hand["legal"] if agent == self.agent_selection else 1 << CALL
        return {"observation": seen, "action_mask": rules.MASKS[legal].copy()}

    def truth(self) -> dict[str, Any]:
        """Everything hidden: all nine cards, and the traits of a scripted opponent."""
        self.clock.require_started()
        cursor, dealt = self.clock.cursors[0], self._table.hands[0]["cards"].copy()
        traits = {} if self.scripted is None else self._table.parameters(self.clock.lanes)
        place = {name: int(cursor[name]) for name in ("world", "concept")}
        holes = dealt[: rules.BOARD].reshape(2, 2)
        return {**place, **plain(traits, 0), "hole_cards": holes, "board": dealt[rules.BOARD :]}

    def hand_history(self) -> str:
        """The last finished hand, as PHH text, with the cards of the seats that agents hold."""
        known = [PLAYERS.index(name) for name in self.possible_agents]
        return history.phh(recorded(self._table.finished, 0), PLAYERS, known)

    def render(self) -> Any:
        """The table as the selected agent sees it."""
        if not self.render_mode:
            return None
        self.clock.require_started()
        seat = PLAYERS.index(self.agent_selection)
        if self.render_mode == "ansi":
            return narration.narrate(self._table.hands[0], seat, self._reward(seat))
        from clenvs.domains.poker.drawing import picture

        return picture(self._table.hands[0], seat, self._reward(seat))

    def close(self) -> None:
        self._table.close()

    def __getstate__(self) -> dict[str, Any]:
        table, (*_, actions) = self._table, history.replay_of(self._table.hands[0])
        state = {name: value for name, value in vars(self).items() if name not in _REBUILT}
        keywords = {"runouts": table.runouts, "record": table.finished is not None}
        position = {"actions": actions, "won": self._won, "extra": table.get_extra_state()}
        return {**state, "table": {"keywords": keywords, **position}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        if "table" not in state:  # release 0.1.0 pickled the table whole
            self._validate = self.__dict__.pop("_lanes").validate
            return
        table = self.__dict__.pop("table")
        self._lay_table(table["keywords"])
        if table["extra"] is not None:
            self._table.set_extra_state(table["extra"])
        self._won, hand = table["won"], self._table.hands[0]
        if self.clock.started:
            self._deal()
        for action in table["actions"]:
            if int(hand["turn"]) == self.scripted:  # its draws move the hand's stream on
                opponent.choose(hand, self._table.opponents["traits"][0], TABLES)
            rules.play(hand, action, TABLES)

    def _lay_table(self, keywords: dict[str, Any]) -> Clock:
        """A lane checks the keywords and actions, and holds the hand. The turns are taken here."""
        lanes = Lanes(Poker, 1, **keywords)
        assert isinstance(lanes.domain, Poker)
        self._table, self._validate = lanes.domain, lanes.validate
        return lanes.clock

    def _deal(self) -> None:
        cursor = self.clock.cursors[0]
        world.draw_opponent(self._table.opponents[0], cursor["world"], cursor["concept"])
        rules.deal(self._table.hands[0], cursor["key"], cursor["instance"] & 1, TABLES)

    def _pass_turn(self) -> None:
        hand = self._table.hands[0]
        while int(hand["turn"]) == self.scripted and not hand["over"]:
            traits = self._table.opponents["traits"][0]
            rules.play(hand, opponent.choose(hand, traits, TABLES), TABLES)
        self.agent_selection = PLAYERS[hand["turn"] if self.scripted is None else 1 - self.scripted]

    def _reward(self, seat: int) -> float | None:
        return None if self._won is None else 0.0 - self._won if seat else self._won
