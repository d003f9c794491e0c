"""``SB3Agent``: a user's own model, frozen or learning."""

import subprocess
import sys
from copy import deepcopy

import gymnasium as gym
import numpy as np
import pytest
import torch
from sb3_contrib import QRDQN, MaskablePPO, RecurrentPPO
from stable_baselines3 import A2C, DQN, PPO, SAC, TD3, HerReplayBuffer
from stable_baselines3.common.noise import OrnsteinUhlenbeckActionNoise
from stable_baselines3.common.vec_env import VecNormalize

import clenvs
from clenvs.agents import SB3Agent
from clenvs.agents.rl.sb3 import experience
from clenvs.wrappers import LifetimeEpisode
from clenvs.wrappers.sb3 import make_vec_env
from tests.toys import DOORS, own_loop

PENDULUM = {"env": "Pendulum-v1", "concepts": [{}], "max_steps": 3, "schedule": "short"}
SMALL = {"seed": 0, "device": "cpu", "policy_kwargs": {"net_arch": [8]}}
ON = {"n_steps": 8, "batch_size": 8, "n_epochs": 1, **SMALL}
OFF = {"learning_starts": 8, "batch_size": 8, "train_freq": 8, **SMALL}
LSTM = {**ON, "policy_kwargs": {"net_arch": [8], "lstm_hidden_size": 4}}
NOISE = OrnsteinUhlenbeckActionNoise(np.zeros(1), np.ones(1))


def weights(model):
    return torch.cat([weight.detach().flatten() for weight in model.policy.parameters()])


@pytest.mark.parametrize(
    ("algorithm", "keywords"),
    [
        (PPO, ON),
        (MaskablePPO, ON),
        (RecurrentPPO, LSTM),
        (A2C, SMALL),
        (DQN, OFF),
        (QRDQN, OFF),
        (SAC, {**OFF, "use_sde": True}),
        (TD3, {**OFF, "action_noise": NOISE}),
    ],
)
def test_any_model_plays_frozen_or_learns_and_is_never_changed(algorithm, keywords):
    id, env_kwargs = ("CL/Drift-v0", PENDULUM) if algorithm in (SAC, TD3) else (DOORS, {})
    policy = "MlpLstmPolicy" if algorithm is RecurrentPPO else "MlpPolicy"
    model = algorithm(policy, make_vec_env(id, 1, **env_kwargs), **deepcopy(keywords))
    model.learn(16)
    before = weights(model)

    frozen = clenvs.evaluate(id, SB3Agent(model), 2, env_kwargs=env_kwargs)
    if algorithm is not RecurrentPPO:
        assert frozen.gain == (0, 0, 0)
    learner = SB3Agent(model, learn=True)
    clenvs.check_agent(id, learner, seeds=2, instances=16, env_kwargs=env_kwargs)
    own_loop(gym.make(id, **env_kwargs), learner, 0)
    assert not torch.equal(weights(learner.model), before)
    assert torch.equal(weights(model), before)


@pytest.mark.parametrize(
    ("id", "env_kwargs"), [(DOORS, {}), ("CL/Drift-v0", PENDULUM)], ids=["terminated", "truncated"]
)
def test_the_rollout_is_the_one_that_the_model_would_have_collected(id, env_kwargs):
    model = PPO("MlpPolicy", make_vec_env(id, 1, **env_kwargs), **ON)
    _, callback = model._setup_learn(8)
    model.collect_rollouts(model.env, callback, model.rollout_buffer, 8)
    theirs, env, steps = model.rollout_buffer, gym.make(id, **env_kwargs), []
    observation = env.reset(seed=0)[0]
    for action in theirs.actions[:, 0]:
        action = action.item() if id == DOORS else action
        after, reward, terminated, truncated, _ = env.step(action)
        ends = terminated, terminated or truncated
        steps.append(
            experience.Transition(observation, None, action, None, reward, after, None, *ends)
        )
        observation = env.reset()[0] if ends[1] else after
    agent = SB3Agent(model, learn=True)
    experience.fill_rollout(agent.model, steps, agent.rewards(steps), continuing=False)
    for name in ("observations", "log_probs", "advantages", "returns"):
        ours = getattr(agent.model.rollout_buffer, name)
        assert ours == pytest.approx(getattr(theirs, name), abs=1e-4)


def test_a_recurrent_model_sees_what_lifetime_episode_showed_it_across_instances(tmp_path):
    env = LifetimeEpisode(gym.make(DOORS))
    RecurrentPPO("MlpLstmPolicy", env, **LSTM).save(tmp_path / "model")
    model = RecurrentPPO.load(tmp_path / "model", device="cpu")
    with torch.no_grad():
        model.policy.action_net.weight *= 1000  # so that its choices turn on its state
    observation, state, actions, over = env.reset(seed=5)[0], None, [], False
    while not over:
        action, state = model.predict(observation, state, deterministic=True)
        observation, reward, over, _, _ = env.step(action)
        actions.append((int(action), reward))
    agent = SB3Agent(model, deterministic=True)
    result = clenvs.evaluate(DOORS, agent, [5])
    assert result.stateful.sum() == pytest.approx(sum(reward for _, reward in actions))
    assert not np.array_equal(result.stateful, result.stateless)
    own_loop(gym.make(DOORS), agent, 5)
    assert agent._state.pi[0].numpy() == pytest.approx(state[0], abs=1e-5)
    inside = SB3Agent(model, deterministic=True)
    assert inside.act(*env.reset(seed=5)) == actions[0][0], "under the wrapper, too"


def test_observations_are_normalized_as_in_training():
    envs = VecNormalize(make_vec_env("CL/Drift-v0", 2, **PENDULUM))
    model = PPO("MlpPolicy", envs, **ON).learn(16)
    observation = gym.make("CL/Drift-v0", **PENDULUM).reset(seed=0)[0]
    action = SB3Agent(model, deterministic=True).act(observation, {})
    assert action == model.predict(envs.normalize_obs(observation), deterministic=True)[0]
    assert action != model.predict(observation, deterministic=True)[0]


def test_it_warns_when_a_lifetime_is_too_short():
    model = PPO("MlpPolicy", make_vec_env(DOORS, 2), **SMALL)
    with pytest.warns(UserWarning, match="it needs 4,096 or more"):
        assert clenvs.evaluate(DOORS, SB3Agent(model, learn=True), 2).gain == (0, 0, 0)


def test_mistakes_get_one_line():
    with pytest.raises(clenvs.ConfigError, match="takes a model"):
        SB3Agent("model.zip")
    spent = PPO("MlpPolicy", make_vec_env(DOORS), learning_rate=lambda left: left, **ON).learn(8)
    with pytest.raises(clenvs.ConfigError, match="run down to 0: give a horizon"):
        SB3Agent(spent, learn=True)
    assert SB3Agent(spent, learn=True, horizon=100).horizon == 100
    with pytest.raises(clenvs.ConfigError, match="don't fit the model"):
        clenvs.evaluate("CL/Drift-v0", SB3Agent(spent), 1)
    goals = DQN("MlpPolicy", make_vec_env(DOORS), **OFF)
    goals.replay_buffer_class = HerReplayBuffer
    with pytest.raises(clenvs.ConfigError, match="plain replay buffer"):
        SB3Agent(goals, learn=True)


def test_importing_the_agents_and_wrappers_needs_no_torch():
    code = "import sys, clenvs.agents, clenvs.wrappers.vector; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
