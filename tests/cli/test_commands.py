import io
import json
import sys

import gymnasium as gym
import pytest
from PIL import Image

import clenvs
from clenvs.cli.main import main
from clenvs.cli.run import _cost_text
from clenvs.evaluation.stats.cost import Cost
from tests.toys import BARE, DOORS

OWN_AGENT = """
import clenvs

class Noisy(clenvs.Agent):
    def __init__(self, observation_space, action_space, seed, door=0):
        super().__init__(observation_space, action_space, seed)
        self.door = door

    def act(self, observation, info):
        print("thinking")
        return 1 // self.door
"""


def test_list(cli):
    status, out, _ = cli("list")
    assert status == 0
    assert all(word in out for word in (DOORS, "random", "oracle"))
    assert "oracle" not in json.loads(cli("list", "bare", "--json")[1])["agents"]


def test_run_prints_a_table_and_draws(cli, tmp_path):
    status, out, err = cli("run", "doors", "--seeds", 8, "--plot", tmp_path / "new" / "curves.png")
    result = clenvs.evaluate(DOORS, "adaptive", 8)
    assert status == 0
    assert "100%" in err
    row = next(line for line in out.splitlines() if line.startswith("normalized_gain"))
    assert row.split()[1:] == "{:.3f} {:.3f} to {:.3f}".format(*result.normalized_gain).split()
    assert Image.open(tmp_path / "new" / "curves.png").width > 800
    axes = result.plot().axes[0]
    assert axes.lines[0].get_ydata() == pytest.approx(result.stateful.mean(axis=0))
    assert [line[0, 0] for line in axes.collections[-1].get_segments()] == [8, 16, 24, 32]


def test_json_is_one_object_keyed_by_the_metrics(cli):
    arguments = [
        "--schedule",
        "short",
        "--env-arg",
        "stretch=2",
        "--env-arg",
        "noise=0",
        "--probes",
        "1",
        "--json",
    ]
    found = json.loads(cli("run", DOORS, "--seeds", "[3,4]", *arguments)[1])
    keywords = {"schedule": "short", "stretch": 2, "noise": 0}
    expected = clenvs.evaluate(DOORS, "adaptive", [3, 4], env_kwargs=keywords, probes=1)
    for name, each in expected.metrics.items():
        assert found[name] == (each and each._asdict())
    assert (found["schedule"], found["stretch"], found["reveal"]) == ("short", 2, "nothing")


def test_without_baselines_gain_is_shown_phase_by_phase(cli):
    assert "gain in phase 5 (concept 1)" in cli("run", BARE, "--agent", "random", "--seeds", 2)[1]


def test_an_agent_in_a_file_of_its_own(cli, tmp_path, monkeypatch):
    (tmp_path / "noisy_agent.py").write_text(OWN_AGENT)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    command = ["run", DOORS, "--agent", "noisy_agent:Noisy", "--seeds", 2, "--json"]
    assert json.loads(cli(*command, "--agent-arg", "door=1")[1])["gain"]["mean"] == 0
    status, _, err = cli(*command)
    assert status == 1
    assert "return 1 // self.door" in err
    assert err.endswith("in world 0, instance 0\n")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("rnu", "did you mean 'run'"),
        ("run", "required: ID"),
        ("run dors", "did you mean 'doors'"),
        ("run doors --agent orcale", "did you mean 'oracle'"),
        ("run doors --agent mine.py", "a class of your own is 'mine.py:Class'"),
        ("run doors --agent my.mine.Mine", "a class of your own is 'my.mine:Mine'"),
        ("run doors --seed 3", "did you mean '--seeds'"),
        ("run doors --seeds many", "seeds must be a whole number"),
        ("run doors --schedule nowhere.toml", "nowhere.toml: can't read"),
        ("run doors --env-arg noise", "KEY=VALUE"),
        ("run doors --env-arg nois=1", "did you mean 'noise'"),
        ("run doors --plot curves.pgn", "did you mean 'png'"),
        ("play doors --seed -1", "seed must be"),
    ],
)
def test_a_mistake_exits_2_with_one_line(cli, command, message):
    status, out, err = cli(*command.split())
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


def test_play_takes_numbers_where_a_domain_has_no_text(cli, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO("9\n2\nquit\n"))
    status, out, _ = cli("play", "doors", "--seed", 0, "--env-arg", "noise=0")
    assert status == 0
    assert "the action 9 is outside Discrete(4)" in out
    assert "You finished 1 instance" in out


def test_play_poker_to_the_end_of_the_input(cli, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO("what?\nall-in\nall-in\n"))
    status, out, _ = cli("play", "poker", "--seed", 0)
    assert status == 0
    assert "Not understood" in out
    assert "You finished 2 instances" in out


def test_play_takes_an_answer_of_several_lines_and_help_costs_nothing(cli, monkeypatch):
    answer = "ANSWER\nP01: 31 33 52 30 29\nrest: 20"
    monkeypatch.setattr(sys, "stdin", io.StringIO(f"help\n\n\n\n{answer}\n\n"))
    out = cli("play", "sales", "--seed", 0)[1]
    with gym.make("CL/SalesText-v0") as env:
        env.reset(seed=0)
        assert f"You finished 1 instance, with a mean reward of {env.step(answer)[1]:.3f}" in out
    assert (out.count("This is world 0"), "Not understood" in out) == (2, False)


def test_a_terminal_that_lacks_a_character_gets_an_escape(monkeypatch, tmp_path):
    (tmp_path / "très.json").write_text('[{"concept": 0, "instances": 2}]')
    monkeypatch.setattr(sys, "stdout", out := io.TextIOWrapper(io.BytesIO(), "ascii"))
    assert main(["run", DOORS, "--seeds", "2", "--schedule", str(tmp_path / "très.json")]) == 0
    out.seek(0)
    assert r"schedule tr\xe8s.json" in out.read()


def test_a_count_is_printed_whole_however_large_or_small():
    cost = Cost(1, 2, None, None, None, {"input_tokens": 1_698_983, "joules": 0.0004})
    assert _cost_text(cost).endswith("1,698,983 input tokens, 0.0004 joules")
