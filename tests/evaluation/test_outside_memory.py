"""Memory in a folder or in a service earns what the same logic does in attributes."""

import copy
import dataclasses
import json
import os
import pickle
import sqlite3
import tempfile
import threading
from collections import defaultdict
from contextlib import closing
from functools import partial
from http.client import HTTPConnection

import cloudpickle
import gymnasium as gym
import numpy as np
import pytest

import clenvs
from clenvs.agents.llm import Memory
from clenvs.agents.llm.agent import CustomAgent
from clenvs.core.agent.factory import AgentFactory
from clenvs.evaluation.play.arm_run import ArmRun
from clenvs.evaluation.play.env_config import EnvConfig
from clenvs.wrappers import StatelessReset
from tests.agents.llm.tasks import COLOURS_ID

pytestmark = pytest.mark.filterwarnings("error")

SCHEDULE = {"schedule": [clenvs.Phase(0, 3), clenvs.Phase(1, 7)]}
SERVICE = defaultdict(list)


class InAttributes:
    """Each way to keep words has ``read`` and ``write``."""

    def open(self):
        self.words = []

    def read(self):
        return list(self.words)

    def write(self, word):
        self.words.append(word)


class InAFile:
    def open(self):
        pass

    def read(self):
        file = self.folder / "deep" / "words"
        return file.read_text().split() if file.exists() else []

    def write(self, word):
        words = [*self.read(), word]
        (self.folder / "deep").mkdir(exist_ok=True)
        (self.folder / "deep" / "words").write_text(" ".join(words))


class AtAKeptPath:
    def open(self):
        (self.folder / "deep").mkdir()
        self.paths = {"words": (self.folder / "deep" / "words",)}
        self.paths["words"][0].write_text("")

    def read(self):
        return self.paths["words"][0].read_text().split()

    def write(self, word):
        self.paths["words"][0].write_text(" ".join([*self.read(), word]))


class InADatabase:
    """It never commits."""

    def open(self):
        self.db = sqlite3.connect(self.folder / "words.db")
        self.db.execute("CREATE TABLE IF NOT EXISTS words (word)")

    def read(self):
        return [word for (word,) in self.db.execute("SELECT word FROM words")]

    def write(self, word):
        self.db.execute("INSERT INTO words VALUES (?)", [word])

    def close(self):
        self.db.close()


class InADeclaredDatabase(InADatabase):
    not_memory = ("db",)


class InALazyDatabase(InADatabase):
    def open(self):
        self.db = None

    def read(self):
        if self.db is None:
            super().open()
        return super().read()

    def close(self):
        if self.db:
            self.db.close()


class InAnOpenFile:
    mode = "a+"

    def open(self):
        self.file = (self.folder / "words").open(self.mode)

    def read(self):
        self.file.seek(0)
        return self.file.read().split()

    def write(self, word):
        self.file.write(f"{word} ")

    def close(self):
        self.file.close()


class BesideAClient:
    """Its constructor starts a text file and a binary one afresh."""

    not_memory = ("client",)

    def open(self):
        self.client = threading.Lock()
        (self.folder / "words").write_text(f"[]{' ' * len(os.listdir(self.folder))}")
        (self.folder / "count").write_bytes(bytes(2))

    def read(self):
        return json.loads((self.folder / "words").read_text())[: self.count()]

    def count(self):
        return (self.folder / "count").read_bytes()[1]

    def write(self, word):
        (self.folder / "words").write_text(json.dumps([*self.read(), word]))
        (self.folder / "count").write_bytes(bytes([0, self.count() + 1]))


class InAStore:
    def open(self):
        self.store = InADatabase()
        self.store.folder = self.folder
        self.store.open()

    def read(self):
        return self.store.read()

    def write(self, word):
        self.store.write(word)

    def close(self):
        self.store.close()


class InAMappedArray:
    def open(self):
        path = self.folder / "words"
        self.words = np.memmap(path, "U6", "r+" if path.exists() else "w+", shape=20)

    def read(self):
        return [word for word in np.fromfile(self.folder / "words", "U6").tolist() if word]

    def write(self, word):
        self.words[len(self.read())] = word


class InAService:
    def open(self):
        pass

    def read(self):
        return list(SERVICE[self.namespace])

    def write(self, word):
        SERVICE[self.namespace].append(word)


class UnderAGivenId:
    """The service makes a collection, and says what it is called."""

    def open(self):
        self.id = f"{hash(self.namespace)}"
        SERVICE[self.id] = []

    def read(self):
        return list(SERVICE[self.id])

    def write(self, word):
        SERVICE[self.id].append(word)


class InADumpedService(InAService):
    def dump_namespace(self):
        return SERVICE[self.namespace]

    def load_namespace(self, dump):
        SERVICE[self.namespace] = dump


class ThroughALazyClient:
    not_memory = ("client",)
    client = None

    def open(self):
        pass

    def read(self):
        if self.client is None:
            self.client = SERVICE[self.namespace]
        return list(self.client)

    def write(self, word):
        self.client.append(word)


class ThroughFunctions(InADumpedService):
    def open(self):
        name = self.namespace
        self.read, self.write = lambda: list(SERVICE[name]), partial(add, name=name)


def add(word, name):
    SERVICE[name].append(word)


class DumpedUnderAGivenId(UnderAGivenId):
    def dump_namespace(self):
        return SERVICE[self.id]

    def load_namespace(self, dump):
        SERVICE[self.id] = dump


COPYABLE = [InAFile, AtAKeptPath, InADatabase, InADeclaredDatabase, InALazyDatabase, InAnOpenFile]
COPYABLE += [BesideAClient, InAStore, InAMappedArray]
COPYABLE += [InADumpedService, DumpedUnderAGivenId, ThroughFunctions]
UNCOPYABLE = [InAService, UnderAGivenId, ThroughALazyClient]


def guess(words):
    """The commonest word, so that one which is lost or doubled changes the play."""
    return max(reversed(words), key=words.count, default="red")


def as_agent(store):
    class Voter(store, clenvs.Agent):
        def __init__(self, *args):
            super().__init__(*args)
            self.open()

        def act(self, observation, info):
            return guess(self.read())

        def learn(self, step):
            self.write(step.next_observation.split()[-1])

    return Voter, {}


def as_memory(store, model=lambda prompt: prompt.split("guess:")[-1].split()[0]):
    class Votes(store, Memory):
        def __init__(self):
            self.open()

        def recall(self, observation, model):
            return f"guess: {guess(self.read())}"

        def update(self, transcript, model):
            self.write(model(f"guess: {transcript.feedback.split()[-1]}"))

    return "llm-custom", {"memory": Votes, "model": model}


def evaluate(agent, keywords, **options):
    return clenvs.evaluate(
        COLOURS_ID, agent, 3, env_kwargs=SCHEDULE, agent_kwargs=keywords, **options
    )


def arm_run(agent, keywords):
    factory = AgentFactory(agent, COLOURS_ID, keywords)
    return closing(ArmRun(EnvConfig(COLOURS_ID, SCHEDULE), factory, np.arange(3), True))


@pytest.fixture(scope="module")
def truth():
    return evaluate(*as_agent(InAttributes), probes=2)


@pytest.fixture(params=[as_agent, as_memory])
def holder(request):
    return request.param


@pytest.mark.parametrize("store", COPYABLE + UNCOPYABLE)
def test_both_arms_are_those_of_attributes(holder, store, truth, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    result = evaluate(*holder(store), probes=2 * (store in COPYABLE))
    assert truth.gain.mean > 0.2
    assert np.array_equal(result.stateful, truth.stateful)
    assert np.array_equal(result.stateless, truth.stateless)
    assert store in UNCOPYABLE or np.array_equal(result.retention, truth.retention)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("store", UNCOPYABLE)
def test_a_service_that_cant_be_copied_is_not_probed(holder, store):
    with pytest.raises(clenvs.ConfigError, match=r"can't be probed.*dump_namespace"):
        evaluate(*holder(store), probes=1)
    assert evaluate(*holder(store)).cost.memory_bytes is None


@pytest.mark.parametrize("store", COPYABLE + UNCOPYABLE)
def test_a_run_resumes_without_what_was_written_after_its_checkpoint(holder, store, truth):
    agent = holder(store)
    with arm_run(*agent) as run:
        for _ in range(4):
            run.advance()
        assert run.resumable == (store in COPYABLE or holder is as_memory)
        checkpoint = cloudpickle.dumps(run.checkpoint()) if run.resumable else None
        run.advance()
    with arm_run(*agent) as run:
        if checkpoint:
            run.resume(pickle.loads(checkpoint))
        while not run.finished:
            run.advance()
        assert np.array_equal(run.finish().rewards, truth.stateful)


def test_a_memory_is_built_up_again_without_a_call():
    prompts = []
    agent = as_memory(InAService, lambda prompt: prompts.append(prompt) or "red")
    with arm_run(*agent) as run, arm_run(*agent) as other:
        run.advance()
        run.advance()
        paid = len(prompts)
        other.resume(run.checkpoint())
        first, second = (each.player.agent.memories[0] for each in (run, other))
        assert first.namespace != second.namespace
        assert second.read() == ["red", "red"]
        assert len(prompts) == paid
        assert not other.player.agent.spent()


def test_a_memory_whose_connection_is_all_that_it_knows(truth):
    class InProcess(InADatabase):
        def open(self):
            self.log, self.db = self.folder / "log", sqlite3.connect(":memory:")
            self.db.execute("CREATE TABLE words (word)")

    assert evaluate(*as_memory(InProcess)).gain == truth.gain
    with pytest.raises(clenvs.ConfigError, match=r"can't be probed: Votes\.db can't be copied"):
        evaluate(*as_memory(InProcess), probes=1)
    with pytest.raises(clenvs.ConfigError, match=r"Voter\.db can't be copied"):
        evaluate(*as_agent(InProcess), probes=1)


def test_a_connection_that_is_made_before_the_namespace_is_used(holder, truth):
    class OverHttp(InAService):
        def open(self):
            self.connection = HTTPConnection("127.0.0.1")

        def read(self):
            assert self.connection.timeout in (None, HTTPConnection("127.0.0.1").timeout)
            return super().read()

    assert evaluate(*holder(OverHttp)).gain == truth.gain


def test_every_connection_is_closed(holder):
    opened = []

    class Counted(InADatabase):
        def open(self):
            super().open()
            opened.append(self.db)

    evaluate(*holder(Counted), probes=1)
    assert len(opened) > 30
    for db in opened:
        with pytest.raises(sqlite3.ProgrammingError, match="closed"):
            db.execute("SELECT 1")


def test_a_constructor_that_empties_its_file_is_refused(holder):
    class Emptying(InAnOpenFile):
        mode = "w+"

    with pytest.raises(clenvs.ConfigError, match="constructor empties words"):
        evaluate(*holder(Emptying), probes=1)


@pytest.mark.parametrize("store", [InAFile, AtAKeptPath, InADumpedService])
def test_an_agent_with_a_snapshot_of_its_own_is_covered(store, truth):
    class Own(as_agent(store)[0]):
        def snapshot(self):
            return None

        def restore(self, state):
            pass

    result = evaluate(Own, {}, probes=2)
    assert result.gain == truth.gain
    assert np.array_equal(result.retention, truth.retention)


@pytest.mark.parametrize("store", [AtAKeptPath, InADumpedService])
def test_each_world_gets_a_copy_of_what_an_object_knows(holder, store):
    results = []
    for each in (InAttributes, store):
        agent, keywords = holder(each)
        env = gym.make(COLOURS_ID)
        taught = keywords["memory"]() if keywords else clenvs.make_agent(agent, env)
        taught.write("blue")
        given = (agent, {**keywords, "memory": taught}) if keywords else (taught, {})
        results.append(evaluate(*given))
        assert taught.read() == ["blue"]
    assert np.array_equal(results[0].stateful, results[1].stateful)
    assert np.array_equal(results[0].stateless, results[1].stateless)


def test_an_object_that_has_used_a_service_is_refused():
    taught = clenvs.make_agent(as_agent(InAService)[0], gym.make(COLOURS_ID))
    taught.write("blue")
    with pytest.raises(clenvs.ConfigError, match="give its class"):
        evaluate(taught, {})


@pytest.mark.parametrize("store", COPYABLE + UNCOPYABLE)
def test_a_kept_agent_knows_its_lifetime(store):
    results = [evaluate(*as_agent(each), keep=True) for each in (InAttributes, store)]
    for expected, kept in zip(*(result.agents for result in results), strict=True):
        with closing(kept):
            assert kept.read() == expected.read()


@pytest.mark.parametrize("store", COPYABLE + UNCOPYABLE)
def test_stateless_reset_wipes_it_in_a_users_loop(store):
    env = gym.make(COLOURS_ID)
    with closing(clenvs.make_agent(as_agent(store)[0], env)) as agent:
        env = StatelessReset(env, agent)
        for _ in range(3):
            env.reset(seed=0)
            assert agent.read() == []
            agent.write("blue")


def test_what_was_written_under_a_kept_name_is_not_dropped_in_silence():
    agent = clenvs.make_agent(as_agent(UnderAGivenId)[0], env := gym.make(COLOURS_ID))
    agent.write("blue")
    agent.lessons = 1
    StatelessReset(env, agent).reset(seed=0)
    assert (agent.read(), agent.lessons) == (["blue"], 1)


def test_a_client_that_cant_be_made_again_is_refused():
    env = gym.make(COLOURS_ID)
    agent = as_agent(ThroughALazyClient)[0](env.observation_space, env.action_space, 0)
    env = StatelessReset(env, agent)
    agent.read()
    with pytest.raises(clenvs.ConfigError, match="only its constructor can make again"):
        env.reset(seed=0)


def test_a_kept_agent_with_a_connection_can_be_evaluated():
    results = []
    for store in (InAttributes, InADatabase):
        with closing(evaluate(*as_agent(store), keep=True).agents[0]) as kept:
            results.append(evaluate(kept, {}))
    assert results[0].metrics == results[1].metrics


def test_a_subclass_may_hold_on_to_the_memories(truth):
    class Aliasing(CustomAgent):
        def __init__(self, *args, **kwargs):
            super().__init__(*args, **kwargs)
            self.mine = list(self.memories)

        def memory_of(self, lane):
            assert self.mine[lane] is self.memories[lane]
            return self.mine[lane]

    assert evaluate(Aliasing, as_memory(InAttributes)[1], probes=1).gain == truth.gain


def test_a_service_is_not_said_to_be_rolled_back():
    agent = clenvs.make_agent(as_agent(InAService)[0], gym.make(COLOURS_ID))
    agent.write("blue")
    state = agent.snapshot()
    agent.write("green")
    with pytest.raises(clenvs.ConfigError, match="can't be rolled back"):
        agent.restore(state)


def test_a_copy_and_a_pickle_have_folders_of_their_own():
    agent = clenvs.make_agent(as_agent(AtAKeptPath)[0], gym.make(COLOURS_ID))
    agent.write("blue")
    for twin in (copy.deepcopy(agent), pickle.loads(cloudpickle.dumps(agent))):
        twin.write("green")
        assert (agent.read(), twin.read()) == (["blue"], ["blue", "green"])


def test_links_and_modes_are_kept_and_nothing_outside_is_touched(tmp_path):
    agent = clenvs.make_agent(as_agent(InAFile)[0], gym.make(COLOURS_ID))
    (tmp_path / "theirs").write_text("safe")
    (agent.folder / "link").symlink_to(tmp_path)
    (agent.folder / "tool").touch(0o700)
    (agent.folder / "locked").mkdir(0o500)
    agent.restore(agent.snapshot())
    assert (agent.folder / "link").readlink() == tmp_path
    assert (agent.folder / "tool").stat().st_mode & 0o100
    assert (tmp_path / "theirs").read_text() == "safe"


def test_a_folder_or_a_namespace_of_the_users_own_is_theirs():
    @dataclasses.dataclass
    class Own(as_memory(InAttributes)[1]["memory"]):
        folder: str
        size: int
        namespace: str = "mine"

    own = Own("here", 3)
    assert (own.folder, own.namespace) == ("here", "mine")
