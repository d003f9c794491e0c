import errno
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import clenvs
from clenvs import ConfigError
from clenvs.core.agent.account import Account
from clenvs.core.config.errors import RunStoppedError
from clenvs.suite.accounts import save_account, stored_account
from clenvs.suite.merging import merge
from clenvs.suite.store import Store
from tests.suite import rows, skilled
from tests.toys import DOORS

pytestmark = pytest.mark.usefixtures("inline")
MINE, OTHER = (DOORS, "mine"), "seeds = [4, 5, 6, 7]"


@pytest.fixture
def join(tmp_path):
    return lambda *names, **how: merge([tmp_path / name for name in names], tmp_path / "out", **how)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


def test_stores_that_overlap_give_each_world_once(play, join, tmp_path):
    play(skilled(), more="seeds = [3, 0, 1]\nprobes = 1", out="a")
    play(f'{skilled()}, "random"', more="seeds = [5, 1, 2]\nprobes = 1", out="b")
    before = contents(tmp_path / "a") | contents(tmp_path / "b")
    join("a", "b")
    assert contents(tmp_path / "a") | contents(tmp_path / "b") == before
    play(skilled(), more="seeds = [0, 1, 2, 3, 5]\nprobes = 1", out="whole")
    play('"random"', more="seeds = [1, 2, 5]\nprobes = 1", out="whole")
    for table in ("instances", "probes", "logs"):
        assert rows(tmp_path / "out", table=table) == rows(tmp_path / "whole", table=table)
    ours, theirs = (clenvs.load(tmp_path / name)[MINE] for name in ("out", "whole"))
    assert (ours.metrics, ours.cost.steps) == (theirs.metrics, theirs.cost.steps)
    assert np.array_equal(ours.logs["door"], theirs.logs["door"])


@pytest.mark.parametrize(
    ("change", "cause", "label"),
    [
        ({"agents": skilled("skill = 0")}, "skill was 1 and is now 0", "mine"),
        ({"envs": '{ id = "doors", noise = 0.5 }'}, "noise was not set", "doors"),
        ({"envs": '{ id = "doors", noise = 0.5 }'}, "noise was not set", "mine"),
    ],
)
def test_other_settings_are_refused_before_a_write(play, join, tmp_path, change, cause, label):
    play(skilled())
    play('"random"', out="a", envs=change.get("envs", '"doors"'))
    play(**{"agents": skilled(), **change}, more=OTHER, out="b")
    before = contents(tmp_path / "out")
    with pytest.raises(ConfigError, match=f"{cause}.*--redo"):
        join("a", "b")
    with pytest.raises(ConfigError, match="label to redo"):
        join("a", redo=["mine"])
    assert contents(tmp_path / "out") == before
    join("b", redo=[label])
    assert clenvs.load(tmp_path / "out")[MINE].metrics == clenvs.load(tmp_path / "b")[MINE].metrics


def test_a_redo_drops_only_what_it_replaces(play, join, tmp_path):
    play(skilled(), '"doors", { id = "doors", label = "loud", noise = 1 }')
    play(skilled("skill = 0"), more="seeds = 2", out="a")
    with pytest.raises(ConfigError, match="others need them"):
        join("a", redo=["oracle"])
    join("a", redo=["mine"])
    worlds = {key[0]: len(each.seeds) for key, each in clenvs.load(tmp_path / "out").items()}
    assert worlds == {DOORS: 2, "loud": 4}


def test_what_the_manifests_say_comes_along(play, join, tmp_path):
    play(skilled())
    play(skilled(), '{ id = "doors", ranked_by = "reward" }', more=OTHER, out="a")
    for name, digest in (("out", "one model"), ("a", "another")):
        store = Store(tmp_path / name)
        store.entry(MINE)["stateless_digest"] = digest
        store.mark(MINE, (f"found in {name}",))
        save_account(store, MINE, Account(answers={name: "paid for"}))
        store.save_checkpoint(MINE, "stateful-000009-0", name.encode())
    store.save_checkpoint(MINE, "stateful-000008-0", b"earlier")
    os.utime(next((tmp_path / "a").rglob("stateful-000008-0")), (1, 1))
    Store(tmp_path / "out").save_checkpoint(MINE, "stateful-000008-0", b"later")
    join("a")
    results = clenvs.load(tmp_path / "out")
    assert results[MINE].warnings == ("found in out", "found in a")
    assert (results.ranked_by(DOORS), results.store.entry(MINE)["stateless_digest"]) == (
        "reward",
        None,
    )
    assert stored_account(results.store, MINE).answers.keys() == {"out", "a"}
    assert results.store.checkpoint(MINE, "stateful-000008-0") == b"later"
    assert results.store.checkpoint(MINE, "stateful-000009-0") == b"a"


def test_rows_that_a_manifest_does_not_name_are_refused(play, join, tmp_path):
    play(skilled())
    play('"random"', out="b")
    shutil.copytree(tmp_path / "b", tmp_path / "out", dirs_exist_ok=True)
    play(skilled("skill = 0"), out="a")
    with pytest.raises(ConfigError, match="copied together"):
        join("a")
    with pytest.raises(ConfigError, match="doesn't name the rows"):
        merge([tmp_path / "out"], tmp_path / "b")


def test_a_saving_that_was_cut_short_is_left_behind(join, tmp_path):
    for seeds in ([0, 1], [2, 3]):
        clenvs.evaluate(DOORS, "random", seeds).save(tmp_path / "a", label="mine", extend=True)
    next((tmp_path / "a").glob("instances/*/*/stateless-000002*")).unlink()
    join("a")
    assert {row[3] for row in rows(tmp_path / "out")} == {0, 1}


def test_a_world_with_two_outcomes_takes_the_users_word(play, join, tmp_path, monkeypatch):
    play(skilled(), out="a")
    monkeypatch.setenv("UNSKILLED", "")
    play(skilled(), more="seeds = 6", out="b")
    with pytest.raises(ConfigError, match="--keep-first"):
        join("a", "b")
    join("a", "b", keep_first=True)
    result = clenvs.load(tmp_path / "out")[MINE]
    assert (result.stateful != result.stateless).any(axis=1).tolist() == [True] * 4 + [False] * 2


@pytest.mark.parametrize("order", ["ab", "ba"])
def test_a_baseline_gives_way_to_one_that_was_probed(play, join, tmp_path, order):
    play(skilled(), out="a")
    play('"oracle"', more="seeds = 2\nprobes = 1", out="b")
    with pytest.raises(ConfigError, match="only the others' were probed"):
        join(*order)
    play('"oracle"', more="seeds = 4\nprobes = 1", out="b")
    for name in order:
        join(name)
    results = clenvs.load(tmp_path / "out")
    assert results[MINE].metrics == clenvs.load(tmp_path / "a")[MINE].metrics
    assert results[DOORS, "oracle"].retention is not None


def test_saved_results_join_on_the_users_word_with_their_agents(join, tmp_path):
    for name, seeds in (("a", [0, 1]), ("b", [1, 2, 3])):
        clenvs.evaluate(DOORS, "tests.toys:Latest", seeds, keep=True).save(
            tmp_path / name, label="mine"
        )
    with pytest.raises(ConfigError, match="--extend"):
        join("a", "b")
    assert join("a", "b", extend=True).lifetimes == 8
    ours = clenvs.load(tmp_path / "out")[MINE]
    whole = clenvs.evaluate(DOORS, "tests.toys:Latest", 4, keep=True)
    assert ours.metrics == whole.metrics
    assert [agent.door for agent in ours.agents] == [agent.door for agent in whole.agents]


def test_a_store_of_the_release_is_merged_whole(join, tmp_path):
    shutil.copytree(Path(__file__).parent / "stores" / "format-1", tmp_path / "a")
    join("a")
    ours, theirs = clenvs.load(tmp_path / "out"), clenvs.load(tmp_path / "a")
    assert [(key, ours[key].metrics) for key in ours] == [(k, theirs[k].metrics) for k in theirs]
    assert ours.failures == theirs.failures
    for table in ("instances", "costs", "transcripts"):
        assert rows(tmp_path / "out", table=table) == rows(tmp_path / "a", table=table)


def test_a_merge_that_stops_at_any_write_goes_on(play, join, tmp_path, monkeypatch):
    play(skilled(), out="a")
    clenvs.evaluate(DOORS, "random", 2).save(tmp_path / "a")
    room = stops = 0

    def fsync(descriptor):
        nonlocal room
        if (room := room - 1) < 0:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fsync)
    while room < 1:
        room, stops = stops, stops + 1
        try:
            join("a")
        except RunStoppedError:
            continue
    assert stops > 6
    assert rows(tmp_path / "out") == rows(tmp_path / "a")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [("a a", "give --out"), ("a", "has no shards"), ("nowhere --out out", "is not a store")],
)
def test_a_mistake_is_named(play, cli, tmp_path, monkeypatch, arguments, cause):
    play(out="a")
    monkeypatch.chdir(tmp_path)
    status, _, err = cli("merge", *arguments.split())
    assert (status, cause in err, (tmp_path / "out").exists()) == (2, True, False)
