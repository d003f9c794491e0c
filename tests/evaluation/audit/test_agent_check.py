import itertools

import pytest

from clenvs import AgentError, check_agent
from tests.toys import ARMS, DOORS, BatchLatest, Latest, SharesItsSnapshot, SnapshotsNothing


class KeepsItsMemory(Latest):
    def restore(self, state):
        pass


class RemembersInItsClass(Latest):
    def learn(self, step):
        if step.done:
            type(self).door = step.info["target"]


class RollsItsOwnDice(Latest):
    rolls = itertools.count()

    def act(self, observation, info):
        return next(self.rolls) ** 2 // 7 % ARMS


@pytest.mark.parametrize(
    ("agent", "cause"),
    [
        (KeepsItsMemory, "memory survives restore"),
        (RemembersInItsClass, "memory survives restore"),
        (SharesItsSnapshot, "learning changes the snapshot"),
        (SnapshotsNothing, "a snapshot lacks part of the memory"),
        (RollsItsOwnDice, "a generator other than self.rng"),
    ],
)
def test_a_leak_is_found(agent, cause):
    with pytest.raises(AgentError, match=cause):
        check_agent(DOORS, agent)


@pytest.mark.parametrize("agent", [Latest, BatchLatest, "random"])
def test_an_honest_agent_passes(agent):
    assert check_agent(DOORS, agent) is None
