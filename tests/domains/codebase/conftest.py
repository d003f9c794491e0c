import gymnasium as gym
import pytest

import clenvs  # noqa: F401


@pytest.fixture(scope="module")
def text():
    with gym.make("CL/CodebaseText-v0") as env:
        yield env


@pytest.fixture(scope="module")
def numeric():
    with gym.make("CL/Codebase-v0") as env:
        yield env
