"""Collects the rewards of a user's own loop, for ``clenvs.score``."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.utils import RecordConstructorArgs

from clenvs.core.batches import Array
from clenvs.core.config import limits
from clenvs.wrappers.chain import clocks_of, require_single


def require_room(lanes: int, instances: int) -> None:
    """Refuse a record that would not fit in memory."""
    what = f"a record of {lanes:,} by {instances:,} rewards"
    limits.require_memory(8 * lanes * instances, what, "lower stretch or num_envs")


class RecordLifetime(gym.Wrapper[Any, Any, Any, Any], RecordConstructorArgs):
    """Records the reward of each instance. Every seeded reset starts a new row.

    That is the domain's own reward, whatever other wrappers make of it, as for the baselines.
    An instance that was skipped or abandoned stays NaN. Those past the schedule's end belong to
    no lifetime, and are not recorded.
    """

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        require_single(env, "RecordLifetime")
        RecordConstructorArgs.__init__(self)
        gym.Wrapper.__init__(self, env)
        (self._clock,) = clocks_of(env)
        require_room(1, len(self._clock.schedule))
        #: The seed of each row.
        self.seeds: list[int] = []
        self._rows: list[Array] = []

    @property
    def rewards(self) -> Array:
        """Lifetimes by instances."""
        return np.array(self._rows).reshape(len(self._rows), len(self._clock.schedule))

    @property
    def finished(self) -> bool:
        """Whether the current lifetime's last instance has been played."""
        return bool(self._rows) and not np.isnan(self._rows[-1][-1])

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        result = self.env.reset(seed=seed, options=options)
        cursor = self._clock.cursors[0]
        if seed is not None or not self._rows:
            if self._rows and np.isnan(self._rows[-1]).all():  # seeded again before any play
                del self._rows[-1], self.seeds[-1]
            self._rows.append(np.full(len(self._clock.schedule), np.nan))
            self.seeds.append(int(cursor["seed"]))
        return result

    def step(self, action: Any) -> Any:
        instance = self._clock.cursors["instance"][0]
        result = _, _, terminated, truncated, _ = self.env.step(action)
        if (terminated or truncated) and self._rows and instance < len(self._rows[-1]):
            self._rows[-1][instance] = self._clock.cursors["earned"][0]
        return result
