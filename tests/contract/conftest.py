import time

import gymnasium as gym
import pytest

from clenvs.domains.parts.sql.sandbox import Sandbox
from tests.contract import IDS, keywords


@pytest.fixture(scope="package", autouse=True)
def sql_worker():
    """Keeps the SQL worker, and the warehouses that it has built, from one test to the next."""
    sandbox = Sandbox()
    sandbox.query("SELECT 1", ("contract", time.monotonic()), dict)  # a key that no cache has
    yield
    sandbox.close()


@pytest.fixture(params=IDS)
def id(request):
    return request.param


@pytest.fixture
def closing(request):
    def close_later(env):
        request.addfinalizer(env.close)
        return env

    return close_later


@pytest.fixture
def make(id, closing):
    return lambda **more: closing(gym.make(id, **keywords(id, **more)))


@pytest.fixture
def make_vec(id, closing):
    return lambda size, **more: closing(gym.make_vec(id, size, **keywords(id, **more)))
