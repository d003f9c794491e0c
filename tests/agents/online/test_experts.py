import pickle

import gymnasium as gym
import numpy as np
import pytest
import torch
from torch.utils._pytree import tree_leaves

import clenvs
from clenvs.agents.neural.remedies.base import Remedy
from clenvs.agents.online import learner
from clenvs.core.agent.factory import AgentFactory
from clenvs.core.config.errors import ConfigError
from clenvs.evaluation.play.env_config import EnvConfig
from clenvs.evaluation.play.player import Player
from tests.agents.online.lifetimes import ACTIONS, CUES, phases, rewards
from tests.agents.online.test_on_devices import Elsewhere
from tests.toys import DOORS

NAME, SPECTRUM = "online-experts", "CL/Spectrum-v0"
RETURNS = {"schedule": [{"concept": k, "instances": 30} for k in (0, 1, 0, 1)], "split": "train"}


def player(id, seeds, env_kwargs=None, **kwargs):
    factory = AgentFactory(NAME, id, {"device": "cpu", **kwargs})
    return Player(EnvConfig(id, env_kwargs), factory, np.array(seeds))


def play(player, start, stop):
    return np.array([player.play(instance)[0] for instance in range(start, stop)])


def test_on_spectrum_it_recalls_and_logs_what_it_found():
    result, forgetful, online = (
        clenvs.evaluate(SPECTRUM, name, 4, env_kwargs=RETURNS, agent_kwargs=own)
        for name, own in ((NAME, {}), (NAME, {"max_experts": 1}), ("online", {}))
    )
    assert clenvs.compare(result, online, "normalized_reward").low > 0
    assert result.recall.low > 0
    assert result.stability.mean > forgetful.stability.mean + 0.15
    assert result.logs["expert"][:, 29::30].tolist() == [[0, 1, 0, 1]] * 4
    assert result.logs["experts"][:, -1].tolist() == [2] * 4


def test_the_kernel_learns_more_from_the_same_checks():
    keywords = {"schedule": phases(60)}
    with_it, without = (rewards(SPECTRUM, NAME, [0, 1], keywords, kernel_lr=k) for k in (0.5, 0))
    assert with_it.mean() > without.mean() + 0.1


@pytest.mark.parametrize("actions", ACTIONS)
def test_until_it_leaves_an_expert_it_is_online(actions):
    keywords = {"actions": actions, "schedule": phases(40), "steps": 2}
    experts = rewards(CUES, NAME, range(2), keywords, threshold=1e9, horizon=1)
    assert np.array_equal(experts, rewards(CUES, "online", range(2), keywords, horizon=1))


def test_the_kernel_takes_a_box():
    keywords = {"actions": "box", "schedule": phases(100)}
    earned = rewards(CUES, NAME, range(3), keywords, reward_lr=0, kernel_size=2)
    assert earned[:, -20:].mean() > 0.85


def test_only_an_instances_first_observation_is_profiled():
    class Counts(Remedy):
        def after_update(self, update):
            firsts.append(update.first.flatten().tolist())

    firsts, playing = [], player(CUES, [0], {"steps": 5}, horizon=2)
    playing.agent._remedies.add(Counts(), playing.agent.networks)
    play(playing, 0, 2)
    assert firsts == [[1, 0, 0], [0, 0, 0], [1, 0, 0]]


def test_a_world_plays_alike_in_any_batch_and_from_a_pickled_snapshot():
    alone, many = play(player(SPECTRUM, [1], RETURNS), 0, 70), player(SPECTRUM, range(3), RETURNS)
    first = play(many, 0, 32)
    state = pickle.loads(pickle.dumps(many.agent.snapshot()))
    rest = play(many, 32, 70)
    assert np.concatenate([first, rest])[:, 1:2] == pytest.approx(alone)
    many.agent = pickle.loads(pickle.dumps(many.agent))
    many.agent.restore(state, np.array([1]))
    assert (play(many, 32, 70) == rest).all(0).tolist() == [False, True, False]


def test_no_memory_survives_restore():
    clenvs.check_agent(DOORS, NAME, agent_kwargs={"device": "cpu"})


@pytest.mark.parametrize("id", [DOORS, SPECTRUM])
def test_every_tensor_stays_on_the_device(id, monkeypatch):
    monkeypatch.setattr(learner, "choose_device", lambda name: torch.device("meta"))
    with Elsewhere():
        playing = player(id, range(3), horizon=1)
        play(playing, 0, 3)
    assert all(tensor.is_meta for tensor in tree_leaves(playing.agent.networks))


@pytest.mark.parametrize(
    ("id", "keywords", "message"),
    [
        (DOORS, {"max_experts": 0}, "max_experts must be a whole number"),
        (DOORS, {"threshold": 0}, "threshold must be a number above 0"),
        (DOORS, {"kernel_size": 3}, "kernel_size needs a MultiBinary or Box action"),
        (SPECTRUM, {"kernel_lr": 2}, "kernel_lr must be a number from 0 to 1"),
    ],
)
def test_a_bad_argument_gets_one_line(id, keywords, message):
    with pytest.raises(ConfigError, match=message):
        clenvs.make_agent(NAME, gym.make(id), **keywords)
