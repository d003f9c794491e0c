"""The native ``VecEnv`` against stable-baselines3's ``DummyVecEnv``, on the same id."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.vec_env import DummyVecEnv

from benchmarks import Row, rates
from clenvs.wrappers.sb3 import make_vec_env

LANES = 256


def stepping(envs: Any) -> Callable[[], int]:
    envs.seed(0)
    envs.reset()
    envs.action_space.seed(0)
    actions = np.array([[envs.action_space.sample() for _ in range(LANES)] for _ in range(8)])

    def work() -> int:
        for batch in actions:
            envs.step(batch)
        return len(actions) * LANES

    return work


def run() -> Iterator[Row]:
    # In Spectrum every step ends an instance, which is the most bookkeeping for a VecEnv.
    for id in ("CL/Poker-v0", "CL/Spectrum-v0"):
        dummy = DummyVecEnv([functools.partial(gym.make, id)] * LANES)
        ours, peer = rates(stepping(make_vec_env(id, LANES)), stepping(dummy))
        yield Row(f"{id}, VecEnv of {LANES}", ours, "steps/s", "DummyVecEnv", peer, at_least=5)
