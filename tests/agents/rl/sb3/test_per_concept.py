"""``ppo-packnet`` and ``ppo-progressive``."""

import gymnasium as gym
import numpy as np
import pytest
import torch

import clenvs
from clenvs.agents.neural.structure.capacity import CapacityWarning
from clenvs.agents.rl.sb3 import learner
from tests.devices import DEVICES
from tests.stand_in import AWAY, StandIn
from tests.streams import phases
from tests.toys import DOORS, own_loop

NAMES = ["ppo-packnet", "ppo-progressive"]
QUICK = {"n_steps": 16, "batch_size": 16, "n_epochs": 2, "learning_rate": 0.01, "hidden": [8, 8]}
DISCRETE, MIXED = ["CartPole-v1", "Acrobot-v1"], ["Pendulum-v1", "CartPole-v1"]


def quick(name, **more):
    return {**QUICK, **({"retrain": 10} if name == "ppo-packnet" else {}), **more}


def games(envs, *concepts):
    schedule = phases(*concepts, length=3)
    return gym.make("CL/Sequence-v0", envs=envs, max_steps=12, reveal="concept", schedule=schedule)


@torch.no_grad()
def outputs(agent, concept):
    """The logits or means for some observations, and the deviations of continuous actions."""
    agent.begin({"concept": concept})
    policy, size = agent.model.policy, agent.observation_space.shape[0]
    seen = torch.linspace(-1, 1, 4 * size, device=agent.model.device).view(4, size)
    spread = [policy.log_std] if hasattr(policy, "log_std") else []
    return torch.cat([agent.outputs(policy, seen).flatten(), *spread])


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("envs", [DISCRETE, MIXED], ids=["discrete", "continuous"])
@pytest.mark.parametrize("device", DEVICES)
def test_an_earlier_games_policy_stays_bit_identical(name, envs, device):
    agent = clenvs.make_agent(name, games(envs, 0), **quick(name, device=device))
    own_loop(games(envs, 0), agent, 0)
    untrained, first = outputs(agent, 1), outputs(agent, 0)
    own_loop(games(envs, 1, 0, 1), agent, 1)
    assert not torch.equal(outputs(agent, 1), untrained)
    own_loop(games(envs, 2, 0), agent, 2)
    assert torch.equal(outputs(agent, 0), first)
    assert first.device.type == device
    assert [report["concept"] for report in agent.reports] == [0, 1]


@pytest.mark.filterwarnings("ignore:You are trying to run PPO on the GPU")
@pytest.mark.parametrize("name", NAMES)
def test_every_tensor_stays_on_the_device(name, monkeypatch):
    monkeypatch.setattr(learner, "choose_device", lambda name: AWAY)
    monkeypatch.setattr(torch.mps, "manual_seed", lambda seed: None)
    monkeypatch.setattr("clenvs.agents.rl.sb3.fitting.clone", lambda model: model)
    monkeypatch.setattr("clenvs.agents.neural.sharing.clone", lambda model: model)
    with StandIn():
        agent = clenvs.make_agent(name, env := games(MIXED, 0, 1, 0), **quick(name))
        own_loop(env, agent, 0)
        assert agent.updates > 1
        assert {weight.device for weight in agent.model.policy.parameters()} == {AWAY}


@pytest.mark.parametrize("name", NAMES)
def test_it_learns_each_concept_and_plays_the_first_well_when_it_returns(name):
    schedule = [*phases(0, 1, length=150), *phases(0, length=40)]
    env = gym.make(DOORS, schedule=schedule, reveal="concept")
    more = {"retrain": 60} if name == "ppo-packnet" else {}
    rewards = np.array(own_loop(env, clenvs.make_agent(name, env, **quick(name, **more)), 0))
    assert min(rewards[260:300].mean(), rewards[300:].mean()) > rewards[:20].mean() + 0.3


@pytest.mark.parametrize("name", NAMES)
def test_it_is_evaluated_with_probes_and_nothing_survives_restore(name):
    env = {
        "envs": DISCRETE,
        "max_steps": 10,
        "reveal": "concept",
        "schedule": phases(0, 1, length=2),
    }
    keywords = {"env_kwargs": env, "agent_kwargs": quick(name)}
    assert clenvs.check_agent("CL/Sequence-v0", name, seeds=1, instances=4, **keywords) is None
    assert clenvs.evaluate("CL/Sequence-v0", name, 1, probes=1, **keywords).retention.shape == (
        1,
        2,
        2,
    )


def test_packnet_retrains_towards_its_unpruned_policy_and_says_when_it_is_full():
    def lost(**more):
        agent = clenvs.make_agent("ppo-packnet", env := games(DISCRETE, 0, 0), **QUICK, **more)
        own_loop(env, agent, 0)
        seen = torch.tensor(np.array([step.observation for step in agent.recent]))
        before = agent.actor(seen)
        agent.begin({"concept": 1}), agent.begin({"concept": 0})
        return (agent.actor(seen) - before).detach().norm(), agent.reports[0]["capacity"]

    (retrained, capacity), (pruned, _) = lost(retrain=60), lost(retrain=0)
    assert retrained < pruned / 3
    assert capacity == pytest.approx(0.4, abs=0.01)
    with pytest.warns(CapacityWarning, match="PPOPackNet has run out of capacity"):
        lost(prune=0, retrain=0)


@pytest.mark.parametrize("name", NAMES)
def test_it_says_that_it_needs_the_concept(name):
    with pytest.raises(clenvs.ConfigError, match=r"needs the concept's id.* reveal='concept'"):
        clenvs.evaluate("CL/Sequence-v0", name, 1)
