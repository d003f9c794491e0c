"""The ``command`` agent."""

import json
import os
import re
import shlex
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import gymnasium as gym
import numpy as np
import psutil
import pytest

import clenvs
from clenvs.cli.main import STOPPED
from clenvs.core.config.errors import RunStoppedError
from clenvs.evaluation.play import understanding
from clenvs.serve.command import program as running
from clenvs.serve.command.home import Home
from clenvs.serve.seat import Seat
from clenvs.suite import runner
from tests.serve import program
from tests.serve.vault import VAULT, Policy
from tests.suite.conftest import Inline

ONE = {"schedule": [clenvs.Phase(0, 1)]}


def command(manner, *more):
    return [sys.executable, "-S", program.__file__, manner, "{url}", *map(str, more)]


def evaluate(argv, env=None, seeds=1, probes=None, **keywords):
    keywords["command"] = argv
    return clenvs.evaluate(
        VAULT, "command", seeds, env_kwargs=env, agent_kwargs=keywords, probes=probes
    )


def play(agent):
    """One instance, in a user's own loop."""
    with gym.make(VAULT) as env:
        (observation, info), done = env.reset(seed=0), False
        while not done:
            action = agent.act(observation, info)
            after, reward, done, cut, info = env.step(action)
            agent.learn(clenvs.Step(observation, action, reward, after, done, cut, info))
            observation = after


def make(argv, **keywords):
    return closing(clenvs.make_agent("command", gym.make(VAULT), command=argv, **keywords))


def has_ended(pid):
    try:
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def eventually(holds):
    for _ in range(3000):
        if holds():
            return True
        time.sleep(0.01)
    return False


def test_each_world_and_each_probe_has_the_home_that_attributes_would_be():
    env = {"schedule": [clenvs.Phase(0, 2)]}
    result = evaluate(command("good"), env, seeds=2, probes=1)
    expected = clenvs.evaluate(VAULT, Policy, 2, env_kwargs=env, probes=1)
    assert result.stateful.tolist() == expected.stateful.tolist() == [[0.75, 1]] * 2
    assert result.stateless.tolist() == expected.stateless.tolist()
    assert result.retention.tolist() == expected.retention.tolist()
    assert result.cost.counts["calls"] == 2  # the check of its memory played none again
    assert result.total_cost.counts["crashes"] == 0  # so it was told how each instance ended
    assert (result.cost.tokens, result.cost.dollars) == (None, None)


def test_the_path_is_new_after_each_wipe_and_kept_across_probes(tmp_path):
    log = tmp_path / "log"
    evaluate(command("locating", log), {"schedule": [clenvs.Phase(0, 2)]}, probes=1)
    _, *stateful, one, other = log.read_text().splitlines()  # the first probe has a blank memory
    assert (len(stateful), len(set(stateful))) == (3, 1)
    assert one != other


def test_a_wipe_moves_the_copy_of_an_agent_that_has_played(tmp_path):
    log = tmp_path / "log"
    with make(command("locating", log)) as agent:
        play(agent)
        result = clenvs.evaluate(VAULT, agent, 1, env_kwargs={"schedule": [clenvs.Phase(0, 2)]})
    assert result.stateless.tolist() == [[1, 1]]  # its notes moved too
    assert len(set(log.read_text().splitlines())) == 1 + 1 + 2


def test_an_outage_stops_a_run_that_goes_on_with_its_notes_and_more_time(
    tmp_path, cli, monkeypatch
):
    monkeypatch.setattr(runner, "LocalEngine", Inline)
    outage, store = tmp_path / "outage", tmp_path / "store"
    run = ["run", VAULT, "--agent", "command", "--seeds", 1, "--out", store]
    run += ["--env-arg", 'schedule=[{"concept": 0, "instances": 2}]']
    run += ["--agent-arg", f"command={shlex.join(command('flaky', outage))}"]
    outage.touch()
    status, _, err = cli(*run)
    assert status == STOPPED
    assert "status 0 without calling a tool, and said: out of credit" in err
    assert "instance 1. If that recurs, mend the program, or have it call begin_instance" in err
    outage.unlink()
    assert cli(*run, "--agent-arg", "timeout=900")[0] == 0
    result = clenvs.load(store)[VAULT, "command"]
    assert (result.stateful.tolist(), result.stateless.tolist()) == ([[0.75, 1]], [[0.75, 0.75]])
    assert result.warnings == ()


def test_a_program_that_never_connects_stops_the_run():
    message = "status 1 without connecting to the server, and said: no key was given"
    with pytest.raises(RunStoppedError, match=message):
        evaluate(command("mute"), ONE)


def test_a_file_in_the_callers_directory_needs_its_full_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("mine.py", "settings"):
        (tmp_path / name).touch()
    with pytest.raises(clenvs.ConfigError, match=r"give mine\.py by its full path: /"):
        make("sh -e mine.py")
    with make("sh mine.py", home=tmp_path):
        pass
    with pytest.raises(RunStoppedError, match="if settings is not a memory, give its full path"):
        evaluate("cat settings", ONE)


def test_a_program_that_hangs_before_it_connects_stops_the_run():
    with pytest.raises(RunStoppedError, match=r"0\.05 s without connecting.*raise timeout"):
        evaluate("sleep 60", ONE, timeout=0.05)


@pytest.mark.filterwarnings("ignore:these results")
def test_what_a_crash_leaves_is_played_with_empty_replies():
    result = evaluate(command("crashing"), ONE)
    assert result.stateful.tolist() == result.stateless.tolist() == [[-0.25]]
    assert (result.cost.counts["crashes"], result.cost.counts["empty_replies"]) == (1, 3)
    assert "empty or not understood" in result.warnings[1]
    assert "max_tokens" not in result.warnings[1]


@pytest.mark.parametrize(("manner", "probes"), [("dying", 1), ("leaving", 0)])
def test_a_program_that_often_fails_is_marked(manner, probes):
    with pytest.warns(clenvs.ReplyWarning):
        result = evaluate(command(manner), ONE, probes=probes)
    found = re.findall(r"instances in ([\w ]+).*higher timeout", "\n".join(result.warnings))
    assert found == ["the stateful arm", *["its probes"] * probes, "the stateless arm"]
    assert result.cost.counts["failed_instances"] == 1


def test_a_rare_failure_is_not_marked_and_the_finding_has_no_count():
    costs = [{"calls": np.array([100]), "failed_instances": np.array([n])} for n in (3, 4, 50)]
    rare, some, many = (understanding.of_program("it", "an arm", each) for each in costs)
    assert rare is None
    assert some == many != rare


def test_the_time_limit_kills_all_that_the_program_started(tmp_path, monkeypatch):
    monkeypatch.setattr(running, "GRACE", 0.05)
    pids, wait = tmp_path / "pids", subprocess.Popen.wait

    def until_it_hangs(process, timeout=None):  # however slowly it starts
        if timeout == 0.01:
            assert eventually(lambda: pids.exists() and pids.read_text())
        return wait(process, timeout)

    monkeypatch.setattr(subprocess.Popen, "wait", until_it_hangs)
    with make(command("hanging", pids), timeout=0.01) as agent:
        play(agent)
        counts = [agent.charges[name] for name in ("timeouts", "crashes", "failed_instances")]
        assert counts == [1, 0, 1]
        assert agent.pop_asides()[-1] == ("output", "[reached the time limit of 0.01 s]")
        assert eventually(lambda: all(map(has_ended, pids.read_text().split())))


def test_an_interrupted_run_kills_its_program(tmp_path, monkeypatch):
    pids = tmp_path / "pids"

    def interrupt(seat):
        assert eventually(lambda: pids.exists() and pids.read_text())
        raise KeyboardInterrupt

    monkeypatch.setattr(Seat, "take", interrupt)
    with pytest.raises(KeyboardInterrupt):
        evaluate(["sh", "-c", f"sleep 60 & echo $$ $! > {pids}; wait"], ONE)
    assert eventually(lambda: all(map(has_ended, pids.read_text().split())))


def test_neither_a_program_nor_what_it_was_lent_outlives_a_run_that_is_killed(tmp_path):
    pid, home, originals = tmp_path / "pid", tmp_path / "its {home}", tmp_path / "originals"
    for folder in (home, originals):
        folder.mkdir()
        (folder / "key").touch()
    (home / "link").symlink_to(originals)
    argv = ["/bin/sh", "-c", f"echo $$ > {pid}; exec sleep 60"]
    code = f"""import runpy, time
home, variables = {str(home)!r}, {{"PATH": {os.defpath!r}}}
runpy.run_path({running.__file__!r})["Program"]({argv}, home, variables, 60, print, [home])
time.sleep(60)"""
    with subprocess.Popen([sys.executable, "-S", "-c", code]) as run:
        assert eventually(lambda: pid.exists() and pid.read_text())
        run.kill()
    assert eventually(lambda: has_ended(pid.read_text()))
    assert (home.exists(), (originals / "key").exists()) == (False, True)


def test_what_a_program_is_given_and_what_is_kept_of_it(tmp_path, monkeypatch):
    key, file = "sk-of-the-variable", '{"token": "of-the-file-0123456789abcdef"}'
    for name, value in {"MY_KEY": key, "SALT": "pepper", "CODEX_HOME": "/elsewhere"}.items():
        monkeypatch.setenv(name, value)
    home, seen = tmp_path / "home", tmp_path / "seen"
    for folder in (home / ".config", seen):
        folder.mkdir(parents=True)
    (home / ".config/key.json").write_text(file)
    argv = command("telling", "{config}", seen, "{prompt}", "{other}")
    with make(argv, home=home, pass_env="MY_KEY") as agent:
        play(agent)
        play(agent)
        folder, (system, output) = agent.folder, agent.pop_asides()
        assert [path.name for path in folder.rglob("*") if path.is_file()] == ["NOTES.md"]
        assert re.fullmatch(r"# NOTES\.md\n\d{3}", agent.memory_text())

    one, other = (json.loads(path.read_text()) for path in seen.iterdir())
    env, url = one["env"], one["argv"][2]
    assert system == ("system", env["CLENVS_PROMPT"])
    assert one["argv"][-2:] == [system.text, "{other}"]
    assert "Open the vault.\n\nOnly tool calls are played" in system.text
    assert output == ("output", '[hidden] {"token": "[hidden]"}\nbye from instance 0')
    assert one["file"] == other["file"] == (home / ".config/key.json").read_text() == file
    assert env["HOME"] == str(folder)
    assert Path(one["cwd"]) == folder.resolve()
    assert env["XDG_CONFIG_HOME"] == str(folder / ".config")
    assert env["MY_KEY"] == key
    assert not env.keys() & {"SALT", "CODEX_HOME"}
    assert one["config"]["mcpServers"]["clenvs"] == {"type": "http", "url": url}
    assert env["CLENVS_URL"] == url
    assert url.split("/")[3] != other["argv"][2].split("/")[3]
    assert one["guess"] == 404
    assert not Path(env["TMPDIR"]).exists()


def test_notes_are_shown_and_caches_are_counted(tmp_path):
    (tmp_path / ".agent").mkdir()
    for name, data in {
        "b.txt": b"second",
        "a.bin": b"\0\1",
        ".agent/memory.md": b"first",
        ".agent/log.jsonl": b"{}",
    }.items():
        (tmp_path / name).write_bytes(data)
    (tmp_path / "link.md").symlink_to(__file__)
    expected = "# .agent/memory.md\nfirst\n\n# b.txt\nsecond\n\n[other files: 2]"
    assert Home(None, []).notes(tmp_path) == expected


@pytest.mark.parametrize("shift", range(9))
def test_a_long_output_keeps_its_ends_and_no_part_of_a_key(tmp_path, monkeypatch, shift):
    monkeypatch.setattr(running, "KEPT", 20)
    monkeypatch.setattr(running, "MARGIN", 9)
    text = "." * shift + "KEY0KEY1," * 20 + "." * shift
    echo = running.Program(["/bin/echo", text], tmp_path, {}, 60, list)
    assert echo.wait() == 0
    head, gap, tail = echo.pop_output(
        lambda text: text.replace("KEY0KEY1", "[hidden]")
    ).splitlines()
    hidden = text.replace("KEY0KEY1", "[hidden]")
    assert (head, tail) == (hidden[:20], hidden[-19:])
    assert gap == f"[{len(text) + 1 - 40} bytes left out]"


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"command": None}, "give command"),
        ({"command": "no-such-agent -p"}, "there is no program 'no-such-agent'"),
        ({"command": "sh 'open"}, "can't read command"),
        ({"command": ["sh", 3]}, "a list of texts"),
        ({"timeout": 0}, "timeout must be"),
        ({"home": "nowhere"}, "home must be a folder"),
        ({"pass_env": "UNSET_KEY=sk-1"}, "that are set: not UNSET_KEY$"),
        ({"pass_env": "HOME"}, "set for each instance"),
    ],
)
def test_a_mistake_is_refused_at_once(keywords, message):
    with pytest.raises(clenvs.ConfigError, match=message):
        clenvs.make_agent("command", gym.make(VAULT), **{"command": "sh", **keywords})
