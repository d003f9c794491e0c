import os
import shutil
import signal
from collections import Counter

import pytest

import clenvs
from clenvs import ConfigError
from clenvs.core.config.errors import RunStoppedError
from clenvs.suite import runner
from clenvs.suite.accounts import stored_account
from clenvs.suite.choices import AgentChoice, Suite
from clenvs.suite.merging import merge
from clenvs.suite.store import Store
from tests.suite import SHORT, logged, paid, rows, skilled, start, wait_for
from tests.toys import DOORS

pytestmark = pytest.mark.usefixtures("inline")
MINE, THIRDS = (DOORS, "mine"), "seeds = 6\nbatch_size = 2"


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
    assert {key: ours[key].figures for key in ours} == {key: theirs[key].figures for key in theirs}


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
    join()
    shutil.rmtree(tmp_path / "out" / "shards")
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
    suite, more = ", ".join([*grids, '"random"']), f"{THIRDS}\ntune = {{ seeds = 2 }}"
    whole = play(suite, more=more, out="whole")
    assert sum(array(suite, more=more, of=3)) == sum((whole.missing | whole.tuning).values())
    assert join()[0] == 0
    assert_same(tmp_path, ["instances", "tuning.store/instances"])
    assert Store(tmp_path / "out").envs == Store(tmp_path / "whole").envs
    shutil.rmtree(tmp_path / "out" / "shards")
    assert array(suite, more=more) == [0, 0]


def test_unmerged_shards_are_never_passed_over_in_silence(play, array, join, tmp_path, capsys):
    array()
    with pytest.raises(ConfigError, match="run clenvs merge"):
        clenvs.load(tmp_path / "out")
    join()
    array(more="seeds = 8\nbatch_size = 2", only=[1])
    with pytest.warns(UserWarning, match="run clenvs merge"):
        clenvs.load(tmp_path / "out")
    play()
    assert "run clenvs merge" in capsys.readouterr().err
    assert "unfinished: 2/2." in join()[2]


def test_shards_of_two_different_runs_do_not_pass_for_one(array, join):
    array(only=[1])
    array('"adaptive", "random"', only=[2])
    assert join()[0] == 3


def test_a_redo_in_shards(array, join, tmp_path, monkeypatch):
    array(skilled())
    join()
    with pytest.raises(ConfigError, match="skill was 1 and is now 0"):
        array(skilled("skill = 0"))
    monkeypatch.setenv("UNSKILLED", "")
    assert sum(array(skilled(), redo=["mine"])) == 12
    assert sum(array(skilled(), redo=["mine"])) == 0  # the array is sent again
    assert "other rewards of mine" in join()[2]
    assert join("--redo", "mine")[0] == 0
    assert clenvs.load(tmp_path / "out")[MINE].gain.mean == 0
    assert sum(array(skilled(), redo=["mine"])) == 12


def test_a_failure_in_a_shard_reaches_the_store(array, join, tmp_path):
    array('"mine:Fragile", "adaptive"')
    assert join()[0] == 3
    with pytest.warns(UserWarning, match="unfinished"):
        assert list(clenvs.load(tmp_path / "out").failures) == [(DOORS, "mine:Fragile")]


def test_shards_share_stateless_arms_and_divide_a_budget(tmp_path):
    def run(out, shard=None, **limit):
        names = "llm-context", "llm-notepad"
        agents = [AgentChoice(name, name, paid.MODEL | limit) for name in names]
        suite = Suite([paid.secrets((0, 2, 4, 6), batch_size=1)], agents)
        paid.calls.clear()
        runner.run_suite(suite, tmp_path / out, shard=shard)
        return len(paid.calls)

    assert run("whole") == run("out", "1/2") + run("out", "2/2")
    for _ in range(2):
        merge([tmp_path / "out"], tmp_path / "out", redo=["llm-notepad"])
    assert_same(tmp_path, ["instances", "transcripts"])
    key = paid.SECRETS, "llm-context"
    ours, theirs = (stored_account(Store(tmp_path / out), key).spent for out in ("out", "whole"))
    assert ours == pytest.approx(theirs)
    with pytest.raises(RunStoppedError, match="this shard's 50% of max_dollars"):
        run("tight", "1/2", max_dollars=0.7 * theirs["dollars"])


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
