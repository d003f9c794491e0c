"""Gives a policy without memory a summary of the past, in a vector environment."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from clenvs.core.batches import Array
from clenvs.wrappers.chain import is_wiped, require_instances
from clenvs.wrappers.summary import DEFAULT_SPANS, Summary
from clenvs.wrappers.vector import autoreset
from clenvs.wrappers.vector.base import VectorWrapper


class History(VectorWrapper):
    """Adds means over each lane's last few instances to its observation. See the single wrapper."""

    def __init__(
        self, env: VectorEnv[Any, Any, Any], spans: int | Sequence[int] = DEFAULT_SPANS
    ) -> None:
        self._mode = autoreset.mode_of(env, "History")
        require_instances(env, "History")
        super().__init__(env)
        spaces = env.single_observation_space, env.single_action_space
        self._summary = Summary(*spaces, env.num_envs, spans)
        self.single_observation_space = self._summary.extension.space
        self.observation_space = batch_space(self.single_observation_space, env.num_envs)
        self._wiped = is_wiped(env)
        self._ended = np.zeros(env.num_envs, bool)

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> Any:
        chosen = autoreset.chosen_lanes(self.num_envs, options)
        observations, info = self.env.reset(seed=seed, options=options)
        if seed is not None:
            seeded = [each is not None for each in autoreset.lane_seeds(self.num_envs, seed)]
            self._summary.clear(chosen & seeded)
        self._summary.begin(chosen)
        self._ended = self._ended & ~chosen
        return self._summary.join(observations), info

    def step(self, actions: Any) -> Any:
        observations, rewards, terminated, truncated, info = self.env.step(actions)
        ended, last = terminated | truncated, autoreset.last_observations(observations, info)
        joined = self._summary.join(last)
        if not self._wiped:
            self._summary.add(last, actions, rewards, ended)
        if self._mode == AutoresetMode.SAME_STEP:
            info = autoreset.with_final(info, joined, ended)
            joined = self._summary.join(observations)
        else:
            self._summary.begin(self._ended)  # their step was filler
            self._ended = ended
        return joined, rewards, terminated, truncated, info

    def snapshot(self) -> Any:
        """Every lane's summary, as a value that later play doesn't change."""
        return self._summary.snapshot()

    def restore(self, state: Any, lanes: Array | None = None) -> None:
        """Take all lanes, or some, back to a snapshot."""
        self._summary.restore(state, slice(None) if lanes is None else lanes)
