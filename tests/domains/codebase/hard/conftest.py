import itertools

import gymnasium as gym
import pytest

import clenvs  # noqa: F401


@pytest.fixture(scope="module")
def env():
    with gym.make("CL/CodebaseHard-v0", schedule="stationary") as env:
        env.reset(seed=3)
        yield env


@pytest.fixture
def begin(env):
    """Starts the first instance whose ticket holds a text, and returns the ticket."""

    def first_with(text):
        tickets = (env.reset(options={"instance": k})[0] for k in itertools.count())
        return next(ticket for ticket in tickets if text in ticket)

    return first_with


@pytest.fixture
def say(env):
    return lambda reply: env.step(str(reply))[0]
