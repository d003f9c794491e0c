"""Collects the rewards of a user's own vector loop, for ``clenvs.score``."""

from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv, VectorWrapper

from clenvs.core.batches import Array
from clenvs.wrappers.chain import clocks_of
from clenvs.wrappers.vector import autoreset


class RecordLifetime(VectorWrapper[Any, Any, Any]):
    """Records the reward of each instance. A seeded reset starts a new row for each lane.

    Lanes move at their own pace: step until ``finished``. See the single wrapper.
    """

    def __init__(self, env: VectorEnv[Any, Any, Any]) -> None:
        super().__init__(env)
        self._clocks = clocks_of(env)
        self._seeds = np.empty(0, np.int64)
        self._rewards = np.empty((0, len(self._clocks[0].schedule)))
        self._rows = np.full(env.num_envs, -1)  # each lane's current row

    @property
    def rewards(self) -> Array:
        """Lifetimes by instances."""
        rewards: Array = self._rewards[self._kept()]
        return rewards

    @property
    def seeds(self) -> list[int]:
        """The seed of each row."""
        return list(self._seeds[self._kept()].tolist())

    @property
    def finished(self) -> bool:
        """Whether every lane has played its lifetime's last instance."""
        return len(self._rewards) > 0 and not np.isnan(self._rewards[self._rows, -1]).any()

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> Any:
        chosen = autoreset.chosen_lanes(self.num_envs, options)
        observations, info = self.env.reset(seed=seed, options=options)
        seeded = np.not_equal(np.array(seed, object), np.array(None))
        starting = np.flatnonzero(chosen & (seeded | (self._rows < 0)))
        if len(starting):
            blank = np.full((len(starting), self._rewards.shape[1]), np.nan)
            self._rows[starting] = len(self._rewards) + np.arange(len(starting))
            self._rewards = np.concatenate([self._rewards, blank])
            self._seeds = np.concatenate([self._seeds, self._cursors("seed")[starting]])
        return observations, info

    def step(self, actions: Any) -> Any:
        instances = self._cursors("instance")
        result = _, _, terminated, truncated, _ = self.env.step(actions)
        ended = (terminated | truncated) & (instances < self._rewards.shape[1]) & (self._rows >= 0)
        self._rewards[self._rows[ended], instances[ended]] = self._cursors("earned")[ended]
        return result

    def _cursors(self, field: str) -> Array:
        return np.concatenate([clock.cursors[field] for clock in self._clocks])

    def _kept(self) -> Array:
        """All rows but those that were seeded again before any play."""
        kept: Any = ~np.isnan(self._rewards).all(axis=1)
        kept[self._rows[self._rows >= 0]] = True
        return np.asarray(kept)
