"""What every id's reference agents promise."""

import numpy as np
import pytest

import clenvs
from clenvs.catalog import REFERENCE_AGENTS
from clenvs.core.agent.factory import AgentFactory
from clenvs.core.config.registry import agents_for
from clenvs.evaluation.play.arm_run import play_arm
from clenvs.evaluation.play.env_config import EnvConfig
from clenvs.wrappers import StatelessReset
from tests.contract import IDS, UNEVEN, keywords
from tests.toys import own_loop

PAIRS = [(id, name) for id in IDS for name in REFERENCE_AGENTS if name in agents_for(id)]


def rewards(id, name, seeds, stateful=True):
    config = EnvConfig(id, keywords(id))
    return play_arm(config, AgentFactory(name, id), np.array(seeds), stateful).rewards


@pytest.mark.parametrize(("id", "name"), PAIRS)
def test_evaluation_equals_a_users_own_loop_whatever_the_batch(id, name, make):
    for stateful in (True, False):
        env = make()
        agent = clenvs.make_agent(name, env, seed=4)
        alone = own_loop(env if stateful else StatelessReset(env, agent), agent, seed=4)
        assert rewards(id, name, [3, 4], stateful)[1] == pytest.approx(alone, rel=1e-5, abs=1e-6)


@pytest.mark.parametrize(("id", "name"), [p for p in PAIRS if p[1] in ("random", "heuristic")])
def test_an_agent_without_memory_has_a_gain_of_exactly_0(id, name):
    assert np.array_equal(rewards(id, name, [3, 4]), rewards(id, name, [3, 4], stateful=False))


@pytest.mark.parametrize(("id", "name"), [p for p in PAIRS if p[1] not in ("random", "heuristic")])
def test_no_memory_survives_restore(id, name):
    assert clenvs.check_agent(id, name, seeds=1, env_kwargs=keywords(id)) is None
    assert AgentFactory(name, id).privileged == (name == "oracle")


@pytest.mark.parametrize(("id", "name"), [pair for pair in PAIRS if pair[1] != "stubborn"])
def test_a_users_subclass_is_checked_and_not_marked(id, name):
    mine = type("Mine", (AgentFactory(name, id).played_by,), {"__module__": __name__})
    config = EnvConfig(id, keywords(id))
    assert not play_arm(config, AgentFactory(mine, id), np.array([3, 4]), True, check=True).warnings


@pytest.mark.parametrize("id", [id for id, name in PAIRS if name == "adaptive"])
def test_probes_at_each_worlds_own_times_leave_its_neighbours_alone(id):
    config = EnvConfig(id, keywords(id, schedule=UNEVEN, timing="random"))
    together, apart = (
        play_arm(config, AgentFactory("adaptive", id), np.arange(3), True, 1, size)
        for size in (3, 1)
    )
    assert len(np.unique(together.phases, axis=0)) > 1
    assert together.rewards == pytest.approx(apart.rewards, rel=1e-5, abs=1e-6)
    assert together.probes == pytest.approx(apart.probes, rel=1e-5, abs=1e-6)
