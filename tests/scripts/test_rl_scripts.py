"""The RL examples and experiments, at a tiny size."""

import importlib
import itertools
import re
import sys
from pathlib import Path

import numpy as np
import pytest

import clenvs
from clenvs.cli.main import main
from tests.toys import DOORS

pytest.importorskip("stable_baselines3")


@pytest.fixture
def script(monkeypatch):
    for folder in ("examples", "experiments", "training"):
        monkeypatch.syspath_prepend(Path(__file__).parents[2] / "scripts" / folder)
    return lambda name, line: importlib.import_module(name).main(line.split())


def test_stock_ppo_is_scored_against_the_heuristic_and_plotted(script, capsys, tmp_path):
    small = f"--id {DOORS} --steps 16384 --lifetimes 4"
    result = script("train_ppo", f"{small} --plot {tmp_path}/gain.png")
    assert (tmp_path / "gain.png").stat().st_size > 10_000
    assert (result.terms.world, result.schedule.name) == (0, "stationary")
    assert result.gain.low > 0
    assert f"{(result.stateful - result.heuristic).mean():.3f} [" in capsys.readouterr().out


def test_both_learners_of_the_guide_learn_and_reach_one_leaderboard(script, capsys, tmp_path):
    small = "--stretch 3 --lanes 16 --steps 8 --learning-rate 0.003 --reward-scale 1 --worlds 2"
    ppo = script("cleanrl_ppo", f"--id {DOORS} {small} --probes 1 --out {tmp_path}")
    assert capsys.readouterr().out.splitlines()[-1] == f"gain {ppo.gain}"
    assert ppo.retention.shape == (2, 5, 3)
    more = {"env_kwargs": {"stretch": 3}, "agent_kwargs": {"lr": 0.01, "reward_scale": 5}}
    q = clenvs.evaluate(DOORS, "shared_learner:QLearner", 2, lanes=16, **more)
    q.save(tmp_path, "q")
    assert list(clenvs.load(tmp_path)) == [(DOORS, "cleanrl-ppo"), (DOORS, "q")]
    np.testing.assert_array_equal(q.oracle, ppo.oracle)
    for result in (ppo, q):
        assert result.phase_gains[0].mean > 0.05
        assert result.warnings == ()


def test_the_cleanrl_example_takes_one_world_and_a_seed(script, capsys):
    small = f"--id {DOORS} --stretch 1 --lanes 2 --steps 32 --world 3"
    first, second = (script("cleanrl_ppo", f"{small} --seed {seed}") for seed in (0, 1))
    assert capsys.readouterr().out.splitlines()[-1] == f"gain {second.gain.mean:.3f}"
    assert first.seeds.tolist() == second.seeds.tolist() == [3]
    assert not np.array_equal(first.stateful, second.stateful)
    np.testing.assert_array_equal(first.oracle, second.oracle)


def test_meta_training_writes_weights_that_rl2_plays(script, tmp_path):
    script("train_rl2", f"{DOORS} {tmp_path}/new/doors.npz --updates 2 --lanes 8 --steps 4")
    result = clenvs.evaluate(DOORS, "rl2", 2, agent_kwargs={"weights": tmp_path / "new/doors.npz"})
    assert result.stateful.shape == (2, 40)


def test_the_forgetting_experiment_plots_every_task_for_each_learner(script, tmp_path, capsys):
    small = "--instances 4 --seeds 2 --points 2 --probes 1 --lanes 4"
    found = script("kirkpatrick", f"{small} --plot {tmp_path}/a.png")
    plain, ewc, replay = found.values()
    assert plain.shape == (2, 7, 3)
    assert np.array_equal(plain[:, 0], ewc[:, 0]), "they are one learner before any training"
    assert not np.array_equal(ewc, replay)
    assert "earlier tasks, at the end" in capsys.readouterr().out
    assert (tmp_path / "a.png").stat().st_size > 10_000


@pytest.mark.filterwarnings("ignore:.*made no update")
def test_the_forgetting_experiment_takes_atari(script):
    pytest.importorskip("ale_py")
    small = '--instances 1 --seeds 1 --points 1 --probes 1 --env-kwargs {"max_steps":3}'
    (found,) = script("kirkpatrick", f"--atari breakout pong --agents ppo-ewc {small}").values()
    assert found.shape == (1, 3, 2)


def test_a_network_without_memory_is_trained_and_scored_in_other_worlds(script, capsys):
    found = script("continual_rl", "memoryless --lanes 16 --instances 5 --tests 4")
    assert found.high < 0.15
    assert capsys.readouterr().out.endswith(f"normalized reward {found}\n")


def test_the_docs_have_the_table_of_the_published_results(script, capsys, tmp_path):
    script("continual_rl", f"tables --plot {tmp_path}/leads.png")
    root = Path(__file__).parents[2]
    *tracks, overview = (t for t in capsys.readouterr().out.split("\n\n") if t.startswith("|"))
    assert len(tracks) == 4
    assert overview in (root / "docs/results.md").read_text()
    assert (tmp_path / "leads.png").stat().st_size > 10_000


def test_the_guides_remedy_is_tuned_and_played_by_the_guides_suite(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/continual-rl.md").read_text()
    remedy, suite = (
        re.search(f"```{kind}\n(.*?)```", page, re.S)[1] for kind in ("python", "toml")
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("lookahead.py").write_text(remedy)
    Path("mine.toml").write_text('envs = [{ id = "poker", schedule = "short" }]\n' + suite)
    assert main(["suite", "mine.toml", "--lanes", "8", "--seeds", "2", "--workers", "1"]) == 0
    entry = clenvs.load("results/mine").store.entry(("CL/Poker-v0", "pqn+lookahead"))
    often, _, never = entry["tuning"]["scores"]  # this lifetime has fewer than 32 updates
    assert often != never


def test_the_two_ppos_are_compared_on_the_same_instances(script, capsys):
    script("batch_learners", "parity --seeds 2 --stretch 0.05")
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == [
        "batch-ppo:",
        "MaskablePPO:",
        "difference",
    ]


def test_runs_of_pqn_under_other_training_seeds_differ(script, capsys):
    script("batch_learners", "null --pairs 1 --seeds 2 --stretch 0.05")
    pair, total = capsys.readouterr().out.splitlines()
    assert "[0.00, 0.00]" not in pair
    assert total.endswith("of 1 comparisons")


@pytest.mark.usefixtures("script")
def test_the_regression_changes_slowly_and_is_learned():
    regression = importlib.import_module("slow_regression")
    first, second = itertools.islice(regression.examples(3), 0, 101, 100)
    slow = first["inputs"][..., : regression.SLOW_BITS]
    assert (slow == slow[:, :1]).all()
    assert (second["inputs"][..., : regression.SLOW_BITS] != slow).any()
    squares, _ = regression.train("cbp", runs=8, steps=1500)
    assert squares[:, -1].mean() < 0.7 * squares[:, 0].mean()
