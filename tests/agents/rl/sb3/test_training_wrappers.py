"""A model is measured on what it saw in training. Each number is held to a loop written by hand."""

import copy
import pickle
import random
import threading
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from gymnasium import wrappers as stock
from sb3_contrib import MaskablePPO
from sb3_contrib.common.wrappers import ActionMasker
from stable_baselines3 import PPO
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import (
    DummyVecEnv,
    SubprocVecEnv,
    VecEnvWrapper,
    VecFrameStack,
    VecMonitor,
    VecNormalize,
    VecTransposeImage,
)

import clenvs
from clenvs.agents import SB3Agent
from clenvs.callbacks.sb3 import GainCallback
from clenvs.core.agent.factory import AgentFactory
from clenvs.suite.identity import of_agent
from clenvs.wrappers import History, LifetimeEpisode, RecordLifetime, vector
from clenvs.wrappers.sb3 import make_vec_env
from tests.toys import DOORS, own_loop

pytestmark = pytest.mark.filterwarnings("error:the model")

#: Its actions are continuous, so any change in what the model sees moves the reward.
ID, INSTANCES = "CL/Drift-v0", 3
PENDULUM = {"env": "Pendulum-v1", "concepts": [{}], "max_steps": 4}
PENDULUM["schedule"] = [{"concept": 0, "instances": INSTANCES}]
ON = {"n_steps": 6, "batch_size": 6, "n_epochs": 1, "seed": 0, "device": "cpu"}


class Doubled(gym.ObservationWrapper):
    def observation(self, observation):
        return 2 * observation


class Tired(gym.Wrapper):
    """Shows the steps of the lifetime so far. It takes no options, and scales rewards."""

    def reset(self, seed=None):
        self.steps = self.steps if seed is None else 0
        observation, info = self.env.reset(seed=seed)
        return observation + np.float32(self.steps / 8), info

    def step(self, action):
        observation, reward, *rest = self.env.step(-action)
        self.steps += 1
        return observation + np.float32(self.steps / 8), 100 * reward, *rest


class Locked(Doubled):
    def __init__(self, env):
        super().__init__(env)
        self.lock = threading.Lock()


class VecTrace(VecEnvWrapper):
    """Adds a trace of each lane's past rewards, and halves actions."""

    def __init__(self, venv):
        super().__init__(venv)
        self.trace = np.zeros((self.num_envs, 1), np.float32)

    def reset(self):
        self.trace[:] = 0
        return self.venv.reset()

    def step_async(self, actions):
        self.venv.step_async(actions / 2)

    def step_wait(self):
        observations, rewards, dones, infos = self.venv.step_wait()
        self.trace += rewards[:, None] / 20
        return observations + self.trace, rewards, dones, infos


class LanesShifted(gym.vector.VectorObservationWrapper):
    def __init__(self, env):
        super().__init__(env)
        self.shifts = np.ones((env.num_envs, 3), np.float32)

    def observations(self, observations):
        return observations + self.shifts


def pictured(env):
    space = spaces.Box(0, 255, (6, 6, 1), np.uint8)
    return stock.TransformObservation(
        env, lambda seen: np.resize(15 * seen + 128, space.shape).astype(np.uint8), space
    )


def dated(env):
    """Its lambda reads the environment that it wraps."""
    clock = env.unwrapped.clock
    shown = lambda seen: seen + np.float32(clock.cursors["key"][0] % 5)  # noqa: E731
    return stock.TransformObservation(env, shown, env.observation_space)


def single(wrappers):
    env = RecordLifetime(gym.make(ID, **PENDULUM))
    for wrap in wrappers:
        env = wrap(env)
    return env


def stack_of(kind, wrappers, outer, lanes=2):
    if kind == "native":
        venv = make_vec_env(ID, lanes, wrappers=[vector.RecordLifetime, *wrappers], **PENDULUM)
    else:
        venv = kind([partial(single, wrappers)] * lanes)
    for wrap in outer:
        venv = wrap(venv)
    return venv


def trained(venv, callback=None):
    model = PPO("MlpPolicy", venv, policy_kwargs={"net_arch": [8], "log_std_init": -20}, **ON)
    with torch.no_grad():
        model.policy.action_net.weight *= 100
    model.learning_rate = 0.0
    model._setup_lr_schedule()
    return model.learn(12, callback)


def by_hand(model, options=None, instances=INSTANCES, seed=5):
    """The domain's rewards in the first lane of the training's own environment."""
    venv = model.get_env()
    if normalizer := model.get_vec_normalize_env():
        normalizer.training = False
    if venv.has_attr("update_running_mean"):
        venv.env_method("set_wrapper_attr", "update_running_mean", False)
    venv.seed(seed)
    venv.set_options(options)
    observations = venv.reset()
    for _ in range(instances * PENDULUM["max_steps"]):
        observations = venv.step(model.predict(observations, deterministic=True)[0])[0]
    seeds, rewards = (venv.unwrapped.get_attr(name, 0)[0] for name in ("seeds", "rewards"))
    return rewards[np.equal(seeds, seed)][-1]


def evaluated(agent, **keywords):
    return clenvs.evaluate(ID, agent, [5], env_kwargs=PENDULUM, **keywords)


STACKED, FORKED = partial(VecFrameStack, n_stack=3), partial(SubprocVecEnv, start_method="fork")
FRAMES = partial(stock.FrameStackObservation, stack_size=2)
#: The kind of ``VecEnv``, the wrappers inside and outside it, and whether any has a memory.
STACKS = {
    "a user's": (DummyVecEnv, [Doubled], [VecMonitor], False),
    "Gymnasium's": (DummyVecEnv, [stock.NormalizeObservation, FRAMES, dated], [], False),
    "frames over statistics": (DummyVecEnv, [], [VecNormalize, STACKED], False),
    "statistics over frames": ("native", [], [STACKED, VecNormalize], False),
    "pictures": (DummyVecEnv, [pictured], [STACKED], False),
    "pictures turned first": (DummyVecEnv, [pictured], [VecTransposeImage, STACKED], False),
    "a user's vector wrapper": ("native", [LanesShifted], [], False),
    "a user's memory": (DummyVecEnv, [Tired], [VecNormalize], True),
    "a user's VecEnv wrapper": (DummyVecEnv, [], [VecNormalize, VecTrace, STACKED], True),
    "workers": (FORKED, [dated, History, Tired], [VecNormalize], True),
    "history": ("native", [LanesShifted, partial(vector.History, spans=2)], [STACKED], True),
    "lifetimes": (DummyVecEnv, [Doubled, LifetimeEpisode, stock.NormalizeObservation], [], True),
    "native lifetimes": ("native", [vector.LifetimeEpisode], [VecNormalize, STACKED], True),
}


@pytest.mark.parametrize("name", STACKS)
def test_evaluate_earns_what_a_loop_in_the_trainings_environment_does(name):
    *stack, remembers = STACKS[name]
    model = trained(stack_of(*stack))
    agent = SB3Agent(model, deterministic=True)
    result = evaluated(agent, probes=1)
    assert result.stateful[0] == pytest.approx(by_hand(model), rel=1e-4)
    assert np.array_equal(result.stateful, result.stateless) != remembers
    if remembers and "Tired" not in repr(stack):
        alone = by_hand(model, {"instance": 2}, 1)[2]
        assert result.stateless[0, 2] == pytest.approx(alone, rel=1e-4)
    model.get_env().close()


def test_the_stateless_arm_starts_each_instance_with_the_wrappers_memory_blank():
    model = trained(stack_of(DummyVecEnv, [Tired], []))
    stateless = evaluated(SB3Agent(model, deterministic=True)).stateless[0]
    env = Tired(gym.make(ID, **PENDULUM))
    for instance in range(INSTANCES):
        env.steps, total = 0, 0.0
        observation, _ = env.env.reset(seed=5, options={"instance": instance})
        for _ in range(4):
            observation, reward, *_ = env.step(model.predict(observation, deterministic=True)[0])
            total += reward / 100
        assert stateless[instance] == pytest.approx(total, rel=1e-4)


class Noisy(gym.ObservationWrapper):
    def observation(self, observation):
        return observation + np.float32(np.random.random() < 2)  # noqa: NPY002


def test_the_callback_logs_a_loops_number_and_leaves_training_alone(tmp_path):
    def watched(callback):
        logged = partial(Monitor, filename=str(tmp_path / str(bool(callback))))
        stack = [Noisy, dated, stock.NormalizeObservation, logged], [VecNormalize, STACKED]
        model = trained(stack_of(DummyVecEnv, *stack, lanes=1), callback)
        return model, np.random.random()  # noqa: NPY002

    callback = GainCallback(every=5, probes=1, lifetimes=1)
    (alone, drawn), (model, draws) = watched(None), watched(callback)
    assert (draws, model._last_obs.tolist()) == (drawn, alone._last_obs.tolist())
    assert len({len(file.read_text().splitlines()) for file in tmp_path.iterdir()}) == 1

    venv, total = model.get_env(), 0.0
    model.get_vec_normalize_env().training = model.get_vec_normalize_env().norm_reward = False
    venv.env_method("set_wrapper_attr", "update_running_mean", False)
    venv.set_options({"clenvs.probe": (0, 0)})
    observations = venv.reset()
    for _ in range(4):
        observations, rewards, *_ = venv.step(model.predict(observations, deterministic=True)[0])
        total += rewards[0]
    assert callback.reports[-1]["reward"] == pytest.approx(total, rel=1e-4)
    assert callback.reports[-1]["lifetime_gain"] == 0


def test_a_stateless_model_that_was_loaded_plays_in_the_trainings_wrappers(tmp_path):
    model = trained(stack_of(DummyVecEnv, [Doubled], [STACKED]))
    model.save(tmp_path / "first")
    callback = GainCallback(probes=1, stateless=PPO.load(tmp_path / "first", device="cpu"))
    model.learn(1, callback)
    assert callback.reports[0]["gain"] == pytest.approx(0, abs=1e-5)


def test_wrappers_that_are_given_take_the_place_of_the_trainings_and_none_acts_twice():
    model = trained(stack_of(DummyVecEnv, [Doubled, History], [VecNormalize]))
    agent, true = SB3Agent(model, deterministic=True), pytest.approx(by_hand(model), rel=1e-4)
    for given in ([Doubled, History], [*agent.wrappers, gym.Wrapper]):
        assert evaluated(agent, wrappers=given).stateful[0] == true
    with pytest.warns(UserWarning, match="trained under Doubled, and the wrappers that you gave"):
        assert evaluated(agent, wrappers=[History]).stateful[0] != true
    assert evaluated(SB3Agent(model, carry=False), wrappers=[History]).stateful[0] != true

    model = trained(stack_of(DummyVecEnv, [], [partial(VecFrameStack, n_stack=2)]))
    flat = [partial(FRAMES, padding_type="zero"), stock.FlattenObservation]
    result = evaluated(SB3Agent(model, deterministic=True), wrappers=flat)
    assert result.stateful[0] == pytest.approx(by_hand(model), rel=1e-4)


@pytest.mark.parametrize("kind", [DummyVecEnv, FORKED])
def test_a_wrapper_that_cannot_be_copied_is_named(kind):
    model = trained(stack_of(kind, [Locked], []))
    agent = SB3Agent(model, deterministic=True)
    with pytest.warns(UserWarning, match="without Locked, which can't be copied.*wrappers="):
        evaluated(agent)
    assert evaluated(agent, wrappers=[Locked]).stateful[0] == pytest.approx(
        by_hand(model), rel=1e-4
    )
    model.get_env().close()
    if kind is FORKED:
        with pytest.warns(UserWarning, match="SubprocVecEnv.*closed"):
            evaluated(SB3Agent(model))


def test_in_a_loop_of_ones_own_the_agent_names_or_gives_the_wrappers():
    model = trained(stack_of(DummyVecEnv, [Doubled], [VecNormalize, STACKED]))
    agent = SB3Agent(model, deterministic=True)
    with pytest.warns(UserWarning, match="trained under Doubled: if this environment lacks"):
        own_loop(single([]), copy.deepcopy(agent), 5)
    own_loop(env := single(agent.wrappers), agent, 5)
    assert env.get_wrapper_attr("rewards")[0] == pytest.approx(by_hand(model), rel=1e-4)
    with pytest.warns(UserWarning, match="applies VecTrace itself: .* carry=False"):
        own_loop(single([]), SB3Agent(trained(stack_of(DummyVecEnv, [], [VecTrace]))), 5)


def test_a_model_goes_on_learning_from_what_its_wrappers_make_of_a_step():
    model = trained(stack_of(DummyVecEnv, [], [VecNormalize, STACKED], lanes=1))
    model.n_steps, model.lr_schedule = 99, lambda _: 0.1
    agent, venv = SB3Agent(model, learn=True), model.get_env()
    own_loop(single([]), agent, 5)
    model.get_vec_normalize_env().training = False
    venv.seed(5)
    seen = venv.reset().copy()
    for step in agent.steps:
        assert step.observation == pytest.approx(seen[0])
        seen, rewards, _, (info,) = venv.step(step.action[None].clip(-2, 2))
        assert step.reward == pytest.approx(rewards[0])
        assert step.next_observation == pytest.approx(info.get("terminal_observation", seen[0]))
    assert len(agent.steps) == 12


def test_a_mask_that_a_wrapper_gave_holds():
    env = ActionMasker(gym.make(DOORS), lambda env: np.arange(4) == 2)
    model = MaskablePPO("MlpPolicy", env, **ON)

    class Third(clenvs.Agent):
        def act(self, observation, info):
            return 2

    ours, third = (clenvs.evaluate(DOORS, agent, 2).stateful for agent in (SB3Agent(model), Third))
    assert np.array_equal(ours, third)


def test_a_pickle_of_the_release_keeps_its_statistics():
    model = trained(stack_of(DummyVecEnv, [], [VecNormalize]))
    agent = SB3Agent(model, deterministic=True)
    del agent._training
    agent._normalizer = model.get_vec_normalize_env()
    result = evaluated(pickle.loads(pickle.dumps(agent)))
    assert result.stateful[0] == pytest.approx(by_hand(model), rel=1e-4)


def test_a_class_that_builds_its_model_brings_its_wrappers_too():
    model = trained(stack_of(DummyVecEnv, [Doubled], []))

    class Mine(SB3Agent):
        def __init__(self, observation_space, action_space, seed):
            super().__init__(model, deterministic=True, seed=seed)

    assert evaluated(Mine).stateful[0] == pytest.approx(by_hand(model), rel=1e-4)


def test_a_subclass_that_does_its_wrappers_work_does_not_get_it_twice():
    model = trained(stack_of(DummyVecEnv, [Doubled], []))

    class Doubling(SB3Agent):
        def act(self, observation, info):
            self.wrappers = 2  # a name that the release left free
            return super().act(self.wrappers * observation, info)

    true = pytest.approx(by_hand(model), rel=1e-4)
    with pytest.warns(UserWarning, match="under Doubled, whose work Doubling.act may do"):
        assert evaluated(Doubling(model, deterministic=True)).stateful[0] == true
    assert evaluated(Doubling(model, deterministic=True, carry=False)).stateful[0] == true
    assert evaluated(Doubling(model, deterministic=True, carry=True)).stateful[0] != true


def test_a_wrapper_outside_lifetime_episode_is_kept_or_replaced_like_any_other():
    model = trained(stack_of(DummyVecEnv, [LifetimeEpisode, Doubled], []))
    agent, true = SB3Agent(model, deterministic=True), pytest.approx(by_hand(model), rel=1e-4)
    assert evaluated(agent, wrappers=[*agent.wrappers, gym.Wrapper]).stateful[0] == true
    without = SB3Agent(model, deterministic=True, carry=False)
    assert evaluated(without).stateful[0] != true
    with pytest.warns(UserWarning, match="trained under Doubled"):
        given = evaluated(agent, wrappers=[Doubled])
    assert np.array_equal(given.stateful, evaluated(without, wrappers=[Doubled]).stateful)


def test_a_limit_of_the_training_does_not_cut_the_score_in_silence():
    class Cut(stock.TimeLimit):
        pass

    limited, cut = (
        trained(stack_of(DummyVecEnv, [partial(cls, max_episode_steps=2)], []))
        for cls in (stock.TimeLimit, Cut)
    )
    whole = evaluated(SB3Agent(limited, carry=False)).stateful
    assert np.array_equal(evaluated(SB3Agent(limited)).stateful, whole)
    with pytest.warns(UserWarning, match="ends instances early"):
        assert (evaluated(SB3Agent(cut)).stateful > whole).all()


DRAWS = []


def drew(rng, value):
    DRAWS.append(rng.random())
    return value


def lucky(env, make=np.random.default_rng):
    rng = make(0)
    return stock.TransformAction(env, lambda action: drew(rng, action), env.action_space)


class VecLucky(VecTrace):
    def __init__(self, venv):
        super().__init__(venv)
        self.rng = np.random.RandomState(0)

    def step_async(self, actions):
        self.venv.step_async(drew(self.rng, actions))


@pytest.mark.parametrize(
    ("inside", "outside", "given"),
    [
        ([partial(lucky, make=random.Random)], [], None),
        ([], [VecLucky], None),
        ([lucky], [], lucky),
    ],
)
def test_the_stateless_arm_does_not_give_every_instance_the_same_noise(inside, outside, given):
    agent = SB3Agent(trained(stack_of(DummyVecEnv, inside, outside)))
    DRAWS.clear()
    clenvs.evaluate(ID, agent, 2, env_kwargs=PENDULUM, wrappers=given)
    stateful, stateless = np.split(np.array(DRAWS), 2)
    assert len(set(stateless)) == len(stateless) == 2 * INSTANCES * PENDULUM["max_steps"]
    assert given or np.array_equal(stateful, stateless)


def test_rows_of_the_release_are_told_apart_but_for_the_named_learners():
    class Mine(SB3Agent):
        def __init__(self, observation_space, action_space, seed):
            raise NotImplementedError

    def revisions(agent):
        identity = of_agent(AgentFactory(agent, ID), "label", 0)
        return [value for key, value in identity.items() if key.endswith("revision")]

    assert (revisions(Mine), revisions("ppo"), revisions("dqn-ewc")) == ([2], [1], [1])
