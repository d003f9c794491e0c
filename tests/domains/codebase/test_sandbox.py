"""The guards around edited code. Every file and server that they protect here is the test's own."""

import marshal
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gymnasium as gym
import pytest

from clenvs import ConfigError, SandboxWarning
from clenvs.core.config import notices
from clenvs.domains.codebase import sandbox
from clenvs.domains.codebase.sandbox import Limits, Request, Sandbox


def request(body):
    source = "import os, sys\ndef run(command, sample):\n" + textwrap.indent(body, "    ")
    return Request({"job": ("job.py", source)}, {}, "job", ("go",), (marshal.dumps(2),))


def result(box, body):
    reply = box.run(request(body))
    return reply.failure or reply.results[0][0]


def started(mode, **limits):
    box = Sandbox(mode, Limits(**limits))
    try:
        box.containment()
    except ConfigError:
        pytest.skip("bubblewrap does not work here")
    return box


@pytest.fixture(scope="module", params=["process", "bubblewrap"])
def box(request):
    box = started(request.param, cpu_seconds=0.3)
    yield box
    assert result(box, "return sample * 21") == 42
    box.close()


def test_code_runs_in_another_process_with_a_clean_environment(monkeypatch, box):
    monkeypatch.setenv("CLENVS_TEST_SECRET", "x")
    box.close()
    assert result(box, "return os.getpid()") != os.getpid()
    allowed = {"PYTHONHASHSEED", "PYTHONUTF8", "LC_ALL", "LD_LIBRARY_PATH", "PWD"}
    names = result(box, "return [name for name in os.environ if name[0] != '_']")
    assert set(names) <= allowed
    assert result(box, "import numpy").startswith("ModuleNotFoundError")


def test_hashes_are_the_same_in_every_server(box):
    first = result(box, "return hash('word')")
    box.close()
    assert result(box, "return hash('word')") == first


def test_an_edit_of_the_same_size_takes_effect_at_once(box):
    assert [result(box, f"return {digit}") for digit in range(3)] == [0, 1, 2]


@pytest.mark.parametrize(
    ("body", "outcome"),
    [
        ("while True: pass", "ran out of time"),
        ("return 'x' * 10**6", "gave too much output"),
        ("os._exit(0)", "ended before the tests did"),
        ("sys.exit(0)", "SystemExit: 0"),
        ("return run(command, sample)", "RecursionError"),
        ("with open('big', 'wb') as file: file.write(bytes(2**21))", "OSError"),
        ("os.fork()", "PermissionError"),
        ("import subprocess", "PermissionError"),
        ("return input()", "EOFError"),
        ("return (", "SyntaxError"),
    ],
)
def test_code_that_misbehaves_is_stopped_and_the_sandbox_goes_on(box, body, outcome):
    assert result(box, body).startswith(outcome)
    assert result(box, "return sample") == 2


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_memory_is_limited(box):
    assert result(box, "return len(bytearray(2**30))").startswith("MemoryError")


@pytest.mark.parametrize("mode", ["process", "bubblewrap"])
def test_code_that_sleeps_is_stopped_by_the_clock(mode):
    box = started(mode, wall_seconds=0.2)
    assert result(box, "import time; time.sleep(60)") == "ran out of time"
    box.close()


def test_printing_is_capped_and_is_not_a_result(box):
    reply = box.run(request("print('[[[4]], \"\"]' * 10**4); os.write(1, b'f'); return 3"))
    assert (reply.results, len(reply.printed)) == ([[3]], 2000)


def test_nothing_survives_a_run(box):
    leave = "import json; json.note = os.environ['NOTE'] = 'x'; os.mkdir('d'); open('d/n', 'w')"
    look = "import json; return [hasattr(json, 'note'), 'NOTE' in os.environ, os.listdir()]"
    assert result(box, leave + "; return os.listdir()") == ["d"]
    assert result(box, look) == [False, False, []]


def test_edited_code_never_shares_a_process_with_generated_code(box):
    marked = request("import json; json.runs = getattr(json, 'runs', 0) + 1; return json.runs")
    runs = [box.run(marked, is_generated).results[0][0] for is_generated in (1, 1, 0, 0, 1)]
    assert runs == [1, 2, 1, 1, 1]


def test_files_outside_the_project_are_out_of_reach(box, tmp_path):
    kept, new = tmp_path / "kept.txt", tmp_path / "new.txt"
    kept.write_text("private")
    for body in (
        f"return open({str(kept)!r}).read()",
        f"return os.listdir({str(tmp_path)!r})",
        f"open({str(new)!r}, 'w')",
        f"os.remove({str(kept)!r})",
        f"os.symlink({str(kept)!r}, 'link'); return open('link').read()",
    ):
        assert result(box, body).startswith(("PermissionError", "FileNotFoundError"))
    assert [path.read_text() for path in tmp_path.iterdir()] == ["private"]


def test_a_server_on_this_machine_is_out_of_reach(box):
    with socket.create_server(("127.0.0.1", 0)) as server:
        body = f"import socket; socket.socket().connect({server.getsockname()})"
        assert result(box, body).startswith(("PermissionError", "ConnectionRefused", "OSError"))
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_a_server_that_died_is_replaced(box):
    result(box, "return 1")
    os.killpg(box._server.pid, 9)
    box._server.wait()
    assert result(box, "return 1") == 1


def test_threads_take_turns(box):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda n: result(box, f"return {n}"), range(12))) == list(range(12))


@pytest.mark.parametrize(
    "body", [b"", b"7", b'[[], ""]', b'[[5], ""]', b'[[[]], ""]', b"[" * 10**5]
)
def test_a_malformed_reply_is_a_failure(body):
    assert sandbox._decoded(body, 1).failure


@pytest.fixture
def bwrap(tmp_path, monkeypatch):
    """Leaves no bubblewrap on the path but the script that it is given."""

    def install(script):
        (tmp_path / "bwrap").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "bwrap").chmod(0o755)

    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(notices, "SAID", [])
    return install


BLOCKED = "bwrap: setting up uid map: Permission denied"


@pytest.mark.filterwarnings("error::clenvs.SandboxWarning")
@pytest.mark.parametrize(
    ("script", "cause"),
    [(None, "not on the PATH"), ("exit 1", "no cause"), (f"echo {BLOCKED} >&2", BLOCKED)],
)
def test_without_a_working_bubblewrap_auto_falls_back_and_says_why_once(bwrap, script, cause):
    if script:
        bwrap(script)
    box, chosen = Sandbox("auto"), Sandbox("process")
    assert box.containment() == "process"
    assert box.run(request("return 1"), is_generated=True).results == [[1]]
    assert result(chosen, "return 1") == 1
    for _ in range(2):  # as an error, it keeps the code from running
        with pytest.raises(SandboxWarning):
            result(box, "return 1")
    with pytest.warns(SandboxWarning, match=f"without bubblewrap.*{cause}"):
        assert result(box, "return 1") == 1
    box.close()
    assert result(box, "return 2") == 2
    box.close()
    chosen.close()
    with pytest.raises(ConfigError, match=f"user namespaces.*{cause}"):
        Sandbox("bubblewrap").containment()


def test_a_suite_says_it_once_for_all_its_workers(bwrap, tmp_path):
    bwrap(f"echo {BLOCKED} >&2")
    (tmp_path / "suite.toml").write_text(
        'envs = [{ id = "codebasehard", schedule = [{ concept = 0, instances = 1 }] }]\n'
        'agents = ["heuristic"]\nseeds = 2\nbatch_size = 1'
    )
    command = ["suite", tmp_path / "suite.toml", "--out", tmp_path / "out", "--workers", "2"]
    done = subprocess.run(
        [sys.executable, "-m", "clenvs", *command], capture_output=True, text=True
    )
    assert (done.returncode, done.stderr.count(BLOCKED)) == (0, 1), done.stderr


def test_a_bubblewrap_that_lacks_size_is_used_all_the_same(request):
    started("bubblewrap").close()
    real = shutil.which("bwrap")
    request.getfixturevalue("bwrap")(
        f'case "$*" in *--size*) echo bwrap: Unknown option --size >&2;; *) exec {real} "$@";; esac'
    )
    box = Sandbox("auto")
    assert box.containment() == "bubblewrap"
    assert result(box, f"return os.path.exists({__file__!r})") is False
    box.close()


def test_an_unknown_sandbox_is_a_config_error():
    with pytest.raises(ConfigError, match="did you mean 'bubblewrap'"):
        gym.make("CL/Codebase-v0", sandbox="bubblewarp")


@pytest.mark.parametrize("mode", ["auto", "process"])
def test_no_process_or_file_outlives_close(mode, tmp_path, monkeypatch):
    sandbox.shared(mode).close()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    env = gym.make("CL/CodebaseText-v0", sandbox=mode)
    env.reset(seed=0)
    env.step(f"edit {env.unwrapped.truth()['bug_path']} 1 print({str(tmp_path)!r})")
    env.step("test")
    group = sandbox.shared(mode)._server.pid
    assert any(tmp_path.iterdir()) == (env.unwrapped.containment() == "process")
    env.close()
    assert not any(tmp_path.iterdir())
    with pytest.raises(ProcessLookupError):
        os.killpg(group, 0)


def test_a_host_that_is_killed_leaves_no_folder():
    box = Sandbox("process")
    result(box, "return 1")
    folder, server = Path(box._scratch.name), box._server
    server.stdin.close()  # all that the server sees of its host's death
    server.wait(30)
    assert not folder.exists()
    box._stop(kill=True)


def test_daemon_workers_run_tests_while_their_parent_has_a_server(text):
    report, _ = text.reset(seed=5)
    here = text.step("test")[0]
    make = [lambda: gym.make("CL/CodebaseText-v0")]
    envs = gym.vector.AsyncVectorEnv(make, context="fork")
    assert envs.reset(seed=5)[0] == (report,)
    path = text.unwrapped.truth()["bug_path"]
    envs.step([f"write {path}\n{text.unwrapped.files()[path]}# a change that no cache knows"])
    assert envs.step(["test"])[0][0].splitlines()[:-1] == here.splitlines()[:-1]
    envs.close()
    assert result(sandbox.shared("auto"), "return 1") == 1


def test_a_server_knows_when_a_run_has_left_a_process_behind(tmp_path):
    (tmp_path / "left" / "over").mkdir(parents=True)
    script = (
        "import runpy, subprocess, sys\n"
        "cleared = runpy.run_path(sys.argv[1])['_cleared']\n"
        "stray = subprocess.Popen(['cat'], stdin=subprocess.PIPE)\n"
        "print(cleared(sys.argv[2]))\n"
        "stray.communicate()\n"
        "print(cleared(sys.argv[2]))"
    )
    command = [sys.executable, "-c", script, sandbox._WORKER, tmp_path]
    assert subprocess.check_output(command, text=True).split() == ["False", "True"]
    assert not any(tmp_path.iterdir())
