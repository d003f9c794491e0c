import pickle

import gymnasium as gym
import numpy as np
import pytest
import torch

import clenvs
from clenvs.agents.neural.networks import each
from clenvs.agents.rl.batched.rollouts import Rollouts
from clenvs.core.config.errors import IncompatibleError
from tests.agents.online.lifetimes import ACTIONS, CUES, phases
from tests.agents.rl.batched.tasks import CORRIDOR, LEARNERS, SORTING, Sorting, arm, played, quick
from tests.toys import DOORS

EVERY_REMEDY = [
    {"name": "ewc", "period": 2},
    {"name": "replay", "capacity": 40, "replayed": 8},
    {"name": "shrink-perturb", "period": 2},
    "l2-init",
    {"name": "redo", "period": 3, "threshold": 0.5},
    {"name": "cbp", "replacement": 0.03, "maturity": 2},
]


@pytest.mark.parametrize("name", LEARNERS)
@pytest.mark.parametrize("keywords", [{}, {"pixels": True}, {"pay": 1e4}, {"pay": 1e-4}])
def test_it_finds_a_way_whose_last_step_alone_pays(name, keywords):
    rewards = arm(CORRIDOR, name, range(3), {"schedule": phases(120), **keywords}).rewards
    rewards /= keywords.get("pay", 1)
    assert rewards[:, 0].mean() < 0.15
    assert rewards[:, -10:].mean() > 0.85


@pytest.mark.parametrize("name", LEARNERS)
def test_a_truncated_episode_goes_on_in_its_value(name):
    # No episode of one step is paid in the first cell, so only bootstrapping can teach its move.
    player = played(
        CORRIDOR, name, 120, env_kwargs={"cut": 1, "cells": 2, "schedule": phases(1)}, lanes=32
    )
    steps = []
    player.play(0, watch=lambda step, lanes: steps.append(step))
    assert (steps[0].truncated | (steps[0].reward > 0)).mean() > 0.85


@pytest.mark.parametrize("actions", ACTIONS)
def test_batch_ppo_learns_every_kind_of_action(actions):
    keywords = {"actions": actions, "targets": False, "schedule": phases(70)}
    rewards = arm(CUES, "batch-ppo", range(2), keywords, lanes=16).rewards
    assert rewards[:, -10:].mean() > max(0.8, rewards[:, :3].mean() + 0.15)


@pytest.mark.parametrize("name", LEARNERS)
def test_it_never_asks_for_a_masked_action(name):
    agent = clenvs.make_agent(name, gym.make_vec(DOORS, 200, world=0), device="cpu")
    mask = np.tile(np.array([0, 1, 0, 1], np.int8), (200, 1))
    assert set(agent.act(np.zeros((200, 5)), {"action_mask": mask}, np.arange(200))) == {1, 3}
    with pytest.raises(ValueError, match="mask allows nothing"):
        agent.act(np.zeros((200, 5)), {"action_mask": 0 * mask}, np.arange(200))


@pytest.mark.parametrize("name", LEARNERS)
@pytest.mark.parametrize("pixels", [False, True])
def test_a_worlds_network_does_not_depend_on_its_batch(name, pixels):
    # Lanes end at different steps here, so worlds update at different times.
    def population(seeds):
        keywords = {"remedies": EVERY_REMEDY, "batch_size": 6, "learning_rate": 1e-3}
        return played(CORRIDOR, name, 14, seeds, {"pixels": pixels}, **keywords).agent.population

    many, one = population(range(5)), population([3])
    assert len(set(many.updates)) > 1
    own = each(many.networks, lambda rows: rows[3:4])
    torch.testing.assert_close(own, one.networks, rtol=1e-2, atol=1e-3)


@pytest.mark.parametrize("name", LEARNERS)
def test_no_memory_survives_restore(name):
    clenvs.check_agent(DOORS, name, agent_kwargs=quick({"remedies": EVERY_REMEDY}))


@pytest.mark.parametrize("name", LEARNERS)
def test_one_world_can_be_restored_from_a_pickled_snapshot(name):
    player = played(SORTING, name, 5, remedies=EVERY_REMEDY, n_steps=3)
    state = pickle.loads(pickle.dumps(player.agent.snapshot()))
    first = np.array([player.play(instance)[0] for instance in range(5, 20)])
    player.agent.restore(state, np.arange(8, 16))
    second = np.array([player.play(instance)[0] for instance in range(5, 20)])
    assert (first == second).reshape(15, 3, 8).all((0, 2)).tolist() == [False, True, False]
    with pytest.raises(clenvs.ConfigError, match="restore all of them, or none"):
        player.agent.restore(state, np.arange(3))


@pytest.mark.parametrize("name", LEARNERS)
def test_a_pickled_learner_goes_on_alike(name):
    player = played(SORTING, name, 5, remedies=EVERY_REMEDY)
    twin = pickle.loads(pickle.dumps(player.agent))
    first = [player.play(instance)[0] for instance in range(5, 20)]
    player.agent = twin
    assert np.array_equal(first, [player.play(instance)[0] for instance in range(5, 20)])


@pytest.mark.parametrize("name", LEARNERS)
def test_probes_leave_the_lifetime_as_it_was(name):
    keywords = {"schedule": phases(7, 7), "timing": "random"}
    plain, probed = (arm(CORRIDOR, name, range(3), keywords, probes=n) for n in (0, 2))
    assert np.array_equal(plain.rewards, probed.rewards)
    np.testing.assert_allclose(plain.logs["loss"], probed.logs["loss"], rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize("name", LEARNERS)
def test_it_learns_in_a_users_loop_whose_lanes_never_wait(name):
    envs = gym.make_vec(CORRIDOR, 32, world=1, autoreset_mode="disabled", schedule=phases(1))
    agent, lanes = clenvs.make_agent(name, envs, **quick({})), np.arange(32)
    (observations, info), paid = envs.reset(seed=0), []
    for _ in range(200):
        actions = agent.act(observations, info, lanes)
        after, *outcome, info = envs.step(actions)
        agent.learn(
            clenvs.Step(observations, actions, outcome[0], after, *outcome[1:], info), lanes
        )
        observations, _ = envs.reset(options={"reset_mask": outcome[1]})
        paid.extend(outcome[0][outcome[1]])
    assert np.mean(paid[-200:]) > 0.85


@pytest.mark.parametrize("name", LEARNERS)
def test_another_training_seed_is_another_run_on_the_same_instances(name):
    def rewards(seed):
        return arm(SORTING, name, [0], {"schedule": phases(6)}, training_seed=seed).rewards

    assert np.array_equal(rewards(1), rewards(1))
    assert len({rewards(seed).tobytes() for seed in range(3)}) == 3


@pytest.mark.parametrize("name", [*LEARNERS, "online"])
def test_it_logs_its_diagnostics(name):
    keywords = {"hidden": [16]} if name == "online" else quick({})
    terms = {"schedule": phases(70)}
    logs = clenvs.evaluate(SORTING, name, 2, env_kwargs=terms, agent_kwargs=keywords).logs
    assert logs.keys() == {"loss", "dormant_share", "effective_rank", "weight_norm"}
    last = {name: rows[0][np.isfinite(rows[0])][-1] for name, rows in logs.items()}
    assert 0 <= last["dormant_share"] < 1 <= last["effective_rank"] <= 16
    assert 3 < last["weight_norm"] < 30


class Poison(clenvs.agents.Remedy):
    def after_update(self, update):
        update.parameters[0][torch.as_tensor((update.number == 3) & (update.worlds == 1))] = np.nan


@pytest.mark.parametrize("name", LEARNERS)
def test_weights_that_become_nan_are_reported_and_spare_the_other_worlds(name):
    terms = {"schedule": phases(12)}
    with pytest.warns(UserWarning, match="world 1"):
        result = clenvs.evaluate(
            SORTING, name, 3, env_kwargs=terms, agent_kwargs=quick({"remedies": Poison}), lanes=32
        )
    assert result.warnings
    plain = arm(SORTING, name, range(3), terms).rewards
    assert (result.stateful == plain).all(1).tolist() == [True, False, True]


@pytest.mark.parametrize("name", ["pqn", "online"])
def test_nan_weights_are_reported_in_a_users_loop(name):
    agent = clenvs.make_agent(name, gym.make_vec(SORTING, 2), device="cpu")
    networks = agent.networks if name == "online" else agent.population.networks
    networks["weights"][0].fill_(np.nan)
    with pytest.warns(clenvs.DivergenceWarning, match="no longer finite"):
        agent.act(np.ones((2, 6), np.float32), {}, np.arange(2))


def test_pqn_learns_from_the_action_that_was_played_and_batch_ppo_refuses_another():
    envs, lanes = gym.make_vec(SORTING, 30, world=0), np.arange(30)
    seen, played, ended = np.ones((30, 6), np.float32), lanes % 3, lanes >= 0
    step = clenvs.Step(seen, played, 1.0 * (played == 2), seen, ended, ~ended, {})
    pqn, ppo = (clenvs.make_agent(name, envs, **quick({})) for name in ("pqn", "batch-ppo"))
    for _ in range(20):
        actions = pqn.act(seen, {}, lanes)
        pqn.learn(step, lanes)
    assert (actions == 2).mean() > 0.9
    ppo.act(seen, {}, lanes)
    with pytest.raises(clenvs.ConfigError, match="only learn from the actions that it chose"):
        ppo.learn(step, lanes)


def test_loose_bounds_dont_hide_the_inputs():
    class Loose(Sorting):
        observation_space = gym.spaces.Box(-1e3, 1e6, (6,))

    clenvs.register("Toy/Loose-v0", Loose)
    assert arm("Toy/Loose-v0", "pqn", [0], {"schedule": phases(60)}).rewards[:, -9:].mean() > 0.8


def test_a_lifetime_too_short_for_an_update_gets_a_warning():
    with pytest.warns(UserWarning, match="made no update in a whole lifetime: it needs 128 steps"):
        clenvs.evaluate(SORTING, "batch-ppo", 1, env_kwargs={"schedule": phases(3)})


def test_an_object_of_many_learners_is_not_taken_for_one():
    agent = clenvs.make_agent("pqn", gym.make_vec(SORTING, 8))
    with pytest.raises(IncompatibleError, match="holds 8 learners"):
        clenvs.evaluate(SORTING, agent, 2, lanes=8)


def test_returns_follow_each_lane_through_a_ragged_queue():
    rollouts = Rollouts(1, 2, 2, inputs=1, notes=1, dtype=np.float32)
    # Lane 0 is paid 2 at once. Lane 1 is paid 2 in its third step, and its fourth stays queued.
    for lanes, rewards, ended in [
        ([0, 1], [2, 0], [1, 0]),
        ([1], [0], [0]),
        ([1], [2], [0]),
        ([1], [9], [1]),
    ]:
        lanes, rows = np.array(lanes), np.zeros((len(lanes), 1), np.float32)
        rollouts.choose(lanes, np.full(len(lanes), 4.0), rows)
        rollouts.add(
            lanes, rows, np.array(rewards, float), np.array(ended, bool), np.zeros(len(lanes))
        )
    assert rollouts.due(np.array([1])).tolist() == []
    assert rollouts.due(np.array([0, 1])).tolist() == [0]
    returns = rollouts.take(np.array([0]), 0.5, 1.0).returns.ravel()
    discounted = np.array([2, 0.5, 1, 2])
    assert returns == pytest.approx(discounted / np.sqrt(np.mean(discounted**2)) + [0, 0.5, 1, 2])


@pytest.mark.parametrize(
    ("name", "keywords", "message"),
    [
        ("pqn", {"exploraton": 1}, "did you mean 'exploration'"),
        ("pqn", {"n_steps": 0}, "n_steps must be"),
        ("batch-ppo", {"gae_lambda": 2}, "gae_lambda must be"),
        ("batch-ppo", {"remedies": ["replai"]}, "did you mean 'replay'"),
        ("batch-ppo", {"remedies": [{"name": "ewc", "strenght": 1}]}, "did you mean 'strength'"),
        ("batch-ppo", {"remedies": [{"strength": 1}]}, "needs the key 'name'"),
        ("batch-ppo", {"remedies": "redo,replai"}, "unknown remedy 'replai'"),
        ("batch-ppo", {"remedies": ["{name=ewc"]}, "as quoted JSON"),
        ("batch-ppo", {"remedies": [dict]}, "is not a remedy's name"),
        ("batch-ppo", {"remedies": "redo", "hidden": []}, "needs a hidden layer"),
    ],
)
def test_a_bad_argument_gets_one_line(name, keywords, message):
    with pytest.raises(clenvs.ConfigError, match=message):
        clenvs.make_agent(name, gym.make(DOORS), **keywords)


def test_spaces_that_dont_suit_are_refused():
    with pytest.raises(IncompatibleError, match="pqn needs Discrete actions, not Box"):
        clenvs.make_agent("pqn", gym.make(CUES, actions="box"))
    with pytest.raises(IncompatibleError, match="needs numeric"):
        clenvs.make_agent("batch-ppo", gym.make("CL/SalesText-v0"))


@pytest.mark.cuda
@pytest.mark.parametrize("name", LEARNERS)
@pytest.mark.parametrize("pixels", [False, True])
def test_it_learns_on_cuda(name, pixels):
    terms = {"schedule": phases(120), "pixels": pixels}
    rewards = arm(CORRIDOR, name, range(3), terms, device="cuda", remedies=["replay"]).rewards
    assert rewards[:, -10:].mean() > rewards[:, :3].mean() + 0.2
