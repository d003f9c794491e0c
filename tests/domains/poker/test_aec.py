import copy
import pickle

import gymnasium as gym
import numpy as np
import pettingzoo
import pytest
from gymnasium.error import ResetNeeded
from pettingzoo.test import api_test, seed_test

import clenvs
from clenvs.domains.poker.rules import CALL
from clenvs.wrappers.pettingzoo import StatelessReset
from tests.contract import BRIEF, same

ID = "CL/Poker-v0"
SEATINGS = [None, "player_0", 1]


def make(**keywords):
    return pettingzoo.make("aec", ID, **keywords)


def finish(env, choose=lambda: CALL):
    trace = []
    for agent in env.agent_iter():
        trace.append((agent, *env.last()))
        env.step(None if trace[-1][3] else choose())
    return trace


@pytest.mark.filterwarnings("ignore:Observation")  # its advice against Dict observations
@pytest.mark.parametrize("opponent", SEATINGS)
def test_pettingzoos_own_tests_pass(opponent):
    api_test(make(opponent=opponent), num_cycles=200)
    seed_test(lambda: make(opponent=opponent))


def test_against_the_scripted_opponent_it_equals_the_gymnasium_environment():
    keywords = {"schedule": BRIEF, "reveal": "concept", "runouts": 3}
    env, single = make(opponent="player_1", **keywords), gym.make(ID, **keywords)
    rng = np.random.default_rng(0)
    for number in range(200):
        env.reset(seed=None if number else 5)
        (seen, info), reward, done = single.reset(seed=None if number else 5), 0.0, False
        for _ in env.agent_iter():
            expected = {"observation": seen, "action_mask": info.pop("action_mask")}
            assert same(env.last(), (expected, reward, done, False, info))
            action = None if done else int(rng.integers(6))
            env.step(action)
            if not done:
                seen, reward, done, _, info = single.step(action)


@pytest.mark.parametrize("opponent", [0, 1])
def test_a_scripted_opponent_drifts_by_the_schedule(opponent):
    env, looseness = make(opponent=opponent, schedule=BRIEF), []
    assert env.possible_agents == [f"player_{1 - opponent}"]
    for number in range(len(env.schedule)):
        env.reset(seed=None if number else 0)
        looseness.append(env.truth()["looseness"])
        finish(env)
    assert looseness[0] == looseness[1] == looseness[4] != looseness[3]


def test_the_button_alternates_and_an_unplayed_hand_is_served_again():
    env = make()
    env.reset(seed=0)
    env.reset()
    for number in range(4):
        trace = finish(env)
        button, other = (f"player_{seat % 2}" for seat in (number, number + 1))
        assert [turn[0] for turn in trace[:8]] == [button, other] + [other, button] * 3
        assert trace[0][-1] == {"instance": number}
        assert trace[-1][2] == -trace[-2][2]
        env.reset()


@pytest.mark.parametrize("opponent", SEATINGS)
def test_a_copy_goes_on_identically(opponent):
    env = make(opponent=opponent)
    env.reset(seed=3)
    env.step(CALL)
    copies = [copy.deepcopy(env), pickle.loads(pickle.dumps(env))]
    trace = finish(env)
    assert all(same(finish(each), trace) for each in copies)


def test_stateless_reset_without_an_agent_brings_a_new_world_for_every_hand():
    env, worlds = StatelessReset(make(opponent=1)), set()
    for number in range(3):
        env.reset(seed=None if number else 0)
        worlds.add(env.unwrapped.truth()["world"])
        finish(env)
    assert len(worlds) == 3


def test_mistakes_are_refused():
    for keywords in {"opponent": 2}, {"opponent": "player_2"}, {"runout": 2}, {"render_mode": "x"}:
        with pytest.raises(clenvs.ConfigError):
            make(**keywords)
    env = make()
    with pytest.raises(ResetNeeded):
        env.step(CALL)
    env.reset(seed=0)
    before = env.last()
    for action in 6, None, float("nan"), [1, 1]:
        with pytest.raises(ValueError, match="action"):
            env.step(action)
    assert same(env.last(), before)


def test_it_draws_itself_for_the_agent_to_act():
    text, picture = make(render_mode="ansi"), make(render_mode="rgb_array")
    for env in text, picture:
        env.reset(seed=0)
        env.step(CALL)
    assert "You are the big blind" in text.render()
    assert picture.render().shape == (400, 640, 3)
