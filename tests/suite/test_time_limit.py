"""What the time limit stops and what it spares, and the display of what is running."""

import socket
import subprocess
import time
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from numba.core.compiler_lock import global_compiler_lock

import clenvs
from clenvs.core.agent import pulse
from clenvs.core.agent.account import Account
from clenvs.core.agent.place import Place
from clenvs.evaluation.play import progress
from clenvs.suite import activity
from clenvs.suite.engines import watchdog, worker
from clenvs.suite.job import Event, Job
from clenvs.suite.plan import make_plan
from clenvs.suite.spec import read_suite
from tests.toys import DOORS, Latest


def in_c():
    sum(range(10**15))  # holds the GIL, and looks at no signal


def in_a_socket():
    ours, _theirs = socket.socketpair()
    ours.recv(1)


def past_the_interrupt():
    try:
        time.sleep(600)
    except KeyboardInterrupt:
        return


def hang(how, folder):
    """Starts a child in a session of its own, and one whose parent ends."""
    place = Place()
    child = subprocess.Popen(["sleep", "600"], start_new_session=True)
    orphan = subprocess.check_output("sleep 600 >/dev/null & echo $!", shell=True, text=True)
    (folder / "left").write_text(f"{child.pid} {orphan} {place.folder}")
    pulse.enter("playing")
    how()
    yield Event("done", account=Account())


@pytest.mark.parametrize("how", [in_c, in_a_socket, past_the_interrupt])
def test_any_hang_is_stopped_and_placed_and_leaves_nothing(how, tmp_path, monkeypatch):
    monkeypatch.setattr(worker, "GRACE", 1.0 if how is in_c else 60.0)
    with closing(worker.Worker()) as process:
        process.start(partial(hang, how, tmp_path), "mine", 0.1)
        *_, last = process.follow()
    assert last.kind == "failed"
    assert "mine passed the time limit of 0.1 s (--time-limit) while playing, at " in last.message
    assert last.message.endswith(f" in {how.__name__}\n")
    assert (last.account is not None) == (how is past_the_interrupt)
    *children, folder = (tmp_path / "left").read_text().split()
    assert not (tmp_path / folder).exists()
    for _ in range(3000):
        if not any(map(lives, children)):
            break
        time.sleep(0.01)
    assert not any(map(lives, children))


def lives(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def prepare():
    before = pulse.current.beats
    import colorsys  # noqa: F401

    imported = pulse.current.beats - before
    with global_compiler_lock:
        yield Event("progress", played=imported)
    yield Event("done")


def test_a_worker_tells_of_its_imports_and_its_compiling():
    with closing(worker.Worker()) as process:
        process.start(prepare, "mine", None)
        told = [(event.played, event.doing) for event in process.follow() if event.played]
    assert told == [(1, "compiling")]


def test_a_constructor_that_hangs_fails_its_pair_and_mistakes_are_still_named(write_suite):
    def plan(agents):
        return make_plan(replace(read_suite(write_suite(agents)), time_limit=1), baselines=False)

    found = plan('"mine:Stuck", "tests.toys:Latest"')
    assert list(found.broken) == [(DOORS, "mine:Stuck")]
    assert (
        "of 1 s (--time-limit) while being built, at mine.py" in found.broken[DOORS, "mine:Stuck"]
    )
    with pytest.raises(clenvs.ConfigError, match="mine:Logged can't be built from"):
        plan('"mine:Logged"')


@pytest.mark.parametrize(
    ("flags", "words"),
    [(["--time-limit", 5], "goes with --out"), (["--time-limit", 0, "--out", "x"], "above 0")],
)
def test_a_limit_that_cant_hold_is_refused(cli, flags, words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, _, err = cli("run", DOORS, *flags)
    assert (status, words in err) == (2, True)


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(watchdog, "time", clock)
    monkeypatch.setattr(activity, "time", clock)
    return clock


def test_only_silence_counts_and_start_up_has_its_own_allowance(clock):
    watch = watchdog.Watchdog(shared := pulse.Pulse(), 10)

    def after(seconds):
        for _ in range(seconds):
            clock.now += 1
            passed = watch.look()
        return passed

    assert after(600) is None
    assert after(1) == "passed the 600 s that --time-limit allows for starting its worker"
    shared.stage = b"playing"
    for _ in range(4000):  # ten hours
        shared.beats += 1
        assert after(9) is None
    shared.compilers = 1
    assert after(500) is None
    shared.compilers = 0
    clock.now += 1000  # the whole job was suspended
    assert watch.look() is None
    assert after(1) == "passed the time limit of 10 s (--time-limit) while playing"


def test_each_world_of_an_agent_is_timed_apart():
    seen = []

    class Watched(Latest):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            seen.append(pulse.current.beats)

        def act(self, observation, info):
            seen.append(pulse.current.beats)
            return super().act(observation, info)

    clenvs.evaluate(DOORS, Watched, 3, env_kwargs={"schedule": "short"})
    assert len(seen) > 50
    assert all(before < after for before, after in pairwise(seen))


def job(label, seeds):
    return Job(("poker", label), "stateful", np.array(seeds), 0, "", b"", (1, 1), [])


def test_running_jobs_are_listed_with_the_longest_silence_first(clock):
    board, jobs = activity.Activity(), [job("a", [7]), job("b", range(4)), job("c", [0])]
    for each in [*jobs, job("d", [0])]:
        board.queue(each)
    for each in jobs:
        board.hear(each, Event("progress"))
    clock.now = 3700
    board.hear(jobs[0], Event("progress", doing="finishing", silent=1))
    board.hear(jobs[1], Event("progress", doing="playing instance 3", silent=62))
    board.hear(jobs[2], Event("done"))
    assert board.lines() == [
        "b on poker, stateful, 4 worlds (0 to 3): playing instance 3, running for 1:01:40, "
        "silent for 0:01:02",
        "a on poker, stateful, world 7: finishing, running for 1:01:40",
        "1 job waiting for a worker",
    ]


def test_a_log_gets_a_few_lines_ever_more_rarely(capsys):
    gaps = []
    over = SimpleNamespace(wait=lambda gap: gaps.append(gap) or len(gaps) > 7)
    progress._log(SimpleNamespace(percentage=12.5), lambda: [f"job {n}" for n in range(99)], over)
    assert gaps == [30, 60, 120, 240, 480, 600, 600, 600]
    lines = capsys.readouterr().err.splitlines()
    assert lines[0].startswith("clenvs: 12% after 0:00:")
    assert (len(lines), lines[1], lines[8]) == (7 * 9, "  job 0", "  and 92 more")


def test_a_log_says_which_stage_its_percentage_is_of(capsys):
    over = SimpleNamespace(wait=lambda gap: gap > progress.FIRST_GAP)
    progress._log(SimpleNamespace(percentage=12.5), list, over, "tuning")
    assert capsys.readouterr().err.startswith("clenvs: tuning: 12% after")


@pytest.mark.parametrize("terminal", ["0", "1"])
def test_what_is_running_shows_while_nothing_is_reported(terminal, monkeypatch, capsys):
    monkeypatch.setenv("TTY_COMPATIBLE", terminal)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(progress, "FIRST_GAP", 0.01)
    err = ""
    with progress.progress_bar(4, True, lambda: ["[mine] is silent"]):
        for _ in range(3000):
            if "  [mine] is silent" in (err := err + capsys.readouterr().err):
                break
            time.sleep(0.01)
    assert "  [mine] is silent" in err
    assert ("clenvs: 0% after" in err) == (terminal == "0")
