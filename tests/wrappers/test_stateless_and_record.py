import gymnasium as gym
import numpy as np
import pytest

import clenvs
from clenvs import ConfigError, Step
from clenvs.core.batches import take
from clenvs.wrappers import RecordLifetime, StatelessReset, vector
from tests.toys import DOORS, BatchLatest, Latest, own_loop


def test_every_reset_restores_the_agent_as_it_was_when_wrapped():
    env = gym.make(DOORS)
    agent = clenvs.make_agent(Latest, env)
    agent.door = 2
    wrapped = StatelessReset(env, agent)
    for each in (wrapped, gym.make(wrapped.spec)):
        agent.door = 3
        each.reset()
        assert agent.door == 2


def test_without_an_agent_every_instance_is_from_a_fresh_world():
    wrapped, fresh = StatelessReset(gym.make(DOORS)), gym.make(DOORS, world="fresh")
    rewards = [
        own_loop(env, clenvs.make_agent(Latest, env), 1)
        for env in (wrapped, fresh, gym.make(DOORS))
    ]
    assert rewards[0] == rewards[1] != rewards[2]


@pytest.mark.parametrize(
    ("wrap", "message"),
    [
        (lambda: StatelessReset(gym.make(DOORS), object()), "needs the methods"),
        (lambda: StatelessReset(gym.make(DOORS), Latest), "not the class"),
        (lambda: StatelessReset(gym.make("CartPole-v1")), "has no world"),
        (lambda: StatelessReset(gym.make_vec(DOORS, 2)), "clenvs.wrappers.vector"),
        (lambda: vector.StatelessReset(gym.make_vec(DOORS, 2), object()), "BatchAgent of 2"),
    ],
)
def test_what_cannot_be_wiped_is_refused(wrap, message):
    with pytest.raises(ConfigError, match=message):
        wrap()


def test_same_step_autoreset_is_refused():
    envs = gym.make_vec(DOORS, 2, autoreset_mode="same_step")
    with pytest.raises(ConfigError, match="same-step"):
        vector.StatelessReset(envs, clenvs.make_agent(BatchLatest, envs))


def vector_loop(envs, agent, seed):
    observations, info = envs.reset(seed=seed)
    everyone, playing = np.arange(envs.num_envs), np.ones(envs.num_envs, bool)
    while not envs.finished:
        actions = np.asarray(agent.act(observations, info, everyone))
        after, rewards, terminated, truncated, info = envs.step(actions)
        step = Step(observations, actions, rewards, after, terminated, truncated, info)
        agent.learn(Step(*(take(field, playing) for field in step)), everyone[playing])
        observations, playing = after, ~step.done
    return envs


@pytest.mark.parametrize("mode", ["vector_entry_point", "sync"])
def test_a_vector_loop_scores_as_evaluate_does(mode):
    arms = []
    for stateless in (False, True):
        envs = gym.make_vec(DOORS, 3, vectorization_mode=mode)
        agent = clenvs.make_agent("adaptive", envs)
        envs = vector.StatelessReset(envs, agent) if stateless else envs
        arms.append(vector_loop(vector.RecordLifetime(envs), agent, seed=4))
    assert clenvs.score(DOORS, *arms).metrics == clenvs.evaluate(DOORS, Latest, [4, 5, 6]).metrics


def test_the_vector_record_follows_same_step_autoreset_into_fresh_worlds():
    envs = vector.RecordLifetime(
        vector.StatelessReset(gym.make_vec(DOORS, 3, autoreset_mode="SameStep"))
    )
    envs.reset()
    envs.reset(seed=0)
    while not envs.finished:
        envs.step([0, 0, 0])
    expected = clenvs.evaluate(DOORS, "heuristic", 3, env_kwargs={"world": "fresh"})
    assert envs.seeds == [0, 1, 2]
    assert np.array_equal(envs.rewards, expected.stateful)


def test_the_record_leaves_gaps_and_ignores_what_is_past_the_end():
    env = RecordLifetime(gym.make(DOORS, schedule="short"))
    env.reset(seed=1)
    for instance in (0, 9, 10):
        assert env.finished == (instance == 10)
        env.reset(seed=2 if instance == 0 else None, options={"instance": instance})
        env.step(env.unwrapped.truth()["door"])
    assert env.seeds == [2]
    assert np.flatnonzero(~np.isnan(env.rewards)).tolist() == [0, 9]
