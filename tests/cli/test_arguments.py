"""A comma on the command line makes a list, and never splits a number in silence."""

import pytest

from clenvs.cli import arguments
from clenvs.cli.main import main, make_parser


@pytest.mark.parametrize(
    "words",
    [
        "run poker --seeds 1,000",
        "run poker --seeds 1,000,000",
        "run poker --seeds [1,000]",
        "suite quick --seeds 10,000",
        "audit poker --seeds 1,024",
        "carg --seeds 1,000",
        "serve pokertext --seeds 1,000",
        "run poker --env-arg stretch=1,000.5",
        "run poker --env-arg stretch=1,5",
        "run poker --agent online --agent-arg hidden=1,024",
        "run poker --agent online --agent-arg hidden=[64,1,000]",
        "run poker --agent online --agent-arg lr=0,001",
        "run poker --agent online --agent-arg lr=0,5",
        "suite quick --agent-arg lr=0,001",
    ],
)
def test_a_comma_within_a_number_is_refused(words, capsys):
    assert main(words.split()) == 2
    assert "a comma" in capsys.readouterr().err.splitlines()[-1]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1,2,3", (1, 2, 3)),
        ("64,64", (64, 64)),
        ("64,128", (64, 128)),
        ("0,100", (0, 100)),
        ("1,0,0", (1, 0, 0)),
        ("100,200,300", (100, 200, 300)),
        ("0.95,0.99", (0.95, 0.99)),
        ("[1,500]", [1, 500]),
        ("1_000", 1000),
        ('"1,000"', "1,000"),
        ("Earn 1,000 chips", "Earn 1,000 chips"),
    ],
)
def test_lists_and_texts_are_read_as_they_are(text, value, capsys):
    assert (arguments.value(text), capsys.readouterr().err) == (value, "")


@pytest.mark.parametrize(
    ("text", "value", "whole"),
    [("1,500", (1, 500), 1500), ("12,500", (12, 500), 12500), ("2.000", 2, 2000)],
)
def test_what_may_be_thousands_is_said(text, value, whole, capsys):
    assert arguments.value(text) == value
    assert f"for thousands, write {whole}" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("--seeds 16,384", "16,384 is read as the list [16, 384]; for thousands, write 16384"),
        ("--seeds 12,500", "12,500 is read as the list [12, 500]; for thousands, write 12500"),
        ("--agent-arg lr=0,5", "0,5 is read as the list [0, 5]; for a fraction, write 0.5"),
        ("--seeds 0,5 --agent-arg hidden=64,128 --agent-arg lr=[0,5]", ""),
    ],
)
def test_a_list_is_said_only_where_a_number_is_likelier(words, said, capsys):
    arguments.agent_kwargs(make_parser().parse_args(["run", "poker", *words.split()]))
    assert capsys.readouterr().err == (said and f"clenvs: {said}\n")


def test_a_salt_is_text_whatever_its_commas():
    args = make_parser().parse_args(["run", "poker", "--env-arg", "salt=1,000"])
    assert arguments.env_kwargs(args) == {"salt": "1,000"}
