import json

import pytest

from clenvs.catalog import ARCHITECTURE_METHODS, STREAM_METHODS
from clenvs.cli.main import main
from clenvs.evaluation.stats.terms import Terms

TINY = ["--env-arg", "stretch=0.01", "--env-arg", "groups=2", "--env-arg", "size=8"]
TINY += ["--seeds", "1", "--images", "128", "--device", "cpu"]


def test_json_has_both_gaps_and_every_method(capsys):
    options = ["--agent-arg", "hidden=8", "--agent-arg", "capacity=16", "--tolerance", "1"]
    assert main(["carg", "--json", *TINY, *options]) == 0
    found = json.loads(capsys.readouterr().out)
    methods = found["methods"]
    assert methods.keys() >= {*STREAM_METHODS, "fourier"}
    assert methods.keys() & ARCHITECTURE_METHODS.keys() == {"expert-gate", "supsup"}
    assert methods.pop("fourier")["role"] == "control"
    assert [methods[name]["verdict"] for name in ("joint", "ewc")] == ["none", "none"]
    accuracy = {name: each["accuracy"]["mean"] for name, each in methods.items()}
    certified = [accuracy[name] for name, each in methods.items() if each["verdict"] == "holds"]
    assert found["carg"]["mean"] == pytest.approx(max(accuracy.values()) - max(certified))
    assert found["carg_exemplar_free"]["mean"] >= 0


def test_the_table_says_when_carg_is_undefined(capsys, monkeypatch):
    monkeypatch.setattr(Terms, "conditions", "\x1b[2J")
    assert main(["carg", "stripes", "--agent", "frozen-ridge,fourier", *TINY]) == 0
    shown = capsys.readouterr().out
    assert shown.splitlines()[0].endswith(r"(\x1b[2J)")
    assert "fourier (control)" in shown
    assert "carg: undefined" in shown


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--tolerance", "2"], "tolerance must be"),
        (["--agent", "ewcc"], "did you mean 'ewc'"),
        (["--agent", "ewc,ewc"], "given twice"),
        (["--agent", "ewc", "--agent-arg", "hiden=8"], "did you mean 'hidden'"),
        (["--agent", "random"], "certificates need a clenvs.Agent"),
    ],
)
def test_a_mistake_gets_one_line(capsys, options, message):
    assert main(["carg", *TINY, *options]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
