"""Every id under random timing and a salt."""

import pickle

import pytest
from gymnasium.vector import AutoresetMode

import clenvs
from tests.contract import UNEVEN, keywords, lifetime, same
from tests.contract.test_vector import LANES, agree
from tests.toys import own_loop

PRIVATE = {"schedule": UNEVEN, "timing": "random", "salt": "pepper", "reveal": "concept"}


def test_native_equals_sync(make_vec):
    sync = make_vec(LANES, vectorization_mode="sync", **PRIVATE)
    assert agree(make_vec(LANES, **PRIVATE), sync, AutoresetMode.NEXT_STEP, instances=4) >= 4


def test_a_salt_gives_other_instances_and_a_pickle_keeps_it(make, closing):
    env, other = make(**PRIVATE), make(**PRIVATE | {"salt": "paprika"})
    played = lifetime(env, 3, 3)
    assert same(played, lifetime(closing(pickle.loads(pickle.dumps(env))), 3, 3))
    seen = [
        [step[0] for trace in each for step in trace] for each in (played, lifetime(other, 3, 3))
    ]
    assert not same(*seen)


def test_evaluation_equals_a_users_own_loop(id, make):
    result = clenvs.evaluate(id, "random", [3, 4], env_kwargs=keywords(id, **PRIVATE), probes=1)
    env = make(**PRIVATE)
    alone = own_loop(env, clenvs.make_agent("random", env, seed=4), seed=4)
    assert result.stateful[1] == pytest.approx(alone, rel=1e-5, abs=1e-6)
    assert result.schedules[1] == env.unwrapped.schedule


def test_revisits_is_a_preset(make):
    schedule = make(schedule="revisits", timing="random").unwrapped.schedule
    assert len(schedule.returns) >= 15
