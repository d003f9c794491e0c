import os
import signal
import warnings
from collections import Counter

import pytest

import clenvs
from clenvs import ConfigError
from clenvs.core.config.errors import IncompatibleError, RunStoppedError
from clenvs.suite import runner
from clenvs.suite.accounts import stored_account
from clenvs.suite.choices import AgentChoice, Suite
from clenvs.suite.merging import merge
from clenvs.suite.store import Store
from tests.suite import SHORT, logged, paid, rows, skilled, start, wait_for
from tests.toys import DOORS, Latest

pytestmark = pytest.mark.usefixtures("inline")
MINE, THIRDS = (DOORS, "mine"), "seeds = 6\nbatch_size = 2"
TUNED = f"{THIRDS}\ntune = {{ seeds = 2 }}"


@pytest.fixture
def play(play):
    return lambda agents='"adaptive"', envs=SHORT, **parts: play(agents, envs, **parts)


@pytest.fixture
def array(play, tmp_path):
    """Runs shards of a suite, and counts the lifetimes that they play."""

    def run(*args, of=2, only=None, more=THIRDS, **parts):
        shards = [f"{index}/{of}" for index in only or range(1, of + 1)]
        summaries = [play(*args, shard=shard, more=more, **parts) for shard in shards]
        return [sum((each.missing | each.tuning).values()) for each in summaries]

    return run


@pytest.fixture
def join(cli, tmp_path):
    return lambda *flags: cli("merge", tmp_path / "out", *flags)


def assert_same(folder, tables=("instances",)):
    for table in tables:
        assert rows(folder / "out", table=table) == rows(folder / "whole", table=table)
    ours, theirs = clenvs.load(folder / "out"), clenvs.load(folder / "whole")
    assert {key: ours[key].metrics for key in ours} == {key: theirs[key].metrics for key in theirs}


@pytest.mark.parametrize("indices", [[1, 2], [2, 0, 1]])
def test_merged_shards_equal_one_run(play, array, join, tmp_path, indices):
    suite = f'{skilled()}, "oracle"', f"{SHORT}, {{ id = 'doors', timing = 'random' }}"
    more = f"{THIRDS}\nprobes = 1"
    whole = sum(play(*suite, more=more, out="whole").missing.values())
    played = array(*suite, more=more, of=len(indices), only=indices)
    assert (sum(played), max(played) - min(played) <= 6) == (whole, True)
    status, out, _ = join()
    assert (status, f"added {whole} lifetimes" in out) == (0, True)
    assert_same(tmp_path, ["instances", "probes", "phases", "logs"])
    assert Store(tmp_path / "out").envs == Store(tmp_path / "whole").envs
    assert "added 0 lifetimes" in join()[1]
    assert set(play(*suite, more=more).missing.values()) == {0}


def test_shards_that_are_killed_resumed_and_merged_equal_one_run(write_suite, cli, join, tmp_path):
    suite = write_suite(logged(tmp_path), SHORT, "seeds = 4\nbatch_size = 2")
    cli("suite", suite, "--out", tmp_path / "whole")
    (tmp_path / "log").unlink()
    (tmp_path / "wait-5").touch()
    command = ["suite", suite, "--out", tmp_path / "out", "--workers", 1, "--shard"]
    processes = [start(*command, shard) for shard in ("1/2", "2/2")]
    wait_for(lambda: len(list(tmp_path.glob("waiting.*"))) == 2, processes[0])  # at the same time
    for process in processes:
        os.killpg(process.pid, signal.SIGKILL)
        process.communicate()
    (tmp_path / "wait-5").unlink()
    assert "shard 1/2 is finished" in cli(*command, "1/2")[1]
    status, _, err = join()
    assert (status, "unfinished: 2/2." in err) == (3, True)
    cli(*command, "2/2")
    assert join()[0] == 0
    assert_same(tmp_path)
    assert set(Counter((tmp_path / "log").read_text().splitlines()).values()) == {1}
    assert not list((tmp_path / "out").glob("checkpoints/*/*/state*"))


@pytest.mark.parametrize("shards_first", [True, False])
def test_a_checkpoint_passes_between_shards_and_the_whole(
    play, array, join, tmp_path, interrupted, shards_first
):
    suite = logged(tmp_path), SHORT
    steps = [lambda: array(*suite), lambda: play(*suite, more=THIRDS)]
    with interrupted(15, "progress"):
        steps[not shards_first]()
    if shards_first:
        assert join()[0] == 3
    steps[shards_first]()
    assert set(Counter((tmp_path / "log").read_text().splitlines()).values()) == {1}
    assert join()[0] == 0
    play(*suite, more=THIRDS, out="whole")
    assert_same(tmp_path)


def test_shards_play_only_what_the_store_lacks(play, array, join, tmp_path):
    play('"adaptive", "oracle"', more="seeds = 3\nprobes = 1")
    suite, more = f'"adaptive", {skilled()}', f"{THIRDS}\nprobes = 1"
    assert sum(array(suite, more=more, of=3)) == 3 + 3 + 2 * 3 + 2 * 6
    assert join()[0] == 0
    play('"oracle"', more="seeds = 3\nprobes = 1", out="whole")
    play(suite, more=more, out="whole")
    assert_same(tmp_path, ["instances", "probes"])


def test_tuning_takes_one_array(play, array, join, tmp_path):
    grids = [skilled("grid = { skill = [0, 1] }", label) for label in ("mine", "twin")]
    suite, more = ", ".join([*grids, '"random"']), TUNED
    whole = play(suite, more=more, out="whole")
    assert sum(array(suite, more=more, of=3)) == sum((whole.missing | whole.tuning).values())
    assert join()[0] == 0
    assert_same(tmp_path, ["instances", "tuning.store/instances"])
    assert Store(tmp_path / "out").envs == Store(tmp_path / "whole").envs
    assert array(suite, more=more) == [0, 0]


def grid(points):
    return skilled(f"grid = {{ skill = {points} }}")


@pytest.mark.parametrize(("points", "redo"), [([0, 1], ["mine"]), ([0, 1, 2], [])])
def test_a_merge_misses_the_shard_that_has_tries_to_play(array, join, points, redo):
    array(grid([0, 1]), more=TUNED)
    join()
    assert array(grid(points), more=TUNED, redo=redo, only=[2]) == [0]
    assert "unfinished: 1/2." in join()[2]
    array(grid(points), more=TUNED, redo=redo)
    assert join()[0] == 0


@pytest.mark.parametrize("folders", [["late", "there"], ["there", "too"]])
def test_a_try_fails_in_the_store_until_it_is_mended(play, array, join, tmp_path, folders):
    def agent(names):
        paths = [str(tmp_path / name) for name in names]
        return f'{{ name = "mine:Logged", grid = {{ folder = {paths} }} }}', SHORT

    (tmp_path / "there").mkdir()
    array(*agent(["late", "there"]), more=TUNED)
    assert (join()[0], len(clenvs.load(tmp_path / "out").failures)) == (3, 1)
    for name in folders:
        (tmp_path / name).mkdir(exist_ok=True)
    play(*agent(folders), more=TUNED)
    assert (join()[0], clenvs.load(tmp_path / "out").failures) == (0, {})


@pytest.mark.parametrize(("agent", "more"), [(skilled(), THIRDS), (grid([0, 1]), TUNED)])
def test_a_shard_that_starts_after_a_merge_keeps_the_others_redo(array, join, agent, more):
    how = {"more": more.replace("seeds = 6", "seeds = 2"), "of": 4, "redo": ["mine"]}
    array(agent, only=[1, 2, 3], **how)
    assert join()[0] == 0
    assert array(agent, only=[4, 3], **how) == [0, 0]
    assert join()[0] == 0
    assert sum(array(agent, only=[3], **how)) >= 4  # that redo has ended


def test_no_shard_is_awaited_for_an_agent_whose_try_cant_be_played(array, join):
    array(f'{{ name = "{__name__}:Choosy", grid = {{ fits = [true, false] }} }}', more=TUNED)
    assert join()[0] == 0


class Choosy(Latest):
    def __init__(self, observation_space, action_space, seed, fits):
        if not fits:
            raise IncompatibleError("it doesn't fit")
        super().__init__(observation_space, action_space, seed)


def test_unmerged_shards_are_never_passed_over_in_silence(play, array, join, tmp_path, capsys):
    array(only=[1])
    with pytest.warns(UserWarning, match="run clenvs merge"):
        clenvs.load(tmp_path / "out")
    play(more="seeds = 1")
    assert "run clenvs merge" in capsys.readouterr().err
    assert "unfinished: 2/2." in join()[2]
    with warnings.catch_warnings(action="error"):
        clenvs.load(tmp_path / "out")


def test_shards_of_two_different_runs_do_not_pass_for_one(array, join):
    array(only=[1])
    array('"adaptive", "random"', only=[2])
    assert join()[0] == 3


def gain(folder):
    result = clenvs.load(folder / "out")[MINE]
    return len(result.seeds), result.gain.mean


def test_unmerged_rows_are_not_replaced_unasked(array):
    array(skilled())
    with pytest.raises(ConfigError, match="skill was 1 and is now 0"):
        array(skilled("skill = 0"))


def test_a_redo_in_shards_never_mixes_with_what_it_replaces(array, join, tmp_path, monkeypatch):
    array(skilled())
    assert (join()[0], gain(tmp_path)[1] > 0) == (0, True)
    monkeypatch.setenv("UNSKILLED", "")  # which no setting shows
    first = array(skilled(), redo=["mine"], only=[1])
    assert (join()[0], gain(tmp_path)) == (3, (first[0] // 2, 0))
    assert array(skilled(), redo=["mine"]) == [0, 12 - first[0]]  # the array is sent again
    assert "their merge takes none" in join("--redo", "mine")[2]
    assert (join()[0], gain(tmp_path)) == (0, (6, 0))
    assert sum(array(skilled(), redo=["mine"], of=3)) == 12
    assert (join()[0], gain(tmp_path)) == (0, (6, 0))


def test_a_redo_begun_in_shards_is_finished_without_them(play, array, join, tmp_path):
    (first,) = array(skilled(), redo=["mine"], only=[1])
    join()
    assert first + sum(play(skilled(), more=THIRDS, redo=["mine"]).missing.values()) == 24
    assert (join()[0], gain(tmp_path)[0]) == (0, 6)


@pytest.mark.parametrize("label", ["mine", "doors"])
def test_old_shards_do_not_bring_replaced_rows_back(
    play, array, join, tmp_path, monkeypatch, label
):
    array(skilled())
    join()
    monkeypatch.setenv("UNSKILLED", "")
    play(skilled() if label == "mine" else '"random"', more="seeds = 1", redo=[label])
    assert join()[0] == 3
    array(skilled())
    assert (join()[0], gain(tmp_path)) == (0, (6, 0))


def test_a_baseline_that_is_redone_in_shards_covers_every_stored_world(play, array, join, tmp_path):
    play(skilled(), more="seeds = 8")
    before = clenvs.load(tmp_path / "out")[MINE].metrics
    array('"oracle"', more="seeds = 2\nprobes = 1")
    assert join()[0] == 0
    assert clenvs.load(tmp_path / "out")[MINE].metrics == before


def test_shards_without_a_common_disk(array, cli, play, tmp_path):
    for index in (1, 2):
        array(only=[index], out=f"node{index}")
    statuses = [cli("merge", tmp_path / f"node{n}", "--out", tmp_path / "out")[0] for n in (1, 2)]
    assert statuses == [3, 0]
    play(more=THIRDS, out="whole")
    assert_same(tmp_path)


def test_a_failure_in_a_shard_reaches_the_store_until_it_is_mended(play, array, join, tmp_path):
    suite = logged(tmp_path / "folder"), SHORT
    array(*suite)
    assert join()[0] == 3
    assert list(clenvs.load(tmp_path / "out").failures) == [(DOORS, "logged")]
    (tmp_path / "folder").mkdir()
    play(*suite, more=THIRDS)
    assert (join()[0], clenvs.load(tmp_path / "out").failures) == (0, {})


@pytest.fixture
def pay(tmp_path):
    """Runs language agents, whole or in two shards that it merges, and counts their calls."""

    def run(out, *names, seeds=(0, 2, 4, 6), **limit):
        agents = [AgentChoice(name, f"llm-{name}", paid.MODEL | limit) for name in names]
        suite = Suite([paid.secrets(seeds, batch_size=1)], agents)
        paid.calls.clear()
        for shard in [None] if out == "whole" else ["1/2", "2/2"]:
            runner.run_suite(suite, tmp_path / out, shard=shard)
        for _ in range(0 if out == "whole" else 2):
            merge([tmp_path / out], tmp_path / out)
        return len(paid.calls)

    return run


def spent(folder):
    return stored_account(Store(folder), (paid.SECRETS, "context")).spent["dollars"]


def test_shards_pay_for_a_stateless_arm_once(pay, tmp_path):
    assert pay("whole", "context", "notepad") == pay("out", "context", "notepad")
    assert pay("whole", "playbook") == pay("out", "playbook")
    assert_same(tmp_path, ["instances", "transcripts"])
    assert spent(tmp_path / "out") == pytest.approx(spent(tmp_path / "whole"))


def test_shards_divide_what_is_left_of_a_budget(pay, tmp_path):
    pay("out", "context")
    once, more = spent(tmp_path / "out"), (2, 8, 10, 12, 14)
    with pytest.raises(RunStoppedError, match="this shard's 50% of what was left of max_dollars"):
        pay("out", "context", seeds=more, max_dollars=1.7 * once)
    pay("out", "context", seeds=more, max_dollars=2.2 * once)
    pay("whole", "context", seeds=range(0, 16, 2))
    assert spent(tmp_path / "out") == pytest.approx(spent(tmp_path / "whole"))


def test_run_takes_a_shard(cli, tmp_path):
    command = ["run", "doors", "--seeds", 4, "--out"]
    said = [cli(*command, tmp_path / "out", "--shard", f"{index}/4") for index in range(4)]
    assert [status for status, _, _ in said] == [0] * 4
    assert "has work for 3 shards, and none for 4/4" in said[0][2]
    assert cli("merge", tmp_path / "out")[0] == 0
    cli(*command, tmp_path / "whole")
    assert_same(tmp_path)


@pytest.mark.parametrize(
    "flags",
    ["3/2", "1/0", "2", "/8", "a/b", "1.5/2", "1/1000000", "", "1/2 --json", "1/2 --dry-run"],
)
def test_a_bad_shard_is_refused(cli, tmp_path, flags):
    status, _, err = cli("run", "doors", "--out", tmp_path / "out", "--shard", *flags.split(" "))
    assert (status, "shard" in err, (tmp_path / "out").exists()) == (2, True, False)
