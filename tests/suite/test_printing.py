"""What a command prints beside its results."""

import warnings
from dataclasses import replace

import numpy as np
import pytest

import clenvs
from clenvs.cli import report
from clenvs.cli.printing import print_table
from clenvs.core.config.errors import IncompatibleError
from clenvs.suite.results import load
from tests.toys import DOORS, Latest

pytestmark = pytest.mark.usefixtures("inline")


class Unfit(Latest):
    def __init__(self, observation_space, action_space, seed):
        raise IncompatibleError("\x1b[2Junfit")


class Loud(Latest):
    def act(self, observation, info):
        warnings.warn("the user's own", stacklevel=1)
        raise ValueError("\x1b[2Jloud")


def test_a_redirected_table_keeps_each_row_on_one_line(capsys):
    row = ["batch-ppo+shrink-perturb (published)", *["-0.134 [-0.145, -0.124]"] * 12]
    print_table(["metric"] * len(row), [row])
    assert capsys.readouterr().out.splitlines()[2].split() == " ".join(row).split()


def test_a_cost_has_no_negative_limit(cli, tmp_path):
    result = clenvs.evaluate(DOORS, Latest, 3)
    replace(result, costs={"seconds": np.array([0.5, 1.0, 6.0])}).save(tmp_path / "out")
    assert "2.5 [0, 10.1]" in cli("report", tmp_path / "out")[1]


def test_our_warnings_take_one_line_once(play, cli, tmp_path, monkeypatch):
    monkeypatch.setattr(report, "print_report", lambda folder, *_: (load(folder), load(folder)))
    play(shard="1/2")
    _, _, err = cli("report", tmp_path / "out")
    assert err == f"clenvs: {tmp_path / 'out'} lacks rows of its shards: run clenvs merge on it\n"


def test_an_agent_s_errors_cant_move_the_cursor_and_its_warnings_stay(cli, write_suite, tmp_path):
    suite = write_suite(f'"{__name__}:Unfit", "{__name__}:Loud"')
    with pytest.warns(UserWarning, match="the user's own"):
        _, out, err = cli("suite", suite, "--out", tmp_path / "out")
    assert (r"\x1b[2Junfit" in out, r"ValueError: \x1b[2Jloud" in err) == (True, True)
    for flags in ([], ["--out", tmp_path / "one"]):
        with pytest.warns(UserWarning, match="the user's own"):
            _, _, err = cli("run", "doors", "--agent", f"{__name__}:Loud", *flags)
        assert r"ValueError: \x1b[2Jloud" in err
