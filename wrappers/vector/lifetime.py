"""Makes one episode of each lane's lifetime, for meta-learning."""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from clenvs.wrappers.chain import JoiningInstances, clocks_of, is_wiped, require_instances
from clenvs.wrappers.features import Recap
from clenvs.wrappers.lifetime import next_seed
from clenvs.wrappers.vector import autoreset
from clenvs.wrappers.vector.base import VectorWrapper


class LifetimeEpisode(VectorWrapper, JoiningInstances):
    """A lifetime is one episode. See the single wrapper.

    No step between instances is filler. Between lifetimes, the environment's autoreset mode holds.
    """

    def __init__(self, env: VectorEnv[Any, Any, Any]) -> None:
        self._mode = autoreset.mode_of(env, "LifetimeEpisode")
        require_instances(env, "LifetimeEpisode")
        super().__init__(env)
        self._clocks = clocks_of(env)
        self._recap = Recap(env.single_observation_space, env.single_action_space)
        self.single_observation_space = self._recap.space
        self.observation_space = batch_space(self._recap.space, env.num_envs)
        self._wiped = is_wiped(env)
        self._rows = self._recap.blank(env.num_envs)
        self._played, self._over = np.zeros((2, env.num_envs), bool)
        self._instances = np.zeros(env.num_envs, np.int64)

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> Any:
        chosen = autoreset.chosen_lanes(self.num_envs, options)
        seeds: Any = autoreset.lane_seeds(self.num_envs, seed)
        current = np.concatenate([clock.cursors["seed"] for clock in self._clocks])
        for lane in np.flatnonzero(chosen & self._played):
            if seeds[lane] is None:
                seeds[lane] = next_seed(current[lane])
        observations, info = self.env.reset(seed=seeds, options=options)
        self._rows[chosen] = self._played[chosen] = self._over[chosen] = 0
        self._instances[chosen] = info["instance"][chosen]
        return self._recap.join(observations, self._rows), info

    def step(self, actions: Any) -> Any:
        observations, rewards, terminated, truncated, info = self.env.step(actions)
        ended, last = terminated | truncated, autoreset.last_observations(observations, info)
        over = ended & (self._instances >= len(self._clocks[0].schedule) - 1)
        between, restarting = ended & ~over, self._over
        self._rows = self._recap.of(last, actions, rewards, ended)
        self._played[:] = True
        self._instances += between
        if self._wiped:
            self._rows[between] = 0

        if self._mode == AutoresetMode.SAME_STEP:
            info = autoreset.with_final(info, self._recap.join(last, self._rows), over)
            restarting = over
        else:
            self._over = over.copy()
            if between.any():
                observations, first = self.env.reset(options={"reset_mask": between})
                info = autoreset.merged(info, first, between)
        if restarting.any():
            joined, first = self.reset(options={"reset_mask": restarting})
            info = autoreset.merged(info, first, restarting)
        else:
            joined = self._recap.join(observations, self._rows)
        return joined, rewards, over, np.zeros_like(over), info
