"""A user's agent gets the right result or a warning, and an honest one never gets the warning."""

# ruff: noqa: NPY002 - users draw from the global generator

import functools
import pickle
import random
from contextlib import closing

import cloudpickle
import gymnasium as gym
import numpy as np
import pytest

import clenvs
from clenvs import MemoryWarning
from clenvs.core.agent.factory import AgentFactory
from clenvs.evaluation.play import memory_check
from clenvs.evaluation.play.arm_run import ArmRun
from clenvs.evaluation.play.env_config import EnvConfig
from tests.toys import ARMS, DOORS, BatchLatest, Latest, SharesItsSnapshot, SnapshotsNothing

pytestmark = pytest.mark.filterwarnings("error::clenvs.MemoryWarning")

LONG = {"stretch": 10}
DICE = np.random.default_rng(0)


def in_its_class():
    class InItsClass(Latest):
        def learn(self, step):
            if step.done:
                type(self).door = step.info["target"]

    return InItsClass


class InNotMemory(Latest):
    not_memory = ("door",)


class InAClosure(Latest):
    def __init__(self, *args):
        super().__init__(*args)
        doors = [0]
        self.note, self.latest = doors.append, lambda: doors[-1]

    def act(self, observation, info):
        return self.latest()

    def learn(self, step):
        if step.done:
            self.note(step.info["target"])


class OneTable(clenvs.BatchAgent):
    def __init__(self, *args):
        super().__init__(*args)
        self.counts = np.zeros(ARMS)

    def act(self, observations, info, lanes):
        return np.full(len(lanes), self.counts.argmax())

    def learn(self, step, lanes):
        if step.done.any():
            np.add.at(self.counts, step.info["target"][step.done], 1)


class OneTableWithDice(OneTable):
    def act(self, observations, info, lanes):
        return np.where(np.random.random(len(lanes)) < 0.1, 0, self.counts.argmax())


@pytest.mark.parametrize(
    ("agent", "cause"),
    [
        (in_its_class(), "memory survives restore"),
        (InNotMemory, "memory survives restore"),
        (InAClosure, "memory survives restore"),
        (SharesItsSnapshot, "learning changes the snapshot"),
        (SnapshotsNothing, "a snapshot lacks part of the memory"),
        (OneTable, "its lifetimes share self.counts"),
        (OneTableWithDice, "its lifetimes share self.counts"),
    ],
)
def test_a_leak_is_a_warning_and_a_mark(agent, cause):
    np.random.seed(0)
    with pytest.warns(MemoryWarning, match=cause) as said:
        result = clenvs.evaluate(DOORS, agent, 16, env_kwargs=LONG)
    assert said[0].filename == __file__
    assert cause in result.warnings[0]
    assert result.to_dict()["warnings"] == list(result.warnings)
    assert "may be wrong" in repr(result)


def test_one_file_for_all_worlds_is_noticed_though_it_is_restored(tmp_path):
    class InAFile(Latest):
        file = tmp_path / "door"
        door = property(lambda s: int(s.file.read_text()), lambda s, v: s.file.write_text(str(v)))

        def snapshot(self):
            return self.door

        def restore(self, state):
            self.door = state

    InAFile.file.write_text("0")
    with pytest.warns(MemoryWarning, match="beside other worlds"):
        clenvs.evaluate(DOORS, InAFile, 8, env_kwargs=LONG)
    InAFile.max_worlds = 1  # the cure that the warning names
    assert not clenvs.evaluate(DOORS, InAFile, 2, env_kwargs=LONG).warnings


def test_a_file_that_an_earlier_run_filled_is_noticed_again(tmp_path):
    class Facts(clenvs.Agent):
        def act(self, observation, info):
            file = tmp_path / f"{self.seed}.npy"
            return np.load(file) if file.exists() else np.zeros(self.action_space.shape, bool)

        def learn(self, step):
            found = (step.info["target"] == 1) & (step.info["target_mask"] == 1)
            np.save(tmp_path / f"{self.seed}.npy", self.act(None, {}) | found)

    for _ in range(3):
        with pytest.warns(MemoryWarning, match="memory survives restore"):
            clenvs.evaluate("spectrum", Facts, 2, env_kwargs={"schedule": [clenvs.Phase(0, 200)]})


@pytest.mark.parametrize("base", [OneTable, OneTableWithDice])
def test_a_shared_table_that_waits_for_a_minibatch_is_noticed(base):
    class Waits(base):
        def __init__(self, *args):
            super().__init__(*args)
            self.batch = []

        def learn(self, step, lanes):
            self.batch.append(step)
            if len(self.batch) == 60:
                while self.batch:
                    super().learn(self.batch.pop(), lanes)

    np.random.seed(0)
    with pytest.warns(MemoryWarning, match=r"its lifetimes share self\.counts"):
        clenvs.evaluate(DOORS, Waits, 16, env_kwargs=LONG)


def test_scratch_a_log_and_tables_by_lane_are_not_taken_for_shared_memory():
    class Honest(clenvs.BatchAgent):
        def __init__(self, *args):
            super().__init__(*args)
            self.values = {lane: np.zeros(self.action_space.n) for lane in range(self.size)}
            self.dice, self.steps, self.log = np.random.default_rng(0), 0, []

        def act(self, observations, info, lanes):
            self.scratch = observations[0]
            values = np.array([self.values[lane] for lane in lanes.tolist()])
            return (values + self.dice.random(values.shape)).argmax(axis=1)

        def learn(self, step, lanes):
            self.steps += 1
            self.log += [step.reward.mean()] * (self.steps > 100)
            for lane, action, reward in zip(lanes.tolist(), step.action, step.reward, strict=True):
                self.values[lane][action] += 0.01 * reward

    assert clenvs.evaluate("poker", Honest, 4, env_kwargs={"stretch": 0.3}).warnings == ()


def test_check_agent_finds_a_shared_table():
    with pytest.raises(clenvs.AgentError, match=r"share self\.counts"):
        clenvs.check_agent(DOORS, OneTable, seeds=8)


DRAWS = {
    "self.rng": lambda agent: agent.rng.integers(ARMS),
    "random": lambda agent: random.randrange(ARMS),
    "numpy": lambda agent: np.random.randint(ARMS),
    "the space": lambda agent: agent.action_space.sample(),
    "a global": lambda agent: DICE.integers(ARMS),
    "memory": lambda agent: agent.own.integers(ARMS),
    "not_memory": lambda agent: agent.kept.randrange(ARMS),
    "torch": lambda agent: int(pytest.importorskip("torch").randint(ARMS, ())),
}


class Explores(Latest):
    not_memory = ("kept",)

    def __init__(self, observation_space, action_space, seed, draws):
        super().__init__(observation_space, action_space, seed)
        self.draws, self.own, self.kept = draws, np.random.default_rng(1), random.Random(1)
        DRAWS[draws](self)

    def act(self, observation, info):
        return self.door if DRAWS[self.draws](self) else DRAWS[self.draws](self)


@pytest.mark.parametrize("draws", DRAWS)
def test_an_honest_agent_may_draw_from_any_generator(draws):
    options = {"env_kwargs": LONG, "agent_kwargs": {"draws": draws}, "probes": 1}
    assert clenvs.evaluate(DOORS, Explores, 4, **options).warnings == ()


@pytest.mark.parametrize("own", [False, True])
def test_a_batch_may_count_its_steps_and_draw_for_all_lanes_at_once(own):
    class Anneals(BatchLatest):
        def __init__(self, *args):
            super().__init__(*args)
            self.steps, self.dice = 0, np.random.default_rng(0) if own else None

        def act(self, observations, info, lanes):
            self.steps += len(lanes)
            rolls = (self.dice or np.random).random((2, len(lanes)))
            return np.where(rolls[0] < 0.5, (ARMS * rolls[1]).astype(int), self.doors[lanes])

    assert clenvs.evaluate(DOORS, Anneals, 8, env_kwargs=LONG).warnings == ()


def test_a_wrapper_that_does_not_repeat_itself_is_not_held_against_the_agent():
    class Follows(Latest):
        def act(self, observation, info):
            return observation[:ARMS].argmax()

    dice = np.random.default_rng(0)

    def noisy(env):
        return gym.wrappers.TransformObservation(env, lambda o: o + dice.random(o.shape), None)

    assert clenvs.evaluate(DOORS, Follows, 2, env_kwargs=LONG, wrappers=[noisy]).warnings == ()


def test_the_check_changes_no_result_and_leaves_the_agent_as_it_ended():
    closed = []

    class Checked(Explores):
        def close(self):
            closed.append(self.door)

    class Unchecked(Checked):
        check_memory = False

    results = []
    for agent in (Checked, Unchecked):
        np.random.seed(0)
        results.append(clenvs.evaluate(DOORS, agent, 4, agent_kwargs={"draws": "numpy"}))
    assert results[0].metrics == results[1].metrics
    assert results[0].total_cost.steps == results[1].total_cost.steps
    assert closed[:8] == closed[8:]


def instances_played(base, **attributes):
    """In one world of 400 instances."""
    played = set()

    class Counted(base):
        def rekey(self, label):
            played.add(len(played))

    clenvs.evaluate(DOORS, type("Mine", (Counted,), attributes), 1, env_kwargs=LONG)
    return len(played)


class Pays(Latest):
    def act(self, observation, info):
        self.charge(tokens=1)
        return self.door


def test_the_check_plays_a_few_percent_more_and_nothing_that_is_paid_for(monkeypatch):
    assert 800 < instances_played(Latest) <= 800 * 1.04
    assert instances_played(Pays) == instances_played(Latest, check_memory=False) == 800

    class Waits:
        process_time = staticmethod(lambda: 0.0)
        perf_counter = staticmethod(iter(range(1000)).__next__)

    monkeypatch.setattr(memory_check, "time", Waits)
    assert instances_played(Latest) == 800


def test_an_agent_that_pays_is_checked_by_what_it_shows_of_its_memory():
    class Notes(Pays):
        def __init__(self, *args):
            super().__init__(*args)
            self.notes, self.tool = [], object()

        def learn(self, step):
            self.notes.append(step.reward)

        def memory_text(self):
            return f"{self.notes} {self.tool}"

    assert clenvs.evaluate(DOORS, Notes, 2).warnings == ()
    Notes.not_memory = ("notes",)
    with pytest.warns(MemoryWarning, match="still recalls what it learned"):
        clenvs.evaluate(DOORS, Notes, 2)


@pytest.mark.parametrize("stop", [1, 20])
@pytest.mark.parametrize(("agent", "findings"), [(InNotMemory, 1), (Explores, 0)])
def test_a_resumed_run_is_checked_too(agent, findings, stop):
    keywords = {"draws": "numpy"} if agent is Explores else {}
    parts = EnvConfig(DOORS, LONG), AgentFactory(agent, DOORS, keywords), np.arange(8), True
    with closing(ArmRun(*parts, check=True)) as first, closing(ArmRun(*parts, check=True)) as run:
        for _ in range(stop):
            first.advance()
        np.random.seed(1)
        run.resume(pickle.loads(cloudpickle.dumps(first.checkpoint())))
        while not run.finished:
            run.advance()
        assert len(run.finish().warnings) == findings


def through_a_helper(doors):
    def last():
        return doors[-1]

    return lambda: last()


@pytest.mark.parametrize("as_object", [False, True])
@pytest.mark.parametrize(
    "reader",
    [
        lambda doors: lambda: doors[-1],
        lambda doors: lambda doors=doors: doors[-1],
        lambda doors: lambda *, doors=doors: doors[-1],
        lambda doors: functools.partial(lambda doors: doors[-1], doors),
        through_a_helper,
    ],
)
def test_a_function_over_an_agents_own_memory_gets_the_right_results(reader, as_object):
    class WithLambda(InAClosure):
        def __init__(self, *args):
            Latest.__init__(self, *args)
            doors = [0]
            self.latest, self.note, self.doors = reader(doors), doors.append, doors

    env = gym.make(DOORS)
    agent = WithLambda(env.observation_space, env.action_space) if as_object else WithLambda
    expected = clenvs.evaluate(DOORS, Latest, 4, probes=2)
    assert clenvs.evaluate(DOORS, agent, 4, probes=2).metrics == expected.metrics
