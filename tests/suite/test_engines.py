"""Real processes, really killed."""

import json
import os
import re
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

import psutil
import pytest

import clenvs
from clenvs.suite.backlog import missing_jobs
from clenvs.suite.engines.address import JOB_CONFIG, cluster_address
from clenvs.suite.plan import make_plan
from clenvs.suite.runner import run_suite
from clenvs.suite.spec import read_suite
from clenvs.suite.store import Store
from tests.suite import rows, start, wait_for
from tests.toys import DOORS, Latest

SHORT = '{ id = "doors", schedule = "short" }'


@pytest.fixture(autouse=True)
def _fair_share(monkeypatch):
    """Ray lowers its workers' priority, and other tests would then starve them."""
    monkeypatch.setenv("RAY_worker_niceness", "0")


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


def test_a_hang_fails_its_pair_alone_and_loses_nothing(suite, unbroken, tmp_path):
    (tmp_path / "wait-4").touch()
    command = ["suite", suite, "--out", tmp_path / "out", "--workers", 1]
    process = start(*command, "--time-limit", 2)
    err = process.communicate()[1]
    assert process.returncode == 1, err
    results = clenvs.load(tmp_path / "out")
    assert list(results) == [(DOORS, "random")]
    last = results.failures[DOORS, "logged"].splitlines()[-1]
    assert last in err
    assert re.fullmatch(
        rf"logged on {DOORS}, stateful, 2 worlds \(0 to 1\), passed the time limit of 2 s "
        r"\(--time-limit\) while playing instance 4, at mine.py:\d+ in act",
        last,
    )
    (tmp_path / "wait-4").unlink()
    assert not run_suite(read_suite(suite), tmp_path / "out").failed
    assert rows(tmp_path / "out") == unbroken
    assert times_finished(tmp_path) == {1}


CLUSTER = """
import socket
import sys
from ray.cluster_utils import Cluster
node = {"num_cpus": 1, "object_store_memory": 10**8}
with socket.create_server(("127.0.0.1", 0)) as free:
    port = free.getsockname()[1]
client = {"ray_client_server_port": port, "num_gpus": 1} if "client" in sys.argv else {}
cluster = Cluster(True, head_node_args={**node, **client, "include_dashboard": False})
if not client:
    cluster.add_node(**node)
cluster.wait_for_nodes()
print("address", f"ray://127.0.0.1:{port}" if client else cluster.address, flush=True)
sys.stdin.read()
cluster.shutdown()
"""


@pytest.fixture
def cluster(tmp_path_factory, monkeypatch, pytestconfig, request):
    """The address of two nodes on the loopback. For Ray Client, of one that claims a GPU."""
    engine, kind = pytest.importorskip("clenvs.suite.engines.ray"), getattr(request, "param", "")
    if kind == "client":
        pytest.importorskip("grpc")
    for name, value in engine.private_cluster(tmp_path_factory.mktemp("home")).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    monkeypatch.setenv("PYTHONPATH", str(pytestconfig.rootpath))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", CLUSTER, kind], **pipes) as process:
        yield next(line for line in process.stdout if line.startswith("address")).split()[1]


@pytest.mark.slow
def test_a_ray_job_on_two_nodes_survives_a_killed_worker(
    suite, unbroken, cluster, tmp_path, monkeypatch
):
    (folder := tmp_path / "working").mkdir()
    (folder / "data.txt").touch()
    given = {"working_dir": str(folder), "env_vars": {"OMP_NUM_THREADS": "4", "MINE": "kept"}}
    # This is how `ray job submit` starts its command.
    monkeypatch.setenv(JOB_CONFIG, json.dumps({"runtime_env": given}))
    monkeypatch.setenv("RAY_ADDRESS", cluster)
    (tmp_path / "wait-4").touch()
    process = start("suite", suite, "--out", tmp_path / "out", "--engine", "ray")
    workers = {}
    while len(workers) < 2:
        worker, file = catch(process, tmp_path)
        variables = worker.environ()
        workers[variables["RAY_RAYLET_PID"]] = worker
        assert (variables["MINE"], variables["OMP_NUM_THREADS"]) == ("kept", "1")
        assert "working_dir_files" in variables["PYTHONPATH"]
        assert tmp_path not in file.parents, "the node must run its own copy of the module"
    worker.kill()
    (tmp_path / "wait-4").unlink()
    assert process.wait() == 0, process.communicate()[1]
    assert rows(tmp_path / "out") == unbroken


@pytest.mark.parametrize("cluster", ["client"], indirect=True)
@pytest.mark.slow
def test_through_ray_client_each_job_on_a_gpu_has_a_new_process(write_suite, cluster, tmp_path):
    agent = f'{{ name = "mine:OnGpu", label = "gpu", folder = "{tmp_path}" }}'
    suite, out = write_suite(agent, SHORT, "seeds = 1"), tmp_path / "out"
    process = start("suite", suite, "--out", out, "--engine", "ray", "--address", cluster)
    assert process.wait() == 0, process.communicate()[1]
    given = {tuple(line.split()) for line in (tmp_path / "gpus").read_text().splitlines()}
    assert [gpus for _, gpus in given] == ["0", "0"]
    stored = clenvs.load(out)[DOORS, "gpu"]
    expected = clenvs.evaluate(DOORS, Latest, 1, env_kwargs={"schedule": "short"})
    assert stored.stateful.tolist() == expected.stateful.tolist()


def test_a_ray_task_stops_its_own_hang(suite, tmp_path):
    play = pytest.importorskip("clenvs.suite.engines.tasks").play
    read = read_suite(suite)
    jobs = missing_jobs(Store(tmp_path / "out"), make_plan(read), read.imports, set())
    job = next(job for job in jobs if job.key[1] == "logged")
    job.time_limit = 1
    (tmp_path / "wait-0").touch()
    first, *_, last = play(job)
    assert (first.doing, last.kind) == ("starting its worker", "failed")
    assert "passed the time limit of 1 s" in last.message


def test_a_ray_job_is_told_if_its_rows_would_be_deleted(monkeypatch, capsys):
    assert cluster_address(None, "/ray/working_dir_files/package/out") is None
    monkeypatch.setenv(JOB_CONFIG, "{}")
    assert cluster_address("head:6379", "/results") == "head:6379"
    assert not capsys.readouterr().err
    assert cluster_address(None, "/ray/working_dir_files/package/out") == "auto"
    assert "which Ray deletes after the job" in capsys.readouterr().err


def test_a_dashboards_address_is_named_as_that():
    engine = pytest.importorskip("clenvs.suite.engines.ray")
    with pytest.raises(clenvs.ConfigError, match="a dashboard's address"):
        engine.RayEngine(1, "http://127.0.0.1:1", {})


@pytest.mark.slow
def test_a_cluster_of_our_own_tunes_plays_lanes_and_keeps_agents(write_suite, tmp_path):
    pytest.importorskip("ray")
    agent, out = "tests.toys:SharedLatest", tmp_path / "out"
    tuned = '{ name = "tests.suite.test_tuning:Lazy", label = "lazy", grid.start = [9, 0] }'
    envs = '"doors", { id = "doors", label = "wide", lanes = 3 }'
    suite = write_suite(f'"{agent}", {tuned}', envs, "seeds = 2\ntune = { seeds = 2 }")
    process = start("suite", suite, "--out", out, "--engine", "ray", "--workers", 1, "--keep")
    try:
        assert process.wait(300) == 0, process.communicate()[1]
    finally:
        process.terminate()
    results = clenvs.load(out)
    assert results["doors", "lazy"].origin["agent"]["keywords"] == {"start": 0}
    stored, expected = results["wide", agent], clenvs.evaluate(DOORS, agent, 2, lanes=3, keep=True)
    assert stored.metrics == expected.metrics
    assert [each.door for each in stored.agents] == [each.door for each in expected.agents]


def test_a_job_asks_for_a_gpu_if_its_agent_can_use_one():
    gpus_for = pytest.importorskip("clenvs.suite.engines.ray").gpus_for
    assert [gpus_for(device, 2) for device in (None, "cpu", "auto", "cuda:0")] == [0, 0, 1, 1]
    assert gpus_for("auto", 0) == 0
    with pytest.raises(clenvs.ConfigError, match="has no GPU"):
        gpus_for("cuda", 0)
