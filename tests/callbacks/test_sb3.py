import gymnasium as gym
import numpy as np
import pytest

import clenvs
from clenvs.wrappers import History, vector
from tests.toys import DOORS

pytest.importorskip("stable_baselines3")

from sb3_contrib import RecurrentPPO
from stable_baselines3 import PPO
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.logger import configure

from clenvs.callbacks.sb3 import GainCallback
from clenvs.wrappers.sb3 import make_vec_env

ON = {
    "learning_rate": 0.02,
    "n_steps": 8,
    "batch_size": 128,
    "n_epochs": 4,
    "seed": 1,
    "device": "cpu",
}
TWO = [{"concept": 0, "instances": 500}, {"concept": 2, "instances": 500}]


def test_it_logs_gain_and_probes_and_leaves_training_as_it_was(tmp_path):
    watched, alone = (
        PPO("MlpPolicy", make_vec_env(DOORS, 16, world=3, schedule=TWO), **ON) for _ in "12"
    )
    watched.set_logger(configure(str(tmp_path), ["csv"]))
    callback = GainCallback(every=100, probes=12, lanes=2)
    for model, own in ((watched, callback), (alone, None)):
        model.set_random_seed(1)
        model.learn(768, own)
    assert np.array_equal(
        watched.policy.parameters_to_vector(), alone.policy.parameters_to_vector()
    )
    clocks = [model.get_env().get_attr("clock")[0] for model in (watched, alone)]
    assert np.array_equal(clocks[0].cursors, clocks[1].cursors)

    first, last = callback.reports[0], callback.reports[-1]
    assert first["gain"] == 0, "before the first update, the model is the stateless arm"
    assert last["gain"] > 0.4
    assert last["reward"] == last["probe_0"] > last["probe_2"] + 0.5
    assert last["reward"] == pytest.approx(evaluate_policy(alone, alone.get_env(), 64)[0], abs=0.15)
    assert {"clenvs/gain", "clenvs/probe_2"} <= set(
        (tmp_path / "progress.csv").read_text().split()[0].split(",")
    )


@pytest.mark.filterwarnings("ignore:You have specified a mini-batch")
def test_it_follows_single_environments_wrappers_and_recurrent_models():
    model = PPO("MlpPolicy", History(gym.make(DOORS)), **ON)
    model.learn(8, callback := GainCallback(probes=1, wrappers=[History]))
    assert callback.reports[0].keys() >= {"gain", "probe_0", "probe_1", "probe_2"}

    envs = make_vec_env(
        DOORS, 2, split="train", schedule="short", wrappers=[vector.LifetimeEpisode]
    )
    model = RecurrentPPO("MlpLstmPolicy", envs, policy_kwargs={"lstm_hidden_size": 4}, **ON)
    model.learn(8, callback := GainCallback(probes=1, lifetimes=2))
    agent = clenvs.agents.SB3Agent(model)
    expected = clenvs.evaluate(DOORS, agent, 2, env_kwargs={"schedule": "short"}).gain.mean
    assert callback.reports[0]["lifetime_gain"] == expected


def test_another_environment_gets_one_line():
    with pytest.raises(clenvs.ConfigError, match="an environment of clenvs"):
        PPO("MlpPolicy", "CartPole-v1", device="cpu").learn(1, GainCallback())
