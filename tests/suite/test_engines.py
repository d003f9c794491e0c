"""Real processes, really killed."""

import os
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

import psutil
import pytest

import clenvs
from tests.suite import rows, start, wait_for
from tests.toys import DOORS

SHORT = '{ id = "doors", schedule = "short" }'


@pytest.fixture
def suite(write_suite, tmp_path):
    logged = f'{{ name = "mine:Logged", label = "logged", folder = "{tmp_path}" }}'
    return write_suite(f'{logged}, "random"', SHORT, "seeds = 4\nbatch_size = 2")


@pytest.fixture
def unbroken(suite, inline, cli, tmp_path):
    cli("suite", suite, "--out", tmp_path / "whole")
    (tmp_path / "log").unlink()
    return rows(tmp_path / "whole")


def catch(process, folder):
    """Wait until a worker stands at a gate. Returns it, and the file that its agent came from."""
    wait_for(lambda: any(folder.glob("waiting.*")), process)
    sign = next(folder.glob("waiting.*"))
    file = Path(sign.read_text())
    sign.unlink()
    return psutil.Process(int(sign.suffix[1:])), file


def times_finished(folder):
    return set(Counter((folder / "log").read_text().splitlines()).values())


@pytest.fixture
def interruptible():
    """A shell's background job ignores Ctrl-C, and so would the commands that it starts."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.usefixtures("interruptible")
def test_a_run_killed_at_several_points_resumes_to_the_same_rows(suite, unbroken, tmp_path):
    command = ["suite", suite, "--out", tmp_path / "out", "--workers", 1]
    blows = {
        2: lambda process: os.killpg(process.pid, signal.SIGKILL),
        5: lambda process: os.killpg(process.pid, signal.SIGINT),
        8: lambda process: process.kill(),  # the worker is left behind, and must end by itself
    }
    for instance, blow in blows.items():
        (tmp_path / f"wait-{instance}").touch()
        process = start(*command)
        catch(process, tmp_path)
        blow(process)
        err = process.communicate()[1]  # returns once the worker has let go of the pipes too
        assert "Traceback" not in err
        assert process.returncode == (130 if instance == 5 else -9)
        (tmp_path / f"wait-{instance}").unlink()
    assert start(*command).wait() == 0
    assert rows(tmp_path / "out") == unbroken
    assert times_finished(tmp_path) == {1}


def test_a_second_command_waits_and_a_lost_worker_is_replaced(suite, unbroken, tmp_path):
    (tmp_path / "wait-4").touch()
    first = start("suite", suite, "--out", tmp_path / "out", "--workers", 2)
    worker, _ = catch(first, tmp_path)
    second = start("suite", suite, "--out", tmp_path / "out")
    assert any("waiting for another command" in line for line in second.stderr)
    worker.kill()
    (tmp_path / "wait-4").unlink()
    assert (first.wait(), second.wait()) == (0, 0)
    assert rows(tmp_path / "out") == unbroken
    assert times_finished(tmp_path) == {1}


def test_an_agent_that_always_kills_its_worker_fails_alone(suite, cli, tmp_path):
    (tmp_path / "die").touch()
    assert cli("suite", suite, "--out", tmp_path / "out", "--workers", 1)[0] == 1
    results = clenvs.load(tmp_path / "out")
    assert list(results) == [(DOORS, "random")]
    assert "died with status 9" in results.failures[DOORS, "logged"]


CLUSTER = """
import sys
from ray.cluster_utils import Cluster
node = {"num_cpus": 1, "object_store_memory": 10**8}
cluster = Cluster(True, head_node_args={**node, "include_dashboard": False})
cluster.add_node(**node)
cluster.wait_for_nodes()
print("address", cluster.address, flush=True)
sys.stdin.read()
cluster.shutdown()
"""


@pytest.fixture
def cluster(tmp_path_factory, monkeypatch, pytestconfig):
    """The address of two nodes on the loopback."""
    engine = pytest.importorskip("clenvs.suite.engines.ray")
    for name, value in engine.private_cluster(tmp_path_factory.mktemp("home")).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    monkeypatch.setenv("PYTHONPATH", str(pytestconfig.rootpath))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", CLUSTER], **pipes) as process:
        yield next(line for line in process.stdout if line.startswith("address")).split()[1]


def test_a_ray_cluster_of_two_nodes_survives_a_killed_worker(suite, unbroken, cluster, tmp_path):
    (tmp_path / "wait-4").touch()
    process = start(
        "suite", suite, "--out", tmp_path / "out", "--engine", "ray", "--address", cluster
    )
    workers = {}
    while len(workers) < 2:
        worker, file = catch(process, tmp_path)
        workers[worker.environ()["RAY_RAYLET_PID"]] = worker
        assert tmp_path not in file.parents, "the node must run its own copy of the module"
    worker.kill()
    (tmp_path / "wait-4").unlink()
    assert process.wait() == 0, process.communicate()[1]
    assert rows(tmp_path / "out") == unbroken


def test_a_cluster_of_our_own_plays_lanes_and_keeps_agents(write_suite, tmp_path):
    pytest.importorskip("ray")
    agent, out = "tests.toys:SharedLatest", tmp_path / "out"
    suite = write_suite(f'"{agent}"', more="seeds = 2\nlanes = 3")
    process = start("suite", suite, "--out", out, "--engine", "ray", "--workers", 1, "--keep")
    try:
        assert process.wait(300) == 0, process.communicate()[1]
    finally:
        process.terminate()
    stored = clenvs.load(out)["doors", agent]
    expected = clenvs.evaluate(stored.env, agent, 2, lanes=3, keep=True)
    assert stored.figures == expected.figures
    assert [each.door for each in stored.agents] == [each.door for each in expected.agents]


def test_a_cluster_of_our_own_tunes_and_then_tests(write_suite, tmp_path):
    pytest.importorskip("ray")
    agent = '{ name = "tests.suite.test_tuning:Lazy", label = "lazy", grid.start = [9, 0] }'
    suite = write_suite(agent, more="seeds = 2\ntune = { seeds = 2 }")
    process = start("suite", suite, "--out", tmp_path / "out", "--engine", "ray", "--workers", 1)
    try:
        assert process.wait(300) == 0, process.communicate()[1]
    finally:
        process.terminate()
    assert clenvs.load(tmp_path / "out")["doors", "lazy"].origin["agent"]["keywords"] == {
        "start": 0
    }


def test_a_job_asks_for_a_gpu_if_its_agent_can_use_one():
    gpus_for = pytest.importorskip("clenvs.suite.engines.ray").gpus_for
    assert [gpus_for(device, 2) for device in (None, "cpu", "auto", "cuda:0")] == [0, 0, 1, 1]
    assert gpus_for("auto", 0) == 0
    with pytest.raises(clenvs.ConfigError, match="has no GPU"):
        gpus_for("cuda", 0)
