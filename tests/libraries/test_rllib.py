"""What RLlib does to an environment. It pins an older Gymnasium, so it is not installed here."""

import warnings

import gymnasium as gym
import pytest

from tests.toys import DOORS


@pytest.mark.parametrize(
    ("seeds", "episodes", "instances", "warned"),
    [([1] * 25, 2, 30, 1), ([1] * 25, 9, 30, 0), ([1] * 25, 2, 2, 0), (range(25), 2, 30, 0)],
)
def test_one_seed_for_each_sample_of_episodes_is_warned_of(seeds, episodes, instances, warned):
    env = gym.make(DOORS, schedule=[{"concept": 0, "instances": instances}])
    with warnings.catch_warnings(record=True, action="always") as said:
        for seed in seeds:
            for episode in range(episodes):
                env.reset(seed=None if episode else seed)
                env.step(0)
    assert ["barely begun" in str(each.message) for each in said] == [True] * warned
