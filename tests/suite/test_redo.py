"""A ``--redo`` that is cut short goes on when it is repeated, and starts over once it has ended."""

import pytest

import clenvs
from clenvs.cli import report
from tests.suite import SHORT, logged, rows, skilled
from tests.toys import DOORS

pytestmark = pytest.mark.usefixtures("inline")
MINE, HALVES = (DOORS, "mine"), "seeds = 4\nbatch_size = 2"


@pytest.mark.parametrize(("label", "jobs"), [("mine", 3), ("doors", 4 + 3)])
def test_a_repeated_redo_keeps_its_progress(play, tmp_path, interrupted, capsys, label, jobs):
    play(skilled(), more=HALVES)

    def redo():
        return play(skilled("skill = 0"), more=HALVES, redo=[label]).missing[MINE]

    with interrupted(jobs):
        redo()
    assert redo() == 2
    assert "going on with the --redo of mine" in capsys.readouterr().err
    assert clenvs.load(tmp_path / "out")[MINE].gain.mean == 0
    assert redo() == 8


def test_it_goes_on_from_a_checkpoint_too(play, tmp_path, interrupted):
    with interrupted(5, "progress"):
        play(logged(tmp_path), SHORT, redo=["logged"])
    play(logged(tmp_path), SHORT, redo=["logged"])
    assert len((tmp_path / "log").read_text().splitlines()) == 4 * 10


@pytest.mark.parametrize("cause", ["asked twice", "other settings", "damage"])
def test_it_starts_over_for_a_cause(play, tmp_path, interrupted, cause):
    with interrupted(4 + 3):
        play(skilled(), more=HALVES, redo=["mine"])
    if cause == "damage":
        next((tmp_path / "out").glob("costs/*/mine*/*")).write_bytes(b"PAR1")
    agent, redo = skilled(f"skill = {1 + (cause == 'other settings')}"), ["mine"]
    assert play(agent, more=HALVES, redo=redo * (1 + (cause == "asked twice"))).missing[MINE] == 8


def test_a_redo_that_met_a_failure_goes_on_only_as_it_was_given(play):
    agents = f'{skilled()}, "mine:Fragile"'
    missing = [play(agents, redo=[label]).missing[MINE] for label in ("doors", "doors", "mine")]
    assert missing == [8, 0, 8]


def test_the_tries_of_a_redo_are_kept_until_the_winner_has_played(play, tmp_path, interrupted):
    def redo():
        more = "seeds = 4\ntune = { seeds = 2 }"
        return play(skilled("grid = { skill = [0, 1] }"), more=more, redo=["mine"])

    assert list(redo().tuning.values()) == [2, 2]
    before = rows(tmp_path / "out")
    with interrupted(2 + 1):
        redo()
    summary = redo()
    assert (list(summary.tuning.values()), summary.missing[MINE]) == ([0, 0], 4)
    assert rows(tmp_path / "out") == before
    assert list(redo().tuning.values()) == [2, 2]


def test_ctrl_c_in_the_report_does_not_advise_the_redo_again(
    cli, write_suite, tmp_path, monkeypatch
):
    def print_report(*given):
        raise KeyboardInterrupt

    monkeypatch.setattr(report, "print_report", print_report)
    status, _, err = cli("suite", write_suite(), "--out", tmp_path / "out", "--redo", "adaptive")
    assert (status, "all is played and stored" in err, "same command" in err) == (130, True, False)
