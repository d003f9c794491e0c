"""Three tiny games on one screen, for experiments that can't wait for Atari.

Importing this registers ``Arcade/Catch-v0``, ``Arcade/Wall-v0`` and ``Arcade/Rise-v0``. An episode
is three steps, and scores 1 for a win and 0 for a loss. The games interfere: they light the same
pixels, and a button does something else in each. Each has its own scenery around the field.
"""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

FIELD = 5
STEPS = 3
LAST = FIELD - 1


class Game(gym.Env[Any, Any]):
    """The player slides along one edge of the field, and must end on the goal."""

    observation_space = spaces.Box(0.0, 1.0, (FIELD + 2, FIELD + 2))
    action_space = spaces.Discrete(3)
    #: How far each button moves the player.
    buttons: tuple[int, ...]

    def __init__(self) -> None:
        own = np.random.default_rng(list(type(self).__name__.encode()))
        self.scenery = (own.random((FIELD + 2, FIELD + 2)) < 0.25).astype(np.float32)
        self.scenery[1:-1, 1:-1] = 0

    def draw(self, field: Any) -> None:
        """Light the player, and whatever shows where the goal is."""
        raise NotImplementedError

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        super().reset(seed=seed)
        self.time, self.player, self.goal = 0, FIELD // 2, int(self.np_random.integers(FIELD))
        return self.screen(), {}

    def step(self, action: int) -> Any:
        self.player = min(max(self.player + self.buttons[action], 0), LAST)
        self.time += 1
        over = self.time == STEPS
        return self.screen(), float(over and self.player == self.goal), over, False, {}

    def screen(self) -> Any:
        screen = self.scenery.copy()
        self.draw(screen[1:-1, 1:-1])
        return screen


class Catch(Game):
    """A ball falls. Be under it."""

    buttons = (-1, 0, 1)

    def draw(self, field: Any) -> None:
        field[LAST, self.player] = field[self.time, self.goal] = 1


class Wall(Game):
    """A wall falls. Be under its gap."""

    buttons = (0, 1, -1)

    def draw(self, field: Any) -> None:
        field[LAST, self.player] = field[self.time] = 1
        field[self.time, self.goal] = 0


class Rise(Game):
    """A bubble rises. Be above it."""

    buttons = (1, -1, 0)

    def draw(self, field: Any) -> None:
        field[0, self.player] = field[LAST - self.time, self.goal] = 1


GAMES = {f"Arcade/{game.__name__}-v0": game for game in (Catch, Wall, Rise)}
for _id in GAMES.keys() - gym.registry.keys():
    gym.register(_id, GAMES[_id], max_episode_steps=STEPS)
