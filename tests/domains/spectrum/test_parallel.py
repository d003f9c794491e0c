import pickle

import gymnasium as gym
import numpy as np
import pettingzoo
import pytest
from gymnasium.error import ResetNeeded
from pettingzoo.test import parallel_api_test, parallel_seed_test

import clenvs
from clenvs.domains.spectrum.world import BINS
from clenvs.wrappers.pettingzoo import StatelessReset

ID = "CL/Spectrum-v0"


def make(**keywords):
    return pettingzoo.make("parallel", ID, **keywords)


def split(env, marks):
    return {name: marks[bins] for name, bins in env.bins.items()}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("receivers", [1, 4, 5])
def test_pettingzoo_accepts_it(receivers):
    parallel_api_test(make(receivers=receivers), num_cycles=10)
    parallel_seed_test(lambda: make(receivers=receivers))


def test_the_receivers_together_play_the_gymnasium_environment():
    keywords = {"schedule": "short", "stretch": 0.1, "split": "train", "reveal": "concept"}
    team, single = make(receivers=5, **keywords), gym.make(ID, **keywords)
    rng = np.random.default_rng(0)
    for instance in range(len(team.schedule)):
        seed = None if instance else 3
        (heard, infos), (whole, info) = team.reset(seed=seed), single.reset(seed=seed)
        assert np.array_equal(
            np.hstack([own.reshape(2, -1) for own in heard.values()]).ravel(), whole
        )
        assert np.array_equal(team.state(), whole)
        assert infos["receiver_4"] == info

        team, marks = pickle.loads(pickle.dumps(team)), rng.integers(2, size=BINS)
        heard, rewards, terminated, _, infos = team.step(split(team, marks))
        whole, reward, _, _, info = single.step(marks)
        assert set(rewards.values()) == {reward}
        assert all(terminated.values())
        for name, bins in team.bins.items():
            assert np.array_equal(heard[name][len(bins) :], whole[BINS + bins])
            assert infos[name]["target_mask"] == info["target_mask"][bins].tolist()


def test_stateless_reset_gives_a_fresh_world_each_time():
    env, met = StatelessReset(make()), set()
    for instance in range(3):
        env.reset(seed=None if instance else 0)
        met.add(env.unwrapped.truth()["world"])
        env.step(split(env.unwrapped, np.zeros(BINS, np.int8)))
    assert len(met) == 3


def test_bad_actions_name_the_receiver_and_lose_nothing():
    env = make()
    with pytest.raises(ResetNeeded):
        env.step({})
    env.reset(seed=0)
    right = split(env, env.truth()["resident"])
    for wrong, hint in [
        ({}, "receiver_0 has no action"),
        ([], "must be a dict"),
        ({**right, "receiver_2": [1, 0]}, "receiver_2: "),
        ({**right, "reciever_1": [1]}, "did you mean 'receiver_1'"),
    ]:
        with pytest.raises(ValueError, match=hint):
            env.step(wrong)
    assert env.step(right)[1]["receiver_0"] == 1


def test_a_bad_number_of_receivers_is_refused():
    with pytest.raises(clenvs.ConfigError, match="receivers must be a whole number from 1 to 192"):
        make(receivers=0)
