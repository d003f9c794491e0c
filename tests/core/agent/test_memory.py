import pickle
import threading
from types import SimpleNamespace

import numpy as np
import pytest

from clenvs import ConfigError
from clenvs.core.agent.memory import size_in_bytes
from tests.toys import BatchLatest, Doors, Latest

SPACES = Doors.observation_space, Doors.action_space


def test_a_snapshot_can_be_restored_again_and_again():
    agent = Latest(*SPACES)
    agent.seen = [1]
    state = agent.snapshot()
    for _ in range(2):
        agent.seen.append(2)
        agent.door = 3
        agent.restore(state)
        assert (agent.seen, agent.door) == ([1], 0)


def test_restore_leaves_the_generator_and_the_charges_alone():
    agent = Latest(*SPACES)
    agent.part = SimpleNamespace(rng=agent.rng)
    state = pickle.loads(pickle.dumps(agent.snapshot()))
    first = agent.rng.random()
    agent.charge(10, 0.5)
    agent.restore(state)
    assert agent.part.rng is agent.rng
    assert agent.rng.random() != first
    assert agent.charges == {"tokens": 10, "dollars": 0.5}


def test_what_cannot_be_copied_is_named():
    agent = Latest(*SPACES)
    agent.lock = lock = threading.Lock()
    with pytest.raises(ConfigError, match=r"Latest\.lock can't be copied.*not_memory"):
        agent.snapshot()
    agent.not_memory = ("lock",)
    agent.restore(agent.snapshot())
    assert agent.lock is lock


def test_some_lanes_are_restored_at_any_depth():
    agent = BatchLatest(*SPACES, [1, 2, 3])
    agent.part = SimpleNamespace(rate=0.1, tables={"counts": np.zeros((3, 2))}, notes=[[], [], []])
    state = agent.snapshot()
    agent.doors += 1
    agent.part.tables["counts"] += 1
    for notes in agent.part.notes:
        notes.append("x")
    agent.restore(state, np.array([0, 2]))
    assert agent.doors.tolist() == agent.part.tables["counts"][:, 0].tolist() == [0, 1, 0]
    assert agent.part.notes == [[], ["x"], []]


def test_memory_shared_between_lanes_is_refused_rather_than_leaked():
    agent = BatchLatest(*SPACES, [1, 2, 3])
    agent.count = 0
    state = agent.snapshot()
    agent.count += 1
    with pytest.raises(ConfigError, match=r"BatchLatest\.count has changed"):
        agent.restore(state, np.array([0]))


def test_size():
    assert 8000 < size_in_bytes({"table": np.zeros(1000)}) < 8300
    assert np.isnan(size_in_bytes(threading.Lock()))
