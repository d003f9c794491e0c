"""Every id's lifetimes can be written as a Minari data set, and nothing is lost on the way."""

import clenvs
from tests.contract import keywords
from tests.histories import assert_replays


def test_a_history_holds_all_that_the_environment_showed(id, make, tmp_path):
    env_kwargs = keywords(id)
    data = clenvs.histories(id, "random", tmp_path, [3, 5], env_kwargs=env_kwargs)
    assert_replays(data[1], make(), 5)
