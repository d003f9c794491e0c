"""The single Gymnasium environment: a batch of one lane."""

import functools
from typing import Any

import gymnasium as gym
from gymnasium.error import ResetNeeded

from clenvs.core.batches import Array, Info, only_info, plain, take
from clenvs.core.config import checks
from clenvs.core.config.errors import ConfigError
from clenvs.core.env.lanes import RENDER_MODES, Lanes
from clenvs.core.env.schedule import Schedule


class Env(gym.Env[Any, Any]):
    """One instance is one episode, and only a seeded reset starts a new lifetime."""

    metadata: dict[str, Any] = {"render_modes": list(RENDER_MODES), "render_fps": 2}  # noqa: RUF012

    def __init__(self, domain: str | type, render_mode: str | None = None, **keywords: Any) -> None:
        self.render_mode = render_mode and checks.one_of("render mode", render_mode, RENDER_MODES)
        self.metadata = dict(self.metadata)  # SyncVectorEnv writes its autoreset mode here
        self.lanes = Lanes(domain, 1, **keywords)
        self.clock = self.lanes.clock
        self.observation_space = self.lanes.domain.observation_space
        self.action_space = self.lanes.domain.action_space
        self._playing = False

    @property
    def schedule(self) -> Schedule:
        """The schedule, stretched. Its length is a lifetime's instances.

        Under random timing it is the current lifetime's own, from the first reset on.
        """
        return self.clock.schedule_of(0) if self.clock.started else self.clock.schedule

    @property
    def public_settings(self) -> dict[str, Any]:
        """What the domain's own agents are told of the task."""
        return self.lanes.domain.settings()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, Info]:
        lanes = self.lanes
        if seed is not None:
            if isinstance(seed, int) and checks.LARGEST < seed < 2**64:
                raise ConfigError(
                    f"seed must be a whole number below 2**63, not {seed}. Minari's DataCollector "
                    "draws such seeds, and so a new world, at every reset: use "
                    "clenvs.wrappers.minari.DataCollector"
                )
            seed = checks.whole("seed", seed)
        if options and "clenvs.probe" in options:  # how evaluation probes through wrappers
            lanes.probe(lanes.all, *options["clenvs.probe"])
        else:
            lanes.reset(lanes.all, seed, options)
        super().reset(seed=seed)
        self._playing = True
        return take(lanes.observe(lanes.all), 0), only_info(lanes.first_info(lanes.all))

    def step(self, action: Any) -> tuple[Any, float, bool, bool, Info]:
        if not self._playing:
            raise ResetNeeded("no instance is being played: call reset()")
        _, _, terminated, truncated, _ = result = self.lanes.play_one(self.lanes.all, action)
        self._playing = not (terminated or truncated)
        return result

    def action_masks(self) -> Array:
        """The legal actions, for MaskablePPO."""
        self.clock.require_started()
        mask: Array = self.lanes.action_mask(self.lanes.all)[0]
        return mask

    def truth(self) -> dict[str, Any]:
        """Everything hidden, for oracles and analysis."""
        return plain(self.lanes.truth(self.lanes.all), 0)

    def render(self) -> Any:
        return self.lanes.render(0, self.render_mode) if self.render_mode else None

    def close(self) -> None:
        self.lanes.domain.close()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_playing"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._playing = self.clock.started and not self.clock.cursors["done"][0]

    def __getattr__(self, name: str) -> Any:
        if "lanes" not in vars(self):
            raise AttributeError(name)
        return functools.partial(self.lanes.exposed(name), 0)
