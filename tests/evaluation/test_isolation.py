"""Ways in which one world, arm or run could reach another, and make a result wrong."""

import io
import pickle

import cloudpickle
import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

import clenvs
from clenvs import ConfigError, evaluate
from clenvs.wrappers import RecordLifetime, vector
from tests.contract import same
from tests.toys import DOORS, Doors, Latest, own_loop

SPACES = Doors.observation_space, Doors.action_space


class Indirect(Latest):
    """Plays as ``Latest``, through a table that it is given and callables that refer to itself."""

    def __init__(self, observation_space, action_space, seed=0, table=None):
        super().__init__(observation_space, action_space, seed)
        self.table = np.zeros(1, int) if table is None else table
        self.policy, self.note = lambda: self.table[0], self.write

    def write(self, door):
        self.table[0] = door

    def act(self, observation, info):
        return self.policy()

    def learn(self, step):
        if step.done:
            self.note(step.info["target"])


def test_keywords_and_closures_are_each_worlds_own():
    expected, table = evaluate(DOORS, Latest, 4).metrics, np.zeros(1, int)
    assert evaluate(DOORS, Indirect, 4, agent_kwargs={"table": table}).metrics == expected
    assert evaluate(DOORS, Indirect(*SPACES), 4).metrics == expected
    assert table[0] == 0


def test_a_snapshot_from_another_process_refers_to_the_agent_that_restores_it():
    first, second = Indirect(*SPACES), Indirect(*SPACES)
    first.note(2)
    second.restore(pickle.loads(cloudpickle.dumps(first.snapshot())))
    assert second.policy() == 2
    second.note(3)
    assert (first.policy(), second.policy(), second.table[0]) == (2, 3, 3)


def test_a_users_object_is_neither_closed_nor_billed_again():
    agent = type("Client", (Latest,), {"close": lambda self: self.log.close()})(*SPACES)
    agent.log, agent.not_memory = io.StringIO(), ("log",)
    agent.charge(100, 5.0)
    assert evaluate(DOORS, agent, 2).total_cost.dollars == 0
    assert not agent.log.closed


class Coy(Doors):
    """Shows the door only now and then, and has observations in tuples."""

    observation_space = spaces.Tuple([spaces.Discrete(2), spaces.Discrete(8)])

    def begin(self, parameters, rng):
        super().begin(parameters, rng)
        self.parameters = parameters
        return 1, 7

    def step(self, action):
        target = self.door if self.rng.random() < 0.3 else None
        return clenvs.Outcome((0, 5), float(action == self.door), True, target)


class Patient(Latest):
    def learn(self, step):
        self.door = step.info.get("target", self.door)


clenvs.register("Toy/Coy-v0", Coy)


def test_a_lane_gets_no_target_from_its_neighbours():
    alone, together = (evaluate("coy", Patient, 6, batch_size=size) for size in (1, 6))
    assert alone.metrics == together.metrics


def test_tuples_and_occasional_targets_are_batched_as_gymnasium_does():
    native, sync = (gym.make_vec("Toy/Coy-v0", 3, mode) for mode in (None, "sync"))
    assert same(native.reset(seed=0), sync.reset(seed=0))
    assert all(same(native.step([0, 1, 2]), sync.step([0, 1, 2])) for _ in range(12))
    assert "door" in native.truth()


def test_a_probe_reveals_its_drift_before_the_warm_up():
    class Alert(Latest):
        def act(self, observation, info):
            return 0 if info["drift"] else self.door

    keywords = {"reveal": "drift", "noise": 0}
    assert evaluate(DOORS, Alert, 4, probes=1, env_kwargs=keywords).final_reward.mean == 1


def test_a_record_holds_the_domains_own_reward():
    env = RecordLifetime(gym.wrappers.NormalizeReward(gym.make(DOORS)))
    own_loop(env, clenvs.make_agent("heuristic", env), seed=0)
    envs = vector.RecordLifetime(gym.wrappers.vector.NormalizeReward(gym.make_vec(DOORS, 1)))
    envs.reset(seed=0)
    while not envs.finished:
        envs.step([0])
    assert clenvs.score(DOORS, env, envs).normalized_reward.mean == 0
    assert np.array_equal(env.rewards, envs.rewards)
    with pytest.raises(ConfigError, match="give its own id and env_kwargs"):
        clenvs.score(DOORS, env, envs, env_kwargs={"noise": 3.0})


def test_settings_reach_an_agent_through_gymnasiums_own_vector():
    class Informed(Latest):
        def __init__(self, observation_space, action_space, seed, settings):
            super().__init__(observation_space, action_space, seed)
            self.settings = settings

    agent = clenvs.make_agent(Informed, gym.make_vec(DOORS, 2, "sync", noise=0.5))
    assert agent.members[1].settings == {"noise": 0.5}


def test_half_written_classes_get_a_line():
    clenvs.register("Toy/Half-v0", type("Half", (clenvs.Domain,), {}))
    with pytest.raises(ConfigError, match="must define begin, step"):
        gym.make("Toy/Half-v0")
    agent = Latest(*SPACES)
    agent.rng = np.random.RandomState(0)
    with pytest.raises(ConfigError, match=r"replaces self\.rng"):
        evaluate(DOORS, agent, 2)
