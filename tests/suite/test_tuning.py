import json

import numpy as np
import pytest

import clenvs
from clenvs.cli.main import main
from clenvs.suite import runner
from clenvs.suite.spec import read_suite
from clenvs.suite.store import Store
from tests.toys import DOORS, Latest

pytestmark = pytest.mark.usefixtures("inline")
TUNE = "seeds = 4\ntune = { seeds = 3 }"


class Lazy(Latest):
    """Learns only from instance ``start`` on."""

    def __init__(self, observation_space, action_space, seed, start=0):
        super().__init__(observation_space, action_space, seed)
        self.start = start

    def learn(self, step):
        assert self.start >= 0
        if step.info["instance"] >= self.start:
            super().learn(step)


class Picky(Latest):
    """Learns only where the domain has this much noise."""

    def __init__(self, observation_space, action_space, seed, settings, noise):
        super().__init__(observation_space, action_space, seed)
        self.learns = settings["noise"] == noise

    def learn(self, step):
        if self.learns:
            super().learn(step)


@pytest.fixture(autouse=True)
def named(monkeypatch):
    own = {cls.__name__.lower(): (cls, "", {}) for cls in (Lazy, Picky)}
    for name, entry in own.items():
        registry = clenvs.core.config.registry
        monkeypatch.setitem(registry.AGENTS[None], name, registry.AgentEntry(*entry))


def lazy(starts, label="lazy"):
    return f'{{ name = "lazy", label = "{label}", grid = {{ start = {starts} }} }}'


def test_progress_names_the_stage_where_there_are_two(write_suite, tmp_path, capsys):
    def stages(out, *args, **parts):
        runner.run_suite(read_suite(write_suite(*args, **parts)), tmp_path / out, progress=True)
        return [line for line in capsys.readouterr().err.splitlines() if "stage" in line]

    expected = ["clenvs: stage 1 of 2, tuning", "clenvs: stage 2 of 2, measuring"]
    assert stages("tuned", lazy([30, 0]), more=TUNE) == expected
    assert stages("plain") == []


def test_the_tries_play_the_training_split_alone_and_the_winner_the_test_worlds(play, tmp_path):
    assert not play(f'{lazy([30, 0, 15])}, "adaptive"', more=TUNE).failed
    results, tries = clenvs.load(tmp_path / "out"), Store(tmp_path / "out/tuning.store")
    assert list(results) == [(DOORS, "lazy"), (DOORS, "adaptive")]
    expected = clenvs.evaluate(DOORS, Lazy, 4)
    assert results[DOORS, "lazy"].metrics == expected.metrics

    assert tries.envs[DOORS]["settings"]["split"] == "train"
    assert list(tries.envs[DOORS]["agents"]) == [f"lazy[start={n}]" for n in (30, 0, 15)]
    assert not list(tries.folder.rglob("stateless*"))
    record = results.store.entry((DOORS, "lazy"))["tuning"]
    on_train = (
        clenvs.evaluate(DOORS, Lazy, 3, env_kwargs={"split": "train"}, agent_kwargs=point)
        for point in record["tries"]
    )
    assert record["scores"] == pytest.approx([each.reward.mean for each in on_train])
    assert (record["winner"], record["worlds"]) == (1, 3)


def test_an_agent_without_a_rank_still_shows_its_winner(play, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(Lazy, "privileged", True)
    play(lazy([30, 0]), more=TUNE)
    assert main(["report", str(tmp_path / "out")]) == 0
    (row,) = [line for line in capsys.readouterr().out.splitlines() if "start=0" in line]
    assert not row[0].isdigit()


def test_each_environment_has_its_own_winner(play, tmp_path):
    envs = ", ".join(f'{{ id = "doors", label = "{n}", noise = {n} }}' for n in (0.0, 0.2))
    play('{ name = "picky", grid = { noise = [0.0, 0.2] } }', envs, more=TUNE)
    store = Store(tmp_path / "out")
    for label in ("0.0", "0.2"):
        assert store.entry((label, "picky"))["settings"]["keywords"] == {"noise": float(label)}


def test_the_ranking_metric_chooses(play, tmp_path):
    envs = '{ id = "doors", ranked_by = "plasticity" }'
    play(lazy([10, 0]), envs, more=TUNE)  # they are alike from the middle of the second phase on
    first, second = Store(tmp_path / "out").entry((DOORS, "lazy"))["tuning"]["scores"]
    assert first == second > 0.5


def test_tuning_may_play_the_first_phases_alone(play, tmp_path):
    envs = '{ id = "doors", stretch = 2, timing = "random" }'
    play(lazy([0, 1]), envs, more="seeds = 2\ntune = { seeds = 2, phases = 3 }")
    phases = Store(tmp_path / "out/tuning.store").envs[DOORS]["settings"]["phases"]
    assert [(each["concept"], each["instances"]) for each in phases] == [(0, 16), (1, 16), (0, 16)]
    assert clenvs.load(tmp_path / "out")[DOORS, "lazy"].stateful.shape == (2, 80)


def test_every_method_gets_as_many_tries(write_suite):
    agents = f"{lazy([0, 1], 'few')}, {lazy(list(range(9)), 'many')}"
    with pytest.raises(clenvs.ConfigError, match="gets 9 tries, and the grid of few has 2"):
        read_suite(write_suite(agents, more=TUNE))
    suites = [read_suite(write_suite(agents, more="tune = { tries = 2 }")) for _ in range(2)]
    assert [len(agent.tries) for agent in suites[0].agents] == [2, 2]
    assert suites[0].agents == suites[1].agents


def test_a_second_run_plays_nothing_and_a_dry_run_lists_the_tries(write_suite, tmp_path, cli):
    path, out = write_suite(lazy([9, 0]), more=TUNE), tmp_path / "out"
    lines = cli("suite", path, "--out", out, "--dry-run")[1].splitlines()
    assert [line.split()[1:] for line in lines[2:]] == [
        ["try", "lazy[start=9]", "3"],
        ["try", "lazy[start=0]", "3"],
        ["oracle", "4"],
        ["heuristic", "4"],
        ["lazy", "8"],
    ]
    assert not out.exists()
    printed = cli("suite", path, "--out", out)[1]
    assert ["1", "lazy", "2", "3", "start=0"] in [line.split() for line in printed.splitlines()]
    for dry_run in (True, False):
        again = runner.run_suite(read_suite(path), out, dry_run=dry_run)
        assert not any([*again.missing.values(), *again.tuning.values()])


def test_another_winner_is_refused_until_it_is_redone(play, tmp_path):
    play(lazy([20, 10]), more=TUNE)
    assert sum(play(lazy([20, 10, 30]), more=TUNE).tuning.values()) == 3
    with pytest.raises(clenvs.ConfigError, match="start was 10 and is now 0"):
        play(lazy([20, 10, 0]), more=TUNE)
    with pytest.raises(clenvs.ConfigError, match="label to redo"):
        play(lazy([20, 10, 0]), more=TUNE, redo=["lzy"])
    play(lazy([20, 10, 0]), more=TUNE, redo=["lazy"])
    assert Store(tmp_path / "out").entry((DOORS, "lazy"))["tuning"]["winner"] == 2


def test_a_method_whose_try_fails_is_not_ranked_on_fewer(play, tmp_path):
    summary = play(f"{lazy([-1, 0], 'bad')}, {lazy([5, 0])}", more=TUNE)
    assert list(summary.failed) == [(DOORS, "bad[start=-1]")]
    assert list(clenvs.load(tmp_path / "out")) == [(DOORS, "lazy")]


def test_the_report_names_a_failed_try(play, tmp_path, cli):
    play(f"{lazy([-1, 0], 'bad')}, {lazy([5, 0])}", more=TUNE)
    assert f"bad[start=-1] failed on {DOORS}" in cli("report", tmp_path / "out")[1]
    play(f"{lazy([1, 0], 'bad')}, {lazy([5, 0])}", more=TUNE)
    assert not clenvs.load(tmp_path / "out").failures


def test_a_refusal_among_the_tries_names_a_redo_that_works_and_spares_the_rest(play, tmp_path):
    agent = lazy([5, 0], "lazy[v2]")
    play(f'{agent}, "adaptive"', more=TUNE)
    edited = agent.replace('"lazy",', '"tests.suite.test_tuning:Lazy",')
    for agents, more in ((edited, TUNE), (edited, "seeds = 4\ntune = { phases = 2 }")):
        with pytest.raises(clenvs.ConfigError, match=r": --redo 'lazy\[v2\]' replaces"):
            play(agents, more=more)
        assert all(play(agents, more=more, redo=["lazy[v2]"]).tuning.values())
        assert (DOORS, "adaptive") in clenvs.load(tmp_path / "out")


def test_a_dry_run_skips_what_does_not_fit(write_suite, tmp_path):
    suite = read_suite(write_suite(f'{lazy([5, 0])}, "llm-context"', more=TUNE))
    summary = runner.run_suite(suite, tmp_path / "out", dry_run=True)
    assert list(summary.skipped) == [(DOORS, "llm-context")]


def test_a_ranking_metric_lasts_until_a_suite_drops_it(play, tmp_path, cli):
    play(envs='{ id = "doors", ranked_by = "plasticity" }')
    assert cli("run", "doors", "--agent", "random", "--seeds", 2, "--out", tmp_path / "out")[0] == 0
    assert clenvs.load(tmp_path / "out").ranked_by(DOORS) == "plasticity"
    play()
    assert clenvs.load(tmp_path / "out").ranked_by(DOORS) == "normalized_reward"


def test_a_salt_is_in_no_file(play, tmp_path):
    play(lazy([5, 0]), '{ id = "doors", salt = "pepper" }', more=TUNE)
    files = [path for path in (tmp_path / "out").rglob("*") if path.is_file()]
    assert not [path for path in files if b"pepper" in path.read_bytes()]
    manifest = json.loads((tmp_path / "out/tuning.store/manifest.json").read_text())
    assert manifest["envs"][DOORS]["settings"]["salt_digest"]


def test_without_the_table_a_grid_is_still_a_sweep(play, tmp_path):
    play(lazy([5, 0]), more="seeds = 4\ntune = false")
    assert [agent for _, agent in clenvs.load(tmp_path / "out")] == [
        "lazy[start=5]",
        "lazy[start=0]",
    ]
    assert not (tmp_path / "out/tuning.store").exists()
    assert np.isfinite(clenvs.load(tmp_path / "out")[DOORS, "lazy[start=0]"].gain.mean)


@pytest.mark.parametrize(
    ("envs", "more", "words"),
    [
        ('"doors"', "tune = 3", "tune: expected a table"),
        ('"doors"', "tune = { seed = 3 }", "seeds"),
        ('"doors"', "tune = { tries = 0 }", "tries"),
        ('"doors"', "tune = { phases = 0 }", "phases"),
        ('{ id = "doors", ranked_by = "gain" }', "tune = {}", "no stateless arm"),
        ('{ id = "doors", ranked_by = "forgetting" }', "", "ranked_by"),
        ('{ id = "doors", ranked_by = "final_reward" }', "", "without probes"),
        ('{ id = "doors", ranked_by = "recall", schedule = "abrupt" }', "", "lacks the phases"),
        ('{ id = "doors", ranked_by = "recall" }', "tune = { phases = 2 }", "tuning's 2 phases"),
        ('{ id = "bare", ranked_by = "recall" }', "", "has no oracle"),
        ('{ id = "doors", split = "train" }', "tune = {}", "need the test split"),
        ('"doors"', 'base = "continual"', "continual-rl"),
    ],
)
def test_a_mistake_is_refused_before_any_work(play, tmp_path, envs, more, words):
    with pytest.raises(clenvs.ConfigError, match=words):
        play(lazy([0, 1]), envs, more=more)
    assert not (tmp_path / "out").exists()
