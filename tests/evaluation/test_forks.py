"""An evaluation that is spread over processes gives what one process does."""

import json
import multiprocessing
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest

import clenvs
from clenvs.agents.scripted.random import Random
from clenvs.cli.main import main
from clenvs.core.config.errors import AgentError, ConfigError
from clenvs.evaluation.play import forks
from tests.toys import DOORS

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
SHORT = {"schedule": "short"}


@pytest.fixture
def players(monkeypatch, tmp_path):
    """Gives the process of each part that was played."""
    play_arm, log = forks.play_arm, tmp_path / "players"

    def noting(*arguments):
        with log.open("a") as file:
            print(os.getpid(), file=file)
        return play_arm(*arguments)

    log.touch()
    monkeypatch.setattr(forks, "play_arm", noting)
    monkeypatch.setattr(forks, "FEWEST_LANES", 2)
    return lambda: list(map(int, log.read_text().split()))


def assert_alike(one, other):
    for name in ("seeds", "stateful", "stateless", "oracle", "heuristic", "retention"):
        np.testing.assert_array_equal(getattr(one, name), getattr(other, name))
    np.testing.assert_array_equal(one.costs["steps"], other.costs["steps"])
    assert one.metrics == other.metrics


@pytest.mark.parametrize(
    ("id", "agent", "workers", "parts", "keywords"),
    [
        ("poker", "adaptive", 2, 5, {"probes": 1, "env_kwargs": SHORT}),
        ("poker", "oracle", 5, 11, {"lanes": 2, "env_kwargs": SHORT}),
        ("spectrum", "adaptive", 99, 12, {"env_kwargs": {**SHORT, "timing": "random"}}),
        ("sales", "random", 3, 9, {"batch_size": 2, "env_kwargs": SHORT}),
    ],
)
def test_workers_change_no_number(id, agent, workers, parts, keywords, players):
    seeds = [9, 3, 4, 1, 7, 8, 20]
    spread = clenvs.evaluate(id, agent, seeds, workers=workers, **keywords)
    assert len(players()) == parts
    assert os.getpid() not in players()
    assert not multiprocessing.active_children()
    assert_alike(spread, clenvs.evaluate(id, agent, seeds, **keywords))


def test_what_a_fork_could_harm_stays_in_this_process(players):
    class Mine(Random): ...

    clenvs.evaluate("poker", Mine, 4, env_kwargs=SHORT, workers=2)
    clenvs.evaluate(DOORS, "random", 4, workers=2)
    assert clenvs.evaluate("poker", "random", 4, env_kwargs=SHORT, workers=2, keep=True).agents
    assert players() == []
    with pytest.raises(ConfigError, match="workers"):
        clenvs.evaluate("poker", "random", 4, workers=0)


def earned(workers):
    return clenvs.evaluate("poker", "random", 4, env_kwargs=SHORT, workers=workers).stateful


def test_a_pools_process_or_thread_plays_by_itself(players):
    alone = earned(1)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply(earned, [2]), alone)
    with ThreadPoolExecutor(1) as threads:
        np.testing.assert_array_equal(threads.submit(earned, 2).result(), alone)
    assert players() == []


def test_where_no_process_can_be_started_this_one_plays(players, monkeypatch):
    def fork():
        raise BlockingIOError

    monkeypatch.setattr(os, "fork", fork)
    np.testing.assert_array_equal(earned(2), earned(1))
    assert players() == [os.getpid()] * 5


def test_the_parts_of_a_killed_worker_are_played_again(monkeypatch):
    parent, play_arm = os.getpid(), forks.play_arm

    def dying(config, factory, *rest):
        if os.getpid() != parent and factory.name == "oracle":
            os.kill(os.getpid(), signal.SIGKILL)
        return play_arm(config, factory, *rest)

    monkeypatch.setattr(forks, "play_arm", dying)
    assert_alike(
        *(clenvs.evaluate("poker", "random", 4, env_kwargs=SHORT, workers=n) for n in (1, 2))
    )


def test_a_workers_error_is_raised_with_its_cause(monkeypatch):
    act = Random.act

    def failing(self, observations, info, lanes):
        return 1 / 0 if info["instance"][0] == 5 else act(self, observations, info, lanes)

    monkeypatch.setattr(Random, "act", failing)
    with pytest.raises(AgentError, match="instance 5") as caught:
        clenvs.evaluate("poker", "random", 4, env_kwargs=SHORT, workers=2)
    assert isinstance(caught.value.__cause__, ZeroDivisionError)


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGKILL])
def test_no_worker_outlives_the_command(sent):
    command = "run poker --agent random --seeds 8 --env-arg stretch=1000 --workers 2"
    with subprocess.Popen(
        [sys.executable, "-m", "clenvs", *command.split()], stderr=subprocess.PIPE, text=True
    ) as process:
        while len(workers := psutil.Process(process.pid).children()) < 2:
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.05)
        process.send_signal(sent)
        said = process.stderr.read()  # it ends once the workers have closed it too
    assert len(workers) == 2
    assert "Traceback" not in said
    assert process.returncode == (130 if sent == signal.SIGINT else -sent)


@pytest.mark.parametrize(("agent", "parts"), [("adaptive", 5), ("tests.toys:First", 0)])
def test_the_command_takes_workers_without_a_store(agent, parts, players, capsys):
    found = []
    for workers in ("1", "2"):
        command = f"run poker --agent {agent} --schedule short --seeds 4 --json --workers {workers}"
        assert main(command.split()) == 0
        found.append(json.loads(capsys.readouterr().out))
    assert found[0]["reward"] == found[1]["reward"]
    assert found[0]["gain"] == found[1]["gain"]
    assert len(players()) == parts
