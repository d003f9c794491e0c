import gymnasium as gym
import numpy as np
import pytest

import clenvs
from clenvs.agents.scripted.forage import belief, planner
from clenvs.core.agent.factory import AgentFactory
from clenvs.domains.forage.rules import offset
from clenvs.domains.forage.world import FOOD, MIDDLE, NOTHING, POISON, PRIZE, STARTER, cell_at
from clenvs.evaluation.play.arm_run import play_arm
from clenvs.evaluation.play.env_config import EnvConfig

ID = "CL/Forage-v0"
OUTSIDE = np.pad(np.zeros((11, 11), bool), 2, constant_values=True).ravel()


def rewards(name, phases, worlds=24, **keywords):
    schedule = [clenvs.Phase(*phase) for phase in phases]
    config = EnvConfig(ID, {"schedule": schedule, **keywords})
    return play_arm(config, AgentFactory(name, ID), np.arange(worlds)).rewards


def test_the_posterior_finds_a_chain_that_shows_only_in_the_order_of_picking():
    floras, rng = np.zeros(1, belief.FLORA), np.random.default_rng(0)
    belief.clear(floras[0])
    means, spreads = np.zeros((2, 7, 6), np.float32)
    belief.appraise(floras[0], means, spreads)
    assert means[NOTHING] == pytest.approx([(1 - 2 - 2) / 6] * 6)
    assert means[0, 1] == pytest.approx((1 - 2 - 2) / 6 + (2 + 3) / 30)

    truth = np.tile([-2.0, 0, 1, 0, -2, 0], (7, 1))
    truth[5, 1], truth[1, 3] = 2, 3
    for carried, kind in zip(rng.integers(7, size=600), rng.integers(6, size=600), strict=True):
        belief.weigh(floras[0], carried, kind, truth[carried, kind] + 2 * rng.normal())
    belief.appraise(floras[0], means, spreads)
    assert means == pytest.approx(truth, abs=0.01)
    assert spreads.max() < 0.1


@pytest.mark.parametrize(
    ("items", "expected"),
    [
        ({(5, 6): POISON, (5, 7): FOOD}, [FOOD]),
        ({(5, 4): FOOD, (5, 6): STARTER, (5, 7): MIDDLE, (5, 8): PRIZE}, [STARTER, MIDDLE, PRIZE]),
    ],
    ids=["around poison", "a chain before nearer food"],
)
def test_the_planners_route(items, expected):
    charts, picked = np.zeros(1, planner.CHART), []
    chart = charts[0]
    chart["contents"] = np.where(OUTSIDE, planner.BLOCKED, NOTHING)
    for at, kind in items.items():
        chart["contents"][cell_at(*at)] = kind
    chart["means"][:, [FOOD, POISON]] = 1, -2
    chart["means"][STARTER, MIDDLE], chart["means"][MIDDLE, PRIZE] = 2, 3
    chart["cell"], chart["carried"] = cell_at(5, 5), NOTHING
    for chart["steps"] in range(44, 48):
        chart["cell"] += offset(planner.decide(charts, np.array([0]))[0])
        if (kind := chart["contents"][chart["cell"]]) != NOTHING:
            picked.append(kind)
            chart["carried"], chart["contents"][chart["cell"]] = kind, NOTHING
    assert picked == expected


@pytest.mark.parametrize("name", ["heuristic", "adaptive", "oracle"])
def test_an_agent_earns_the_same_from_pixels(name):
    phases = [(0, 2), (1, 2)]
    assert np.array_equal(rewards(name, phases, 4), rewards(name, phases, 4, pixels=True))


@pytest.mark.parametrize("cue", ["hidden", "visible"])
def test_adaptive_begins_as_the_heuristic_and_ends_as_the_oracle(cue):
    phases = [(0, 12), (1, 12), (0, 3)]
    names = "heuristic", "adaptive", "oracle", "stubborn", "forgetful"
    low, ours, high, stubborn, forgetful = (rewards(name, phases, cue=cue) for name in names)
    assert np.array_equal(ours[:, 0], low[:, 0])
    assert ours[:, 20:24].mean() > 0.85 * high[:, 20:24].mean()
    assert ours[:, 12:24].mean() > stubborn[:, 12:24].mean() + 3
    assert ours[:, 24:].mean() > forgetful[:, 24:].mean() + 3


def test_adaptive_knows_a_visible_concept_at_first_sight_and_outlasts_its_places():
    phases = [(0, 10), *((concept, 1) for concept in range(1, 6)), (0, 1)]
    phases += [*((concept, 1) for concept in range(6, 16)), (16, 10)]
    ours, high = (rewards(name, phases, cue="visible") for name in ("adaptive", "oracle"))
    assert ours[:, 15].mean() > 0.8 * high[:, 15].mean()
    assert ours[:, -2:].mean() > 0.8 * high[:, -2:].mean()


def test_another_observation_and_an_untold_oracle_are_refused():
    envs = gym.make_vec(ID, 2)
    oracle = AgentFactory("oracle", ID).cls
    with pytest.raises(clenvs.ConfigError, match="its own observation"):
        oracle(gym.spaces.Box(-1, 1, (3,)), envs.single_action_space, [0])
    untold = oracle(envs.single_observation_space, envs.single_action_space, [0, 1])
    with pytest.raises(clenvs.ConfigError, match="must be told"):
        untold.act(*envs.reset(seed=0), np.arange(2))


def test_observations_that_a_wrapper_has_spoiled_stay_within_the_kernels_bounds():
    envs, rng = gym.make_vec(ID, 8), np.random.default_rng(0)
    agent, lanes = clenvs.make_agent("adaptive", envs), np.arange(8)
    for _ in range(20):
        before, after = rng.normal(0, 5, (2, 8, 107))
        actions = agent.act(before, {}, lanes)
        assert set(actions) <= {0, 1, 2, 3}
        assert (agent.charts["contents"][:, OUTSIDE] == planner.BLOCKED).all()
        agent.learn(clenvs.Step(before, actions, before[:, 0], after, False, False, {}), lanes)
    with pytest.raises(ValueError, match="a row for each"):
        agent.act(before[:3], {}, lanes)
