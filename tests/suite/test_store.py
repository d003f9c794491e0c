import errno
import json
import os
import sys
from pathlib import Path

import numpy as np
import pandas
import polars
import pytest

import clenvs
from clenvs import ConfigError
from clenvs.core.config.errors import RunStoppedError
from clenvs.suite import job
from clenvs.suite.store import Store
from tests.suite import rows
from tests.toys import DOORS, Doors, First, Latest

pytestmark = pytest.mark.usefixtures("inline")

COLUMNS = ["env", "agent", "arm", "seed", "instance", "concept", "reward"]


def test_load_gives_back_what_evaluate_gives(play, tmp_path):
    play(
        envs='{ id = "doors", schedule = "gradual" }',
        more="seeds = [7, 2, 5]\nprobes = 2\nbatch_size = 2",
    )
    results = clenvs.load(tmp_path / "out")
    expected = clenvs.evaluate(
        DOORS, "adaptive", [2, 5, 7], env_kwargs={"schedule": "gradual"}, probes=2
    )
    assert list(results) == [(DOORS, "adaptive")]
    stored = results["doors", "adaptive"]
    assert (stored.terms, stored.metrics) == (expected.terms, expected.metrics)
    assert np.array_equal(stored.retention, expected.retention)
    assert stored.total_cost.steps == expected.total_cost.steps
    lines = rows(tmp_path / "out", "agent = 'adaptive' AND arm = 'stateful'")
    assert [line[-2:] for line in lines] == list(
        zip(expected.concepts.flat, expected.stateful.flat, strict=True)
    )
    with pytest.raises(KeyError, match="did you mean"):
        results[DOORS, "adaptiv"]


def test_other_libraries_read_it(play, tmp_path):
    play()
    frame = pandas.read_parquet(tmp_path / "out" / "instances")
    assert (list(frame.columns), len(frame)) == (COLUMNS, 4 * 4 * 40)
    assert polars.read_parquet(tmp_path / "out/instances/**/*.parquet").shape == frame.shape
    manifest = json.loads((tmp_path / "out" / "manifest.json").read_text())
    assert (manifest["format"], manifest["version"]) == (1, clenvs.__version__)
    assert manifest["envs"][DOORS]["settings"]["revision"] == 1


def test_only_what_is_missing_is_played(play, tmp_path):
    play()
    assert set(play().missing.values()) == {0}
    missing = play('"adaptive", "oracle", "random"', more="seeds = 6").missing
    expected = {"heuristic": 2, "oracle": 2 + 6, "adaptive": 2 * 2, "random": 2 * 6}
    assert missing == {(DOORS, agent): count for agent, count in expected.items()}
    play('"adaptive", "oracle", "random"', more="seeds = 6", out="whole")
    assert rows(tmp_path / "out") == rows(tmp_path / "whole")


def test_run_adds_to_the_same_store(play, cli, tmp_path):
    play()
    command = ["run", "doors", "--agent", "tests.toys:Latest", "--seeds", "[5,1]", "--json"]
    stored = json.loads(cli(*command, "--out", tmp_path / "out", "--label", "latest")[1])
    assert stored["normalized_gain"] == json.loads(cli(*command)[1])["normalized_gain"]
    assert [agent for _, agent in clenvs.load(tmp_path / "out")] == ["adaptive", "latest"]


@pytest.mark.parametrize(
    ("change", "cause", "label"),
    [
        ({"envs": '{ id = "doors", noise = 0.5 }'}, "noise was not set and is now 0.5", DOORS),
        ({"envs": '{ id = "doors", stretch = 2 }'}, "stretch was 1.0 and is now 2.0", "doors"),
        ({"more": "seeds = 4\nprobes = 1"}, "probes was 0 and is now 1", "adaptive"),
        ({"agents": '{ name = "random", label = "adaptive" }'}, "name was 'adaptive'", "adaptive"),
    ],
)
def test_changed_settings_are_refused_until_redone(play, tmp_path, change, cause, label):
    play()
    before = rows(tmp_path / "out")
    with pytest.raises(ConfigError, match=f"{cause}.*--redo"):
        play(**change)
    assert rows(tmp_path / "out") == before
    play(**change, redo=[label])
    play(**change, out="fresh")
    assert rows(tmp_path / "out") == rows(tmp_path / "fresh")


def test_an_edit_a_revision_and_a_newer_format_are_refused(play, tmp_path, monkeypatch):
    agent = f'{{ name = "mine:Logged", folder = "{tmp_path}" }}'
    play(agent)
    with (tmp_path / "mine.py").open("a") as file:
        file.write("RATE = 2\n")
    with pytest.raises(ConfigError, match=r"mine\.py has been edited"):
        play(agent)
    with pytest.raises(ConfigError, match="did you mean 'adaptive'"):
        play(redo=["adaptve"])
    monkeypatch.setattr(Doors, "revision", 2)
    with pytest.raises(ConfigError, match="revision was 1 and is now 2"):
        play()
    (tmp_path / "out" / "manifest.json").write_text('{"format": 2}')
    for use in (play, lambda: clenvs.load(tmp_path / "out")):
        with pytest.raises(ConfigError, match="has format 2"):
            use()


def test_one_failing_agent_does_not_stop_the_rest(cli, write_suite, tmp_path):
    status, out, err = cli(
        "suite", write_suite('"mine:Fragile", "adaptive"'), "--out", tmp_path / "out"
    )
    results = clenvs.load(tmp_path / "out")
    assert (status, list(results)) == (1, [(DOORS, "adaptive")])
    assert "in world 0, instance 3" in results.failures[DOORS, "mine:Fragile"]
    assert "return 1 // (3" in err
    assert "mine:Fragile failed" in out


def test_a_disk_that_fills_at_any_write_loses_nothing(play, tmp_path, monkeypatch):
    agent = f'{{ name = "mine:Logged", folder = "{tmp_path}" }}'
    parts = {"envs": '{ id = "doors", schedule = "short" }', "more": "seeds = 2\nprobes = 1"}
    play(agent, **parts, out="whole")
    room, stops = 0, 0

    def fsync(descriptor):
        nonlocal room
        if (room := room - 1) < 0:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fsync)
    while True:
        room = stops % 5
        try:
            play(agent, **parts)
            break
        except RunStoppedError as error:
            assert "No space left" in str(error)  # noqa: PT017
            stops += 1
    assert stops > 15
    assert rows(tmp_path / "out") == rows(tmp_path / "whole")
    a, b = (clenvs.load(tmp_path / name)[DOORS, "mine:Logged"] for name in ("out", "whole"))
    assert (a.metrics, a.total_cost.dollars) == (b.metrics, b.total_cost.dollars)
    assert not [
        path
        for path in (tmp_path / "out").rglob("*")
        if path.is_file() and "checkpoints" in path.parts
    ]


def test_a_slow_agent_that_pays_nothing_checkpoints_too(play, tmp_path, monkeypatch):
    monkeypatch.setattr(job, "REPORT_INTERVAL", 0)
    play('"mine:Fragile"')
    assert len(list((tmp_path / "out" / "checkpoints").rglob("stateful-*"))) == 1


def test_text_runs_keep_their_transcripts(play, tmp_path):
    play('"parrot"', '"password"')
    lines = clenvs.load(tmp_path / "out").transcript("password", "parrot", seed=2)
    opening, step = lines[2:4]
    assert (len(lines), opening["instance"], step["reward"]) == (20, 1, 1.0)
    assert opening["memory"] == f"I remember {step['action']}"
    assert step["observation"] == f"It was {step['action']}"


def test_a_damaged_file_is_named_and_can_be_redone(play, tmp_path):
    play()
    for table in ("instances", "costs"):
        next((tmp_path / "out" / table).glob("*/adaptive*/stateful*")).write_bytes(b"PAR1")
        with pytest.raises(ConfigError, match="is damaged"):
            dict(clenvs.load(tmp_path / "out"))
    play(redo=["adaptive"])
    assert clenvs.load(tmp_path / "out")[DOORS, "adaptive"].gain.mean > 0


def test_a_store_of_format_1_opens_whole():
    """Never rewrite this folder or these numbers: every later release must read them."""
    results = clenvs.load(Path(__file__).parent / "stores" / "format-1")
    expected = json.loads((Path(__file__).parent / "stores" / "format-1.json").read_text())
    assert [list(key) for key in results] == [each["key"] for each in expected]
    for result, each in zip(results.values(), expected, strict=True):
        for name, stored in each["figures"].items():
            assert result.metrics[name] == (stored and pytest.approx(stored))
        assert [result.cost.steps, result.total_cost.dollars] == pytest.approx(each["costs"])
    assert len(results.transcript("Toy/Password-v0", "parrot", 1, "stateless")) == 20
    assert list(results.failures) == [(DOORS, "mine:Fragile")]


def test_a_name_that_now_means_another_class_is_refused(play):
    clenvs.register_agent("changeling", Latest, DOORS)
    play('"changeling"')
    clenvs.register_agent("changeling", First, DOORS)
    with pytest.raises(ConfigError, match="class was 'Latest' and is now 'First'"):
        play('"changeling"')


def test_a_baseline_that_is_replaced_covers_every_stored_world(play, tmp_path):
    play(more="seeds = 8")
    before = clenvs.load(tmp_path / "out")[DOORS, "adaptive"].metrics
    play('"heuristic"', more="seeds = 2\nprobes = 1")
    assert clenvs.load(tmp_path / "out")[DOORS, "adaptive"].metrics == before


def test_a_module_imported_late_is_watched_and_a_keyword_keeps_its_case(play, tmp_path):
    (tmp_path / "late_helper.py").write_text("DOOR = 1")
    (tmp_path / "late.py").write_text(
        "from tests.toys import Latest\n"
        "class Late(Latest):\n"
        "    def __init__(self, *args, K):\n"
        "        super().__init__(*args)\n"
        "    def act(self, observation, info):\n"
        "        from late_helper import DOOR\n"
        "        return DOOR\n"
    )
    assert not play('{ name = "late:Late", K = 3 }').failed
    (tmp_path / "late_helper.py").write_text("DOOR = 2")
    with pytest.raises(ConfigError, match=r"late_helper\.py has been edited"):
        play('{ name = "late:Late", k = 3 }')


@pytest.mark.parametrize(
    "remedies", ['["redo", "cure:Idle"]', '["redo", { name = "cure:Idle" }]', '"redo, cure:Idle"']
)
def test_an_edit_to_a_users_remedy_is_refused(play, tmp_path, monkeypatch, remedies):
    pytest.importorskip("torch")
    monkeypatch.delitem(sys.modules, "cure", raising=False)
    source = "from clenvs.agents import Remedy\nclass Idle(Remedy): ...\n"
    (tmp_path / "cure.py").write_text(source)
    agent = f'{{ name = "pqn", device = "cpu", remedies = {remedies} }}'
    assert not play(agent).failed
    (tmp_path / "cure.py").write_text(source + "# edited\n")
    with pytest.raises(clenvs.ConfigError, match=r"cure\.py has been edited"):
        play(agent)


def test_checkpoints_go_by_their_released_names_too(tmp_path):
    store, key = Store(tmp_path), ("env", "agent")
    store.envs["env"] = {"settings": {}, "agents": {"agent": {"settings": {}}}}
    store.keep(key, "job", b"state")
    assert store.kept(key, "job") == store.checkpoint(key, "job") == b"state"
    store.delete_checkpoint(key, "job")
    assert store.checkpoints(key) == []
