"""What holds for the text forms of all three one-step domains."""

import functools

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import clenvs
from clenvs.core.env.text.domain import NotUnderstoodError
from tests.one_step import NAMES

PIECES = ["MARK", "ANSWER", "rest", "P01", "C36", "p99", "none", "1e999", "-3", "0.5", "191", "٣"]
PIECES += ["9" * 5000, *' \n,:-.%"[]{}()|`']
REPLIES = st.text() | st.lists(st.sampled_from(PIECES)).map("".join)


@functools.cache
def text_form(name):
    env = gym.make(f"CL/{name}Text-v0")
    env.reset(seed=0)
    return env.unwrapped.lanes.domain.members[0]


@pytest.mark.parametrize("name", NAMES)
@settings(derandomize=True, deadline=None, max_examples=200)
@given(reply=REPLIES)
def test_any_reply_is_a_valid_action_or_not_understood(name, reply):
    form = text_form(name)
    try:
        action = form.parse(reply)
    except NotUnderstoodError:
        return
    assert action in form.rules.action_space


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("agent", ["random", "heuristic", "oracle"])
def test_an_agent_earns_the_same_in_text_as_in_numbers(name, agent):
    schedule = [{"concept": 0, "instances": 3}, {"concept": 1, "instances": 3}]
    rewards = []
    for id in (f"CL/{name}-v0", f"CL/{name}Text-v0"):
        env = gym.make(id, schedule=schedule)
        player = clenvs.make_agent(agent, env, 4)
        for instance in range(6):
            rewards.append(env.step(player.act(*env.reset(seed=None if instance else 4)))[1])
    # A study's report has three decimals.
    tolerance = 1e-3 if (name, agent) == ("Cohort", "heuristic") else 1e-5
    np.testing.assert_allclose(rewards[6:], rewards[:6], atol=tolerance)


@pytest.mark.parametrize("name", NAMES)
def test_a_picture_shows_nothing_hidden_until_the_instance_is_scored(name):
    env = gym.make(f"CL/{name}-v0", render_mode="rgb_array")
    env.reset(seed=0)
    action, states = np.zeros(env.action_space.shape), env.unwrapped.lanes.domain.states
    hidden = {"Spectrum": "resident", "Sales": "future", "Cohort": "survival"}[name]
    for is_scored in (False, True):
        picture, truth = env.render(), states[hidden].copy()
        states[hidden] = 1
        assert np.array_equal(env.render(), picture) != is_scored
        states[hidden] = truth
        if not is_scored:
            env.step(action)
