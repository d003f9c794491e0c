"""Random timing, salts and warnings, through a store and its report."""

import csv

import numpy as np
import pytest

import clenvs
from clenvs.core.env.salt import digest
from clenvs.suite.report.leaderboard import make_boards
from clenvs.suite.report.writer import write_report
from tests.toys import DOORS, Latest

pytestmark = pytest.mark.usefixtures("inline")

SALT = "paprika-4711"


class Leaks(Latest):
    not_memory = ("door",)


def env(salt=SALT, more=""):
    return f'{{ id = "doors", timing = "random", schedule = "gradual", salt = "{salt}"{more} }}'


def test_a_store_gives_back_each_worlds_phases(play, tmp_path):
    play(envs=env(), more="seeds = [5, 2]\nprobes = 2")
    play(envs=env(), more="seeds = 6\nprobes = 2\nbatch_size = 2")
    stored = clenvs.load(tmp_path / "out")[DOORS, "adaptive"]
    keywords = {"timing": "random", "schedule": "gradual", "salt": SALT}
    expected = clenvs.evaluate(DOORS, "adaptive", 6, env_kwargs=keywords, probes=2)
    assert stored.terms == expected.terms
    assert stored.schedules == expected.schedules
    assert stored.metrics == expected.metrics
    assert np.array_equal(stored.concepts, expected.concepts)


def test_no_file_holds_the_salt_and_salts_are_never_pooled(play, tmp_path):
    envs = [env(), env(more=", noise = 0.2"), env("other"), env("other", ", noise = 0.2")]
    play(envs=", ".join(envs), more="seeds = 8")
    report = write_report(tmp_path / "out", ["csv", "md", "tex"])
    assert [len(board.entries[0].by_env) for board in report.boards] == [2, 2, 0, 0, 0, 0]
    files = [path for path in (tmp_path / "out").rglob("*") if path.is_file()]
    assert not any(b"paprika" in bytes(path) + path.read_bytes() for path in files)
    assert digest(SALT) in (tmp_path / "out" / "manifest.json").read_text()

    with pytest.raises(clenvs.ConfigError, match="the salt differs"):
        play(envs=env("other"))


def test_timings_are_never_pooled(play):
    play()
    with pytest.raises(clenvs.ConfigError, match="timing was 'fixed' and is now 'random'"):
        play(envs='{ id = "doors", timing = "random" }')


def test_a_salt_of_digits_is_text_on_the_command_line(cli):
    argv = "run doors --import tests.toys --seeds 2 --json --env-arg salt=00120"
    assert digest("00120") in cli(*argv.split())[1]


def test_retention_is_averaged_in_order_of_arrival(play, tmp_path):
    play(envs='{ id = "doors", timing = "random", schedule = "abrupt" }', more="probes = 1")
    results = clenvs.load(tmp_path / "out")
    result = results[DOORS, "adaptive"]
    firsts = [own.phases[0].concept for own in result.schedules]
    (entry,) = make_boards(results)[0].entries
    expected = result.retention[np.arange(len(firsts)), :, firsts].mean(axis=0)
    assert entry.retention[:, 0] == pytest.approx(expected)


def test_a_mark_stays_with_its_rows_and_reaches_every_table(play, cli, tmp_path):
    agents = f'"adaptive", {{ name = "{__name__}:Leaks", label = "leaks" }}'
    for _ in range(2):  # the second time, nothing is played
        with pytest.warns(clenvs.MemoryWarning, match="leaks played instance"):
            play(agents, '"doors", { id = "doors", noise = 0.2 }', "seeds = 8")
    results = clenvs.load(tmp_path / "out")
    assert {agent for (_, agent), result in results.items() if result.warnings} == {"leaks"}

    status, out, err = cli("report", tmp_path / "out", "--export", "csv,md,tex")
    assert (status, out.count("leaks (may be wrong)")) == (0, 5)
    assert "memory survives restore" in err
    assert "memory survives restore" in (tmp_path / "out/report.html").read_text()
    export = tmp_path / "out/export"
    assert "leaks (may be wrong)" in (export / "leaderboard.tex").read_text()
    assert "memory survives restore" in (export / "leaderboard.md").read_text()
    for name in ("leaderboard", "profile", "improvement"):
        rows = list(csv.DictReader((export / f"{name}.csv").read_text().splitlines()))
        marked = ["leaks" in (row["agent"], row.get("over")) for row in rows]
        assert [bool(row["warnings"]) for row in rows] == marked
        assert any(marked)

    play('{ name = "adaptive", label = "leaks" }', redo=["leaks"])
    assert clenvs.load(tmp_path / "out")[DOORS, "leaks"].warnings == ()


@pytest.mark.parametrize("stored", [False, True])
def test_run_prints_the_warning(cli, tmp_path, stored):
    argv = ["run", "doors", "--agent", f"{__name__}:Leaks", "--seeds", 8]
    status, out, err = cli(*argv, *["--out", tmp_path] * stored)
    assert status == 0
    assert "(may be wrong)" in out
    assert err.count("memory survives restore") == 1
