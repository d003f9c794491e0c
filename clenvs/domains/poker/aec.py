"""Poker as a PettingZoo AEC environment, with an agent in both seats or in one."""

from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded
from pettingzoo import AECEnv

from clenvs.core import checks
from clenvs.core.batches import plain
from clenvs.core.errors import ConfigError
from clenvs.core.lanes import RENDER_MODES, Lanes
from clenvs.core.schedule import Schedule
from clenvs.domains.poker import history, narration, observation, opponent, rules, world
from clenvs.domains.poker.domain import Poker, recorded
from clenvs.domains.poker.rules import ACTIONS, CALL

PLAYERS = ("player_0", "player_1")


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
        # The lane checks keywords and actions, and holds the hand. The turns are taken here.
        self._lanes = Lanes(Poker, 1, **keywords)
        assert isinstance(self._lanes.domain, Poker)
        self._table, self.clock = self._lanes.domain, self._lanes.clock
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
        return self.clock.schedule

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        self.clock.reset(
            self.clock.lanes, seed if seed is None else checks.whole("seed", seed), options
        )
        cursor = self.clock.cursors[0]
        world.draw_opponent(self._table.opponents[0], cursor["world"], cursor["concept"])
        rules.deal(self._table.hands[0], cursor["key"], cursor["instance"] & 1)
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
        hand, chosen = self._table.hands[0], self._lanes.validate([action], 1).item()
        self.clock.cursors["steps"] += 1
        if not hand["over"]:  # the opponent may have folded before the agent's turn
            rules.play(hand, rules.NEAREST[hand["legal"], chosen])
        self._pass_turn()
        if hand["over"]:
            self._won = rules.winnings(hand, self._table.runouts)
            self.rewards = {name: self._reward(PLAYERS.index(name)) or 0.0 for name in self.agents}
            self.terminations = dict.fromkeys(self.agents, True)
            self._accumulate_rewards()
            if self._table.finished is not None:
                self._table.finished[0] = hand

    def observe(self, agent: str) -> dict[str, Any]:
        self._lanes.require_reset()
        hand, seat = self._table.hands[0], PLAYERS.index(agent)
        if seat == self.scripted:
            raise ConfigError(f"{agent} is the scripted opponent, whose cards are hidden")
        seen = np.empty(observation.SIZE, np.float32)
        observation.encode(hand, seat, self._reward(seat) or 0.0, seen)
        legal = hand["legal"] if agent == self.agent_selection else 1 << CALL
        return {"observation": seen, "action_mask": rules.MASKS[legal].copy()}

    def truth(self) -> dict[str, Any]:
        """Everything hidden: all nine cards, and the traits of a scripted opponent."""
        self._lanes.require_reset()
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
        self._lanes.require_reset()
        seat = PLAYERS.index(self.agent_selection)
        if self.render_mode == "ansi":
            return narration.narrate(self._table.hands[0], seat, self._reward(seat))
        from clenvs.domains.poker.drawing import picture

        return picture(self._table.hands[0], seat, self._reward(seat))

    def close(self) -> None:
        self._table.close()

    def _pass_turn(self) -> None:
        hand = self._table.hands[0]
        while int(hand["turn"]) == self.scripted and not hand["over"]:
            rules.play(hand, opponent.choose(hand, self._table.opponents["traits"][0]))
        self.agent_selection = PLAYERS[hand["turn"] if self.scripted is None else 1 - self.scripted]

    def _reward(self, seat: int) -> float | None:
        return None if self._won is None else 0.0 - self._won if seat else self._won
