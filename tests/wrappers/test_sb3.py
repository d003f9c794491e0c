"""The native ``VecEnv``, resuming, and the ways in which stable-baselines3 resets."""

import copy

import gymnasium as gym
import numpy as np
import pytest

import clenvs
from clenvs.wrappers import vector
from tests.contract import same
from tests.toys import ARMS, DOORS

pytest.importorskip("stable_baselines3")

from sb3_contrib import MaskablePPO
from stable_baselines3 import DQN, PPO
from stable_baselines3.common import env_util
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

from clenvs.wrappers.sb3 import load_run, make_vec_env, save_run

ON = {"n_steps": 8, "batch_size": 8, "n_epochs": 1, "seed": 5, "device": "cpu"}
OFF = {"learning_starts": 4, "batch_size": 4, "seed": 5, "exploration_initial_eps": 0.0}


def cursors(model, field):
    return model.get_env().get_attr("clock")[0].cursors[field].tolist()


@pytest.mark.parametrize(("id", "keywords"), [(DOORS, {}), ("CL/Drift-v0", {"max_steps": 5})])
def test_it_equals_dummy_vec_env_and_hands_out_fresh_arrays(id, keywords):
    ours, theirs = (
        make_vec_env(id, 3, **keywords),
        DummyVecEnv([lambda: gym.make(id, **keywords)] * 3),
    )
    for envs in (ours, theirs):
        envs.seed(7)
        envs.set_options({"instance": 2})
    assert same(ours.reset(), theirs.reset())
    given, totals = [], np.zeros(3)
    for actions in np.random.default_rng(0).integers(2, size=(12, 3)):
        found = ours.step(actions)
        totals += found[1]
        for lane in np.flatnonzero(found[2]):
            assert found[3][lane].pop("episode")["r"] == pytest.approx(totals[lane], abs=1e-6)
            totals[lane] = 0
        assert same(found, theirs.step(actions))
        assert same(ours.reset_infos, theirs.reset_infos)
        assert same(ours.env_method("action_masks"), theirs.env_method("action_masks"))
        given.append((found, copy.deepcopy(found)))
    assert all(same(*pair) for pair in given)
    assert same(ours.reset(), theirs.reset()), "the seeds and options were used up"


def test_attributes_methods_and_pictures():
    envs = make_vec_env("poker", 2, seed=0, render_mode="rgb_array")
    envs.reset()
    with pytest.raises(AttributeError):
        envs.get_attr("unheard_of")
    assert envs.has_attr("action_masks")
    envs.set_attr("note", 3)
    assert envs.get_attr("note", 1) == [3]
    assert len({truth["world"] for truth in envs.env_method("truth")}) == 2
    assert envs.render().ndim == 3


def test_maskable_ppo_learns_through_it():
    envs = make_vec_env(DOORS, 16, world=3, schedule="stationary")
    model = MaskablePPO("MlpPolicy", envs, 0.02, **{**ON, "batch_size": 128, "n_epochs": 4}).learn(
        900
    )
    assert evaluate_policy(model, envs, 32)[0] > 0.9


def test_the_models_seed_picks_the_worlds_unless_world_pins_them():
    free, pinned = (
        PPO("MlpPolicy", make_vec_env(DOORS, 2, seed=0, **more), **ON).learn(1)
        for more in ({}, {"world": 1})
    )
    assert cursors(free, "seed") == [5, 6]
    assert len(set(cursors(free, "world"))) == 2
    assert len(set(cursors(pinned, "world"))) == 1
    assert free.num_timesteps == 16, "learn(1) plays a whole rollout"


def test_further_resets_keep_the_world_and_skip_no_unplayed_instance():
    model = PPO("MlpPolicy", make_vec_env("spectrum", 1), **ON).learn(8)
    world = cursors(model, "world")
    model.learn(8)
    assert cursors(model, "instance") == [16]
    evaluate_policy(model, model.get_env(), 3)
    assert (cursors(model, "instance"), cursors(model, "world")) == ([19], world)


def test_their_own_make_vec_env_works_too():
    model = PPO("MlpPolicy", env_util.make_vec_env(DOORS, 2), **ON).learn(1)
    assert model.get_env().render_mode == "rgb_array"


def test_vector_wrappers_fit_inside():
    envs = make_vec_env(
        DOORS, 2, schedule="short", wrappers=[vector.History, vector.LifetimeEpisode]
    )
    assert envs.env_is_wrapped(vector.History) == [True, True]
    model = PPO("MlpPolicy", envs, **ON).learn(80)
    assert min(episode["l"] for episode in model.ep_info_buffer) >= 10
    assert model.observation_space.shape[0] > 10 * ARMS


@pytest.mark.parametrize(
    "make",
    [
        lambda: PPO("MlpPolicy", make_vec_env(DOORS, 2), **ON),
        lambda: PPO("MlpPolicy", VecNormalize(make_vec_env(DOORS, 2)), **ON),
        lambda: PPO("MlpPolicy", gym.make("CL/Drift-v0"), **ON),
        lambda: DQN(
            "MlpPolicy", make_vec_env(DOORS), buffer_size=99, exploration_final_eps=0, **OFF
        ),
    ],
)
def test_a_resumed_run_equals_one_that_never_stopped(make, tmp_path):
    whole = make().learn(32)
    save_run(whole, tmp_path / "run")
    whole.learn(32, reset_num_timesteps=False)
    resumed = load_run(tmp_path / "run").learn(32, reset_num_timesteps=False)
    assert cursors(resumed, "instance") == cursors(whole, "instance")
    assert same(resumed.policy.parameters_to_vector(), whole.policy.parameters_to_vector())
    assert [path.name for path in tmp_path.iterdir()] == ["run.zip"]


def test_a_plain_load_restarts_the_lifetime_and_load_run_does_not(tmp_path):
    model = PPO("MlpPolicy", make_vec_env("spectrum", 1), **ON)
    model.learn(99, callback=lambda *_: model.num_timesteps < 13)
    save_run(model, tmp_path / "run.zip")
    resumed = load_run(tmp_path / "run.zip")
    assert same(resumed._last_obs, model.get_env().reset())
    assert cursors(resumed.learn(8), "instance") == [21]
    assert cursors(PPO.load(tmp_path / "run.zip", model.get_env()).learn(8), "instance") == [8]


def test_mistakes_get_one_line(tmp_path):
    with pytest.raises(clenvs.ConfigError, match="which is in text"):
        make_vec_env("CL/PokerText-v0")
    with pytest.raises(clenvs.ConfigError, match="n_envs must be"):
        make_vec_env(DOORS, 0)
    with pytest.raises(clenvs.ConfigError, match="can't read"):
        load_run(tmp_path / "absent")
    PPO("MlpPolicy", make_vec_env(DOORS), **ON).save(tmp_path / "plain")
    with pytest.raises(clenvs.ConfigError, match="not written by save_run"):
        load_run(tmp_path / "plain")
