import importlib
import pickle
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces

import clenvs
from clenvs.agents.neural.networks import each
from clenvs.agents.online.learner import Online
from clenvs.core.config.errors import IncompatibleError
from clenvs.wrappers import StatelessReset
from tests.agents.online.lifetimes import ACTIONS, CUES, LEARNERS, phases, played, rewards
from tests.toys import DOORS, own_loop

SHORT = {"schedule": phases(8, 8)}


@pytest.mark.parametrize("actions", ACTIONS)
def test_it_learns_from_partial_targets(actions):
    keywords = {"actions": actions, "schedule": phases(100)}
    assert rewards(CUES, "online", range(3), keywords, reward_lr=0)[:, -20:].mean() > 0.9


@pytest.mark.parametrize("actions", ACTIONS)
def test_it_learns_from_reward(actions):
    keywords = {"actions": actions, "targets": False, "schedule": phases(250)}
    earned = rewards(
        CUES, "online", range(3), keywords, reward_lr=0.2 if actions == "box" else 0.05
    )
    assert earned[:, -40:].mean() > 0.75
    assert earned[:, -40:].mean() > earned[:, :10].mean() + 0.15


def test_it_learns_within_a_long_instance():
    keywords = {"targets": False, "steps": 300, "schedule": phases(1)}
    earned = rewards(CUES, "online", range(3), keywords, horizon=4, discount=0.5, reward_lr=0.05)
    assert earned.mean() > 0.6  # a third by chance


def test_it_never_asks_for_a_masked_action():
    agent = Online(spaces.Box(0, 1, (2,)), spaces.Discrete(4), range(200), device="cpu")
    mask = np.tile(np.array([0, 1, 0, 1], np.int8), (200, 1))
    actions = agent.act(np.zeros((200, 2)), {"action_mask": mask}, np.arange(200))
    assert set(actions) == {1, 3}


@pytest.mark.parametrize("name", LEARNERS)
def test_a_world_plays_alike_in_any_batch_and_in_a_users_loop(name):
    keywords = {"device": "cpu", **LEARNERS[name]}
    for stateful in (True, False):
        env = gym.make(DOORS, **SHORT)
        agent = clenvs.make_agent(name, env, seed=4, **keywords)
        alone = own_loop(env if stateful else StatelessReset(env, agent), agent, seed=4)
        assert rewards(DOORS, name, range(7), SHORT, stateful, **keywords)[4] == pytest.approx(
            alone
        )


@pytest.mark.parametrize("name", LEARNERS)
def test_a_worlds_weights_dont_depend_on_its_batch(name):
    # A horizon of 1 updates the lanes that go on apart from those that have finished.
    many = played(DOORS, name, 16, range(7), horizon=1).agent.networks
    one = played(DOORS, name, 16, [4], horizon=1).agent.networks
    torch.testing.assert_close(each(many, lambda rows: rows[4:5]), one, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("name", LEARNERS)
def test_no_memory_survives_restore(name):
    clenvs.check_agent(DOORS, name, agent_kwargs={"device": "cpu", **LEARNERS[name]})


@pytest.mark.parametrize("name", LEARNERS)
def test_some_lanes_can_be_restored_from_a_pickled_snapshot(name):
    player = played(CUES, name, 5, env_kwargs={"actions": "box"})
    state = pickle.loads(pickle.dumps(player.agent.snapshot()))
    first = [player.play(instance)[0] for instance in range(5, 12)]
    player.agent.restore(state, np.array([1]))
    second = [player.play(instance)[0] for instance in range(5, 12)]
    assert np.isclose(first, second).all(axis=0).tolist() == [False, True, False]


def test_snapshots_copy_no_weights_and_stay_as_they_were():
    player = played(DOORS, "online", 3)
    state = player.agent.snapshot()
    before = each(state[0], torch.clone)
    player.play(3)
    torch.testing.assert_close(state[0], before, rtol=0, atol=0)
    player.agent.restore(state)
    assert player.agent.networks["weights"][0] is state[0]["weights"][0]


def test_with_no_rates_the_gain_is_exactly_0():
    keywords = {"lr": 0, "reward_lr": 0, "device": "cpu"}
    assert (
        clenvs.evaluate(DOORS, "online", 3, env_kwargs=SHORT, agent_kwargs=keywords).gain.mean == 0
    )


@pytest.mark.parametrize("id", ["CL/Spectrum-v0", "CL/Sales-v0"])
def test_its_defaults_beat_the_heuristic(id):
    result = clenvs.evaluate(id, "online", 4, agent_kwargs={"device": "cpu"})
    assert result.gain.low > 0
    assert result.normalized_reward.low > 0


def test_images_and_unbounded_actions_are_taken():
    pictures = spaces.Dict(picture=spaces.Box(0, 255, (3, 3, 1), np.uint8))
    agent = Online(pictures, spaces.Box(-np.inf, np.inf, (1,)), [0], hidden=[], device="cpu")
    lanes, yes = np.arange(1), np.ones(1, bool)
    seen = [{"picture": np.full((1, 3, 3, 1), shade, np.uint8)} for shade in (20, 200)]
    for observation, target in 40 * list(zip(seen, (-7.0, 50.0), strict=True)):
        action, info = agent.act(observation, {}, lanes), {"target": np.array([[target]])}
        agent.learn(clenvs.Step(observation, action, [0], observation, yes, ~yes, info), lanes)
    assert [agent.act(one, {}, lanes).item() for one in seen] == pytest.approx([-7, 50], abs=1)


@pytest.mark.parametrize(
    ("name", "keywords", "message"),
    [
        ("online", {"lr": -1}, "lr must be a number from 0 to 1"),
        ("online", {"hidden": [8, 0]}, "a hidden layer's size must be a whole number"),
        ("online", {"hiden": 8}, "did you mean 'hidden'"),
        ("online", {"device": "cuda:99"}, "device 'cuda:99' is not available here"),
        ("online-replay", {"capacity": 0}, "capacity must be"),
        ("online-ewc", {"strenght": 1}, "did you mean 'strength'"),
        ("online-cbp", {"hidden": []}, "needs a hidden layer"),
    ],
)
def test_a_bad_argument_gets_one_line(name, keywords, message):
    with pytest.raises(clenvs.ConfigError, match=message):
        clenvs.make_agent(name, gym.make(DOORS), **keywords)


def test_text_is_refused():
    with pytest.raises(IncompatibleError, match="needs numeric"):
        Online(spaces.Text(5), spaces.Text(5), [0])


def test_the_batch_makes_the_updates_of_a_loop_over_modules_with_autograd(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[3] / "scripts")
    race = importlib.import_module("benchmarks.online").Race(worlds=3)
    assert race.difference(steps=30) < 1e-4
    assert np.abs(race.batched()).mean() > 0.1
