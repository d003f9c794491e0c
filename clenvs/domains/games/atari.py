"""``CL/Atari-v0``: each concept is a game of the Arcade Learning Environment."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.wrappers import AtariPreprocessing, FrameStackObservation

from clenvs.core.config import checks
from clenvs.core.config.errors import require, unknown
from clenvs.domains.games.hosted import Hosted, listed
from clenvs.domains.games.padding import Actions, Observations

FRAMES, SIDE, BUTTONS = 4, 84, 18

#: Consoles that are free, by game. Loading a game takes as long as 300 steps of it.
_IDLE: dict[str, list["_Console"]] = defaultdict(list)
_MOST_IDLE = 4


class Atari(Hosted):
    """An instance is a whole game, with all its lives, and reward is the game's own score.

    A step is four frames, of which the last two are merged, made grey and scaled to 84 by 84. An
    observation is the last four of those. A game starts with up to ``noop_max`` idle frames, and
    each frame repeats the last action with the chance ``sticky``.
    """

    probe_warmup = False
    max_worlds, lane_bytes = 16, 500_000

    def __init__(
        self,
        games: Sequence[str] = ("breakout", "space_invaders", "pong"),
        sticky: float = 0.25,
        noop_max: int = 30,
        max_steps: int = 27_000,
    ) -> None:
        require("ale_py", "cv2")
        super().__init__()
        self.games = [_rom(game) for game in listed("games", games)]
        self.count = len(self.games)
        self.sticky = checks.number("sticky", sticky, 0, 1)
        self.noop_max = checks.whole("noop_max", noop_max)
        self.max_steps = checks.whole("max_steps", max_steps, 1)
        screen = spaces.Box(0, 255, (FRAMES, SIDE, SIDE), np.uint8)
        self.observations = Observations([screen] * self.count, 255)
        self.actions = Actions([spaces.Discrete(BUTTONS)] * self.count)
        self.observation_space, self.action_space = screen, self.actions.space

    def make_concept(self, world: Any, concept: int, rng: np.random.Generator) -> dict[str, Any]:
        return {"game": self.games[concept % self.count]}

    def open(self, host: int) -> gym.Env[Any, Any]:
        idle = _IDLE[self.games[host]]
        console = idle.pop() if idle else _Console(self.games[host])
        console.sticky = self.sticky
        return FrameStackObservation(AtariPreprocessing(console, self.noop_max, 4, SIDE), FRAMES)

    def release(self, host: int, env: Any) -> None:
        if len(idle := _IDLE[self.games[host]]) < _MOST_IDLE:
            idle.append(env.env.env)

    def title(self) -> str:
        return self.games[self.host()].replace("_", " ").title()


class _Console(gym.Wrapper[Any, Any, Any, Any]):
    """An emulator whose episode depends on its seed alone, without loading the game again."""

    sticky = 0.0

    def __init__(self, game: str) -> None:
        import ale_py

        ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
        emulator = ale_py.AtariEnv(
            game,
            obs_type="grayscale",
            frameskip=1,
            repeat_action_probability=0.0,
            full_action_space=True,
            render_mode="rgb_array",
        )
        super().__init__(emulator)
        self._ale = emulator.ale
        self._switched_on = self._ale.cloneState(include_rng=True)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        self._ale.restoreState(self._switched_on)
        self.np_random, self._held = np.random.default_rng(seed), 0
        return self.env.reset()

    def step(self, action: Any) -> Any:
        if self.np_random.random() >= self.sticky:
            self._held = action
        return self.env.step(self._held)


def _rom(game: Any) -> str:
    """``space_invaders``, also for ``SpaceInvaders`` or ``ALE/SpaceInvaders-v5``."""
    from ale_py import roms

    two_players = ("combat", "joust", "maze_craze", "warlords")  # loading one ends the process
    known = {rom.replace("_", ""): rom for rom in roms.get_all_rom_ids() if rom not in two_players}
    name = str(game).lower().removeprefix("ale/").removesuffix("-v5")
    name = "".join(filter(str.isalnum, name))
    if name not in known:
        raise unknown("game", game, known.values())
    return known[name]
