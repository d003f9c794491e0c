import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import clenvs
from clenvs.wrappers import History, LifetimeEpisode, RecordLifetime, StatelessReset
from tests.contract import finish, same
from tests.toys import ARMS, DOORS, First

SEEN = ARMS + 1


def test_one_episode_holds_the_lifetimes_instances():
    record = RecordLifetime(gym.make(DOORS, schedule="short"))
    env = LifetimeEpisode(record)
    trace = finish(env, env.reset(seed=3))
    assert all(env.observation_space.contains(step[0]) for step in trace)
    assert record.finished
    assert sum(step[1] for step in trace[1:]) == pytest.approx(record.rewards.sum())
    assert sum(step[0][-1] for step in trace) == 10


def test_the_observation_has_the_last_feedback_action_and_reward():
    env, bare = LifetimeEpisode(gym.make(DOORS)), gym.make(DOORS)
    assert not env.reset(seed=3)[0][SEEN:].any()
    bare.reset(seed=3)
    door = bare.unwrapped.truth()["door"]
    feedback, reward, *_ = bare.step(door)
    observation, _, terminated, _, info = env.step(door)
    expected = [*bare.reset()[0], *feedback, *np.eye(ARMS)[door], np.log1p(reward), 1]
    assert observation == pytest.approx(expected)
    assert (terminated, info["instance"], info["target"]) == (False, 1, door)


def test_an_unseeded_reset_starts_another_world_unless_nothing_was_played():
    def worlds(seed):
        env, seen = LifetimeEpisode(gym.make(DOORS, schedule="short")), []
        start = env.reset(seed=seed)
        assert same(env.reset(), start)
        for _ in range(3):
            seen.append(env.unwrapped.truth()["world"])
            finish(env, start)
            start = env.reset()
            assert start[1]["instance"] == 0
        return seen

    assert worlds(0) == worlds(0)
    assert len({*worlds(0), *worlds(1)}) == 6


def test_inside_it_stateless_reset_blanks_the_past_and_outside_it_is_refused():
    agent = First(None, None)
    env = LifetimeEpisode(StatelessReset(gym.make(DOORS, schedule="short"), agent))
    trace = finish(env, env.reset(seed=3))
    assert sum(not step[0][SEEN:].any() for step in trace) == 10
    with pytest.raises(clenvs.ConfigError, match="put it inside LifetimeEpisode"):
        StatelessReset(LifetimeEpisode(gym.make(DOORS)), agent)


@pytest.mark.filterwarnings("ignore:.*different from the unwrapped")
@pytest.mark.parametrize("wrapper", [LifetimeEpisode, History])
def test_gymnasiums_checker_passes_and_the_spec_rebuilds_it(wrapper):
    env = wrapper(gym.make(DOORS))
    check_env(env)
    assert same(gym.make(env.spec).reset(seed=1), env.reset(seed=1))
