import gymnasium as gym
import numpy as np
import pytest

import clenvs
from clenvs.wrappers import RecordLifetime, vector
from tests.toys import DOORS

envs = pytest.importorskip("torchrl.envs")
collectors = pytest.importorskip("torchrl.collectors")
CATEGORICAL = {"categorical_action_encoding": True}


def position(clock):
    """Each lane's seed, and the instances that it has finished."""
    cursors = clock.cursors
    return cursors["seed"].tolist(), (cursors["instance"] + cursors["done"]).tolist()


@pytest.mark.parametrize("name", ["Poker", "Spectrum", "SpectrumText", "Stripes", "Drift"])
def test_an_id_is_made_by_name_and_keeps_its_lifetime(name):
    env = envs.GymEnv(f"CL/{name}-v0", schedule="short", **CATEGORICAL)
    env.set_seed(3)
    env.action_space.seed(0)
    ended = int(env.rollout(40, break_when_any_done=False)["next", "done"].sum())
    assert position(env.unwrapped.clock) == ([3], [ended])


def test_num_envs_keeps_each_lifetime():
    env = envs.GymEnv("clenvs:CL/Spectrum-v0", num_envs=2, **CATEGORICAL)
    env.set_seed(3)
    ended = env.rollout(8, break_when_any_done=False)["next", "done"].sum((1, 2)).tolist()
    found = list(map(position, env.get_attr("clock")))
    env.close()
    assert found == [([3], ended[:1]), ([4], ended[1:])]


def test_only_frameskip_is_refused_in_pythons_words():
    with pytest.raises(clenvs.ConfigError, match="unexpected keyword argument 'frameskip'"):
        gym.make(DOORS, frameskip=2)
    with pytest.raises(clenvs.ConfigError, match=r"did you mean 'noise'\?$"):
        envs.GymEnv(DOORS, nois=0)


@pytest.mark.parametrize("mode", ["disabled", "same_step"])
@pytest.mark.parametrize("wrapper", vector.__all__)
def test_a_collector_keeps_the_lifetimes_of_each_vector_wrapper(wrapper, mode):
    lanes = gym.make_vec("CL/Poker-v0", 3, autoreset_mode=mode)
    env = envs.GymWrapper(getattr(vector, wrapper)(lanes), **CATEGORICAL)
    env.set_seed(8)
    [batch] = collectors.Collector(env, None, frames_per_batch=60, total_frames=60)
    seeds, finished = position(lanes.clock)
    assert seeds == [8, 9, 10]
    assert min(finished) > 1
    ended = batch["next", "done"].sum((1, 2)).tolist()
    assert ended == ([0, 0, 0] if wrapper == "LifetimeEpisode" else finished)


@pytest.mark.parametrize("lanes", [None, 3])
def test_a_record_holds_the_rewards_that_torchrl_saw(lanes):
    if lanes:
        run = vector.RecordLifetime(gym.make_vec("CL/Poker-v0", lanes, autoreset_mode="disabled"))
    else:
        run = RecordLifetime(gym.make("CL/Poker-v0"))
    env = envs.GymWrapper(run, **CATEGORICAL)
    env.set_seed(0)
    [batch] = collectors.Collector(env, None, frames_per_batch=60, total_frames=60)
    rewards, done = (batch["next", key].reshape(lanes or 1, -1) for key in ("reward", "done"))
    assert run.seeds == list(range(lanes or 1))
    for row, paid, ends in zip(run.rewards, rewards, done, strict=True):
        np.testing.assert_allclose(row[~np.isnan(row)], paid[ends])
