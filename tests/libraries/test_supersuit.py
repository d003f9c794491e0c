import numpy as np
import pettingzoo
import pytest
from gymnasium import spaces

import clenvs  # noqa: F401

supersuit = pytest.importorskip("supersuit")


def teams(base_class):
    team = supersuit.pettingzoo_env_to_vec_env_v1(pettingzoo.make("parallel", "CL/Spectrum-v0"))
    return supersuit.concat_vec_envs_v1(team, 2, base_class=base_class)


def test_ppo_trains_and_each_copy_keeps_its_lifetime():
    sb3 = pytest.importorskip("stable_baselines3")
    env = teams("stable_baselines3")
    assert env.action_space == spaces.MultiBinary(48)
    env.venv.reset(seed=5)
    sb3.PPO("MlpPolicy", env, n_steps=8, n_epochs=1, device="cpu").learn(64)
    cursors = [copy.par_env.clock.cursors[0] for copy in env.venv.vec_envs]
    assert [(each["seed"], each["instance"]) for each in cursors] == [(5, 8), (6, 8)]


def test_marks_as_floats_earn_the_same_and_are_never_rounded():
    env, marks = teams("gymnasium"), np.random.default_rng(0).integers(2, size=(8, 48))
    rewards = []
    for dtype in (np.int8, np.float32):
        env.reset(seed=0)
        rewards.append(env.step(marks.astype(dtype))[1].tolist())
    assert rewards[0] == rewards[1]
    with pytest.raises(ValueError, match="whole number"):
        env.step(0.7 * marks)
