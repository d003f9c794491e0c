"""Collects the rewards of a user's own vector loop, for ``clenvs.score``."""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv

from clenvs.core.batches import Array
from clenvs.core.config import checks
from clenvs.core.config.errors import ConfigError
from clenvs.core.config.loading import load
from clenvs.core.env.clock import pinned_world
from clenvs.core.env.dealer import Dealer
from clenvs.core.env.vector import takes_tensors
from clenvs.wrappers.chain import clocks_of
from clenvs.wrappers.record import require_room
from clenvs.wrappers.vector import autoreset
from clenvs.wrappers.vector.base import VectorWrapper


class RecordLifetime(VectorWrapper):
    """Records the reward of each instance. A seeded reset starts a new row for each lane.

    Step until ``finished``. See the single wrapper.

    By default lanes move at their own pace. With ``together``, they are the lanes of one learner
    in a pinned world, and drift together: a lane that is free takes the earliest instance that no
    lane has begun, whichever seed's it is. A row still holds the instances of one seed.
    """

    together = False
    #: Since the latest start: the calls of ``step``, and the steps in the recorded instances.
    ticks: int
    steps: float
    #: Called before the first step and after each. A pickle leaves it out.
    watcher: Callable[[], None] | None = None
    #: What ``clenvs.add_probes`` has found so far: rounds by concepts; and its number of probes.
    probes: Array | None = None
    probe_count = 0
    #: Whether the class can record an environment that was made with ``device``.
    _takes_tensors = False

    def __new__(cls, env: Any = None, *_: Any, **__: Any) -> Any:
        if takes_tensors(env) and not cls._takes_tensors:
            if cls is not RecordLifetime:
                raise ConfigError(f"to record tensors, derive {cls.__name__} from TensorRecord")
            cls = load("clenvs.wrappers.vector.tensor_record:TensorRecord")  # it needs PyTorch
        return super().__new__(cls)

    def __init__(self, env: VectorEnv[Any, Any, Any], together: bool = False) -> None:
        super().__init__(env)
        self._clocks, self.together = clocks_of(env), checks.flag("together", together)
        if together and pinned_world(self._clocks, or_fresh=True) is None:
            raise ConfigError("lanes that drift together are of one world: make them with world=")
        require_room(env.num_envs, len(self._clocks[0].schedule))
        self._seeds = np.empty(0, np.int64)
        self._rewards = np.empty((0, len(self._clocks[0].schedule)))
        self._rows = np.full(env.num_envs, -1)  # each lane's current row
        self._start_counting()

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
        if self.together:
            return self.passed >= self._rewards.shape[1]
        return len(self._rewards) > 0 and not np.isnan(self._rewards[self._rows, -1]).any()

    @property
    def passed(self) -> int:
        """How many instances lie behind all the lanes."""
        instances, done = self._cursors("instance"), self._cursors("done")
        if dealer := self._clocks[0].dealer:
            return int(instances[~done].min(initial=dealer.instance))
        return int((instances + done).min())

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> Any:
        chosen = autoreset.chosen_lanes(self.num_envs, options)
        seeded = np.not_equal(np.array(seed, object), np.array(None))
        starting = np.flatnonzero(chosen & (seeded | (self._rows < 0)))
        if self.together:
            self._require_together(seed, options, len(starting))
            if len(starting):
                self._deal_by(None)
        observations, info = self.env.reset(seed=seed, options=options)
        if len(starting):
            blank = np.full((len(starting), self._rewards.shape[1]), np.nan)
            self._rows[starting] = len(self._rewards) + np.arange(len(starting))
            self._rewards = np.concatenate([self._rewards, blank])
            self._seeds = np.concatenate([self._seeds, self._cursors("seed")[starting]])
            self._start_counting()
            if self.together:
                self._deal_by(Dealer(np.concatenate([clock.cursors for clock in self._clocks])))
        return observations, info

    def step(self, actions: Any) -> Any:
        if self.watcher and not self.ticks:
            self.watcher()
        result = self._recorded(actions)
        if self.watcher:
            self.watcher()
        return result

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "watcher"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Release 0.1.0 counted nothing, so those totals stay unknown.
        vars(self).update({"ticks": 1, "steps": np.nan, "ended_at": None, **state})

    def _recorded(self, actions: Any) -> Any:
        instances, steps = self._cursors("instance"), self._cursors("steps")
        seeds = self._cursors("seed") if self.together else None
        result = _, _, terminated, truncated, _ = self.env.step(actions)
        ended = (terminated | truncated) & (instances < self._rewards.shape[1]) & (self._rows >= 0)
        lanes, instances = ended.nonzero()[0], instances[ended]
        owners = lanes if seeds is None else self._owners(seeds[lanes])
        self._rewards[self._rows[owners], instances] = self._cursors("earned")[lanes]
        self.ticks, self.steps = self.ticks + 1, self.steps + int(steps[lanes].sum()) + len(lanes)
        if self.ended_at is not None:
            self.ended_at[lanes, instances] = self.ticks
        return result

    def _start_counting(self) -> None:
        self.ticks, self.steps, self.probes = 0, 0.0, None
        #: For lanes of one world at their own pace: the call that ended each one's instances.
        self.ended_at: Array | None = None
        if not self.together and pinned_world(self._clocks) is not None:
            self.ended_at = np.zeros((self.num_envs, self._rewards.shape[1]), np.int32)

    def _require_together(self, seed: Any, options: dict[str, Any] | None, starting: int) -> None:
        if 0 < starting < self.num_envs or (options or {}).get("instance") is not None:
            raise ConfigError("lanes that drift together all start at once, and never jump")
        given = [each for each in seed if each is not None] if np.ndim(seed) else []
        if len(set(given)) < len(given):
            raise ConfigError("lanes that drift together need a different seed each")

    def _deal_by(self, dealer: Dealer | None) -> None:
        for clock in self._clocks:
            clock.dealer = dealer

    def _owners(self, seeds: Array) -> Array:
        """The lanes that were given these seeds at the start."""
        first = self._seeds[self._rows]
        order = first.argsort()
        return order[first.searchsorted(seeds, sorter=order)]

    def _cursors(self, field: str) -> Array:
        return np.concatenate([clock.cursors[field] for clock in self._clocks])

    def _kept(self) -> Array:
        """All rows but those that were seeded again before any play."""
        kept: Any = ~np.isnan(self._rewards).all(axis=1)
        kept[self._rows[self._rows >= 0]] = True
        return np.asarray(kept)
