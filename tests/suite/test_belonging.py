"""Rows and checkpoints count only under the settings that made them."""

import json
import os
import shutil
import socket
import threading
from pathlib import Path

import filelock
import numpy as np
import pyarrow.parquet as pq
import pytest

import clenvs
from clenvs import ConfigError
from clenvs.core.config.errors import RunStoppedError
from clenvs.suite import identity, job, store
from clenvs.suite.accounts import stored_account
from clenvs.suite.disk import write_atomically
from clenvs.suite.store import Store
from tests.suite import SHORT, logged, rows, skilled
from tests.suite.conftest import Inline
from tests.toys import DOORS

pytestmark = pytest.mark.usefixtures("inline")
MINE, OTHER = (DOORS, "mine"), "seeds = [4, 5, 6, 7]"


@pytest.fixture
def copy(tmp_path):
    return lambda **how: shutil.copytree(
        tmp_path / "b", tmp_path / "out", dirs_exist_ok=True, **how
    )


def as_released(folder):
    """Take from a store all that release 0.1.0 did not write."""
    for file in folder.rglob("*.parquet"):
        pq.write_table(pq.read_table(file).replace_schema_metadata(), file, store_schema=False)
    manifest = json.loads((folder / "manifest.json").read_text())
    for env in manifest["envs"].values():
        env["settings"].pop("inputs", None)
        for entry in env["agents"].values():
            del entry["unstamped"], entry["settings"]["revision"]
            entry["settings"].pop("inputs", None)
    (folder / "manifest.json").write_text(json.dumps(manifest))


@pytest.mark.parametrize("released", [None, "out", "b"])
def test_stores_copied_together_are_refused(play, tmp_path, copy, released):
    play(f'{skilled()}, "random"')
    play(f'{skilled("skill = 0")}, "random"', more=OTHER, out="b")
    if released:
        as_released(tmp_path / released)
    copy()
    with pytest.raises(ConfigError, match=r"other settings than those of mine.*clenvs merge"):
        clenvs.load(tmp_path / "out")[MINE]
    with pytest.raises(ConfigError, match="copied together"):
        play(skilled("skill = 0"), more="seeds = 8")
    if released != "out":
        assert len(clenvs.load(tmp_path / "out")[DOORS, "random"].seeds) == 8
    play(skilled("skill = 0"), more="seeds = 8", redo=["doors"])
    assert clenvs.load(tmp_path / "out")[MINE].gain.mean == 0


def test_one_table_of_another_store_is_enough(play, tmp_path, copy):
    play(skilled())
    play(skilled("skill = 0"), out="b")  # the same worlds, so it replaces all but the logs
    copy()
    with pytest.raises(ConfigError, match=r"logs.*other settings"):
        clenvs.load(tmp_path / "out")[MINE]


def test_orphans_are_named_and_adopted_only_by_their_own_settings(play, tmp_path, copy):
    play(skilled())
    play('"random"', out="b")
    copy()
    with pytest.warns(UserWarning, match="doesn't name the rows in .*mine"):
        assert list(clenvs.load(tmp_path / "out")) == [(DOORS, "random")]
    with pytest.raises(ConfigError, match="copied together"):
        play(skilled("skill = 0"))
    with pytest.raises(ConfigError, match="copied together"):
        clenvs.evaluate(DOORS, "random", 2).save(tmp_path / "out", label="mine")
    assert Store(tmp_path / "out").entry(MINE) is None
    assert play(skilled()).missing[MINE] == 0


def test_a_warning_goes_with_its_rows(play, tmp_path, copy, monkeypatch):
    play(skilled(), more=OTHER, out="b")
    monkeypatch.setenv("LOGGED", "nan")
    with pytest.warns(UserWarning, match="door"):
        play(skilled())
    copy()
    assert "door" in clenvs.load(tmp_path / "out")[MINE].warnings[0]


def test_a_world_that_is_there_twice_counts_once_or_is_refused(play, tmp_path, copy, monkeypatch):
    play(skilled())
    play(skilled(), more="seeds = 6", out="b")
    copy()
    assert clenvs.load(tmp_path / "out")[MINE].metrics == clenvs.load(tmp_path / "b")[MINE].metrics
    monkeypatch.setenv("UNSKILLED", "")
    play(skilled(), more="seeds = 5", out="b", redo=["mine"])
    copy()
    with pytest.raises(ConfigError, match="twice, with other rewards"):
        clenvs.load(tmp_path / "out")[MINE]


def test_saved_results_copied_together_are_refused(tmp_path, copy):
    clenvs.evaluate(DOORS, "adaptive", [0, 1]).save(tmp_path / "out", label="mine")
    clenvs.evaluate(DOORS, "adaptive", [2, 3]).save(tmp_path / "b", label="mine")
    copy()
    with pytest.raises(ConfigError, match="copied together"):
        clenvs.load(tmp_path / "out")[MINE]


@pytest.mark.parametrize("fault", ["cut", "empty", "flipped", "foreign"])
def test_a_bad_checkpoint_only_restarts_its_job(play, tmp_path, interrupted, capsys, fault):
    def run(out, noise=0.1):
        play(logged(tmp_path), f'{{ id = "doors", schedule = "short", noise = {noise} }}', out=out)

    run("whole")
    for out, noise in (("out", 0.1), ("b", 0.5)):
        with interrupted(5, "progress"):
            run(out, noise)
    ours, theirs = (next((tmp_path / out).rglob("logged*/stateful*")) for out in ("out", "b"))
    data = ours.read_bytes()
    flipped = data[:500] + bytes([data[500] ^ 1]) + data[501:]
    faults = {"cut": data[:100], "empty": b"", "flipped": flipped, "foreign": theirs.read_bytes()}
    ours.write_bytes(faults[fault])
    run("out")
    assert f"the checkpoint {ours}" in capsys.readouterr().err
    assert rows(tmp_path / "out") == rows(tmp_path / "whole")


def test_a_cut_checkpoint_of_the_release_is_told_from_a_whole_one(play, tmp_path):
    play()
    as_released(tmp_path / "out")
    old, whole = Store(tmp_path / "out"), job._pickled({"rewards": np.arange(99.0)})
    path = old._home("checkpoints", key := (DOORS, "adaptive")) / "stateful-000004-0"
    path.parent.mkdir(parents=True)
    for length in (0, 1, 100, len(whole) - 1, len(whole)):
        path.write_bytes(whole[:length])
        assert old.checkpoint(key, path.name) == (whole if length == len(whole) else None)


def test_a_cut_account_is_made_again_from_the_rows(play, tmp_path):
    play(logged(tmp_path), SHORT)
    own, key = Store(tmp_path / "out"), (DOORS, "logged")
    own.save_checkpoint(key, "account", b"")
    os.truncate(next((tmp_path / "out").rglob("account")), 3)
    paid = clenvs.load(tmp_path / "out")[key].total_cost.dollars
    assert stored_account(own, key).spent["dollars"] == paid > 0


def test_a_file_that_is_being_written_is_hidden_from_pyarrow(play, tmp_path, monkeypatch):
    play()
    read = []
    monkeypatch.setattr(os, "fsync", lambda _: read.append(pq.read_table(tmp_path / "out/costs")))
    before = pq.read_table(tmp_path / "out/costs")
    write_atomically(next((tmp_path / "out/costs").glob("*/*")) / "new.parquet", b"PAR1")
    assert read == [before]


def test_a_lock_that_another_host_left_is_named(play, tmp_path, monkeypatch):
    monkeypatch.setattr(filelock, "FileLock", filelock.SoftFileLock)  # as on a disk without flock
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / ".lock").write_text(f"1\nnot-{socket.gethostname()}\n")

    def obey(text, file):
        threading.Timer(0.1, Path(text.rpartition("delete ")[2]).unlink).start()

    monkeypatch.setattr(store, "print", obey, raising=False)
    assert not play().failed


def test_a_tilde_means_one_folder(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    pytest.importorskip("tensorboard")
    outputs = "--out=~/res", "--plot=~/curves.png", "--tensorboard=~/board"
    assert cli("run", "doors", "--seeds", 2, *outputs)[0] == 0
    assert cli("merge", "~/res", "--out=~/all")[0] == 0
    assert [path.name for path in tmp_path.iterdir()] == ["home"]
    assert set(os.listdir("home")) >= {"res", "all", "curves.png", "board"}
    results = clenvs.load("home/res")
    monkeypatch.chdir("home")
    assert len(results[DOORS, "adaptive"].seeds) == 2


@pytest.mark.parametrize("spelling", ['"~/w.bin"', '["~/w.bin"]', '{ first = "~/w.bin" }'])
def test_an_edit_to_a_file_is_refused_however_it_is_named(play, tmp_path, monkeypatch, spelling):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "w.bin").write_text("1")
    play(agent := skilled(f"weights = {spelling}"))
    (tmp_path / "w.bin").write_text("22")
    with pytest.raises(ConfigError, match="the files of weights have changed"):
        play(agent)


def test_a_file_that_the_run_makes_is_no_input(play, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for seeds in (1, 2, 3):
        assert play(skilled('weights = "~/log"'), more=f"seeds = {seeds}").missing[MINE] == 2
        (tmp_path / "log").write_text("line\n" * seeds)


def write_images(folder, seed):
    folder.mkdir(exist_ok=True)
    arrays = np.random.default_rng(seed).integers(256, size=(120, 4, 4)), np.arange(120) % 4
    for part in ("train", "t10k"):
        for kind, array in zip(("images-idx3", "labels-idx1"), arrays, strict=True):
            header = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes()
            (folder / f"{part}-{kind}-ubyte").write_bytes(header + array.astype("u1").tobytes())


@pytest.fixture
def stream(play, tmp_path):
    write_images(tmp_path / "idx", 0)
    env = f'id = "splitmnist", data = "{tmp_path / "idx"}", tasks = 2, batch_size = 10, epochs = 1'
    return lambda seeds: play('"random"', f"{{ {env} }}", more=f"seeds = {seeds}\nprobes = 1")


def test_changed_images_in_a_folder_are_refused(stream, tmp_path):
    stream(1)
    (tmp_path / "idx" / "notes.txt").touch()
    stream(2)
    write_images(tmp_path / "idx", 1)
    with pytest.raises(ConfigError, match="the files of data have changed"):
        stream(3)


def test_a_store_of_the_release_goes_on_with_its_folder(stream, tmp_path, capsys):
    stream(1)
    as_released(tmp_path / "out")
    manifest = json.loads((path := tmp_path / "out" / "manifest.json").read_text())
    (entry,) = manifest["envs"]["CL/SplitMNIST-v0"]["agents"].values()
    entry["settings"]["revision"] = clenvs.agents.Random.revision
    path.write_text(json.dumps(manifest))
    stream(2)
    assert "no hash of the files of data yet" in capsys.readouterr().err
    assert [len(each.seeds) for each in clenvs.load(tmp_path / "out").values()] == [2]
    write_images(tmp_path / "idx", 1)
    with pytest.raises(ConfigError, match="the files of data have changed"):
        stream(3)


@pytest.mark.parametrize("edited", ["data", "mine.py"])
def test_an_edit_while_the_command_runs_stops_it(play, stream, tmp_path, monkeypatch, edited):
    def submit(engine, job):
        engine.job = job
        write_images(tmp_path / "idx", 1)
        with (tmp_path / "mine.py").open("a") as file:
            file.write("RATE = 2\n")

    monkeypatch.setattr(job, "_IMPORTED", set())
    monkeypatch.setattr(Inline, "submit", submit)
    with pytest.raises(RunStoppedError, match=f"{edited} is not what it was"):
        stream(1) if edited == "data" else play(skilled())
    assert not clenvs.load(tmp_path / "out")


@pytest.mark.parametrize(
    ("agent", "keyword", "value"),
    [
        ("clenvs.agents.llm:LanguageAgent", "model", "hf:{}"),
        ("clenvs.serve.command.agent:CommandAgent", "command", "python {}/play.py"),
    ],
)
def test_a_models_folder_and_a_programs_script_are_watched(tmp_path, agent, keyword, value):
    seen = []
    for content in ("1", "22"):
        (tmp_path / "play.py").write_text(content)
        seen.append(identity.of_code(agent, {keyword: value.format(tmp_path)}))
    assert identity.difference(*seen) == f"the files of {keyword} have changed"
