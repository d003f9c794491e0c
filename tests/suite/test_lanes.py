"""Lanes, logs, kept agents and processor time, through a store."""

import itertools
import json
import sys

import duckdb
import numpy as np
import pytest

import clenvs
from clenvs import ConfigError
from clenvs.cli.main import main
from clenvs.core.agent.base import BatchAgent
from clenvs.evaluation.play import player
from clenvs.evaluation.play.arm_run import ArmRun
from clenvs.suite import job
from clenvs.suite.plan import make_plan
from clenvs.suite.report.writer import write_report
from clenvs.suite.spec import read_suite
from tests.evaluation.test_keep import last_doors
from tests.toys import DOORS, Doors, SharedLatest, WorldsLatest

pytestmark = pytest.mark.usefixtures("inline")

SHARED, WORLDS = "tests.toys:SharedLatest", "tests.toys:WorldsLatest"


class Diverging(SharedLatest):
    def rekey(self, label):
        self.log(loss=np.inf if label == 2 else 1.0)


class Echo(BatchAgent):
    shared = True

    def act(self, observations, info, lanes):
        return [f"lane {lane}" for lane in lanes]


class Road(Doors):
    def __init__(self, lanes=2):
        super().__init__(noise=lanes)


@pytest.fixture
def run(tmp_path):
    def command(agent, *more):
        fixed = f"run {DOORS} --agent {agent} --out {tmp_path}/out --json"
        return main([*fixed.split(), *map(str, more)])

    return command


@pytest.mark.parametrize("timing", ["fixed", "random"])
def test_a_suite_with_lanes_stores_what_evaluate_gives(play, tmp_path, timing):
    agents = f'"{SHARED}", "{WORLDS}", "random", "oracle", "adaptive"'
    envs = f'{{ id = "doors", timing = "{timing}", schedule = "gradual" }}'
    summary = play(agents, envs, more="seeds = 3\nlanes = 4\nprobes = 1\nbatch_size = 2")
    assert "shared = True" in summary.skipped[DOORS, "adaptive"]
    results, keywords = clenvs.load(tmp_path / "out"), {"timing": timing, "schedule": "gradual"}
    for agent in (SHARED, WORLDS, "random", "oracle"):
        stored = results[DOORS, agent]
        direct = clenvs.evaluate(DOORS, agent, 3, lanes=4, probes=1, env_kwargs=keywords)
        assert stored.metrics == direct.metrics
        assert stored.terms == direct.terms
        np.testing.assert_equal(stored.logs, direct.logs)
        np.testing.assert_array_equal(stored.concepts, direct.concepts)
        assert stored.cost.steps == direct.cost.steps
    query = f"SELECT DISTINCT arm, name FROM '{tmp_path}/out/logs/**/*.parquet'"
    assert duckdb.sql(query).fetchall() == [("stateful", "door")]


def test_lane_counts_have_labels_and_boards_of_their_own(play, tmp_path):
    play(f'"{SHARED}"', '"doors", { id = "doors", lanes = 2 }')
    report = write_report(tmp_path / "out")
    assert [board.title for board in report.boards] == [DOORS, f"{DOORS}[lanes=2]"]
    page = report.files[-1].read_text()
    assert "2 lanes" in page
    assert "What the agents logged" in page
    assert "CPU seconds a lifetime" in page


def test_a_domain_keeps_a_keyword_lanes_of_its_own(write_suite):
    clenvs.register("Toy/Road-v0", Road)
    suite = read_suite(write_suite(f'"{SHARED}"', '{ id = "road", lanes = 5 }', "lanes = 3"))
    terms = make_plan(suite).pairs[0].config.terms
    assert (terms.lanes, terms.keywords) == (3, {"lanes": 5})


def test_jobs_count_lanes(write_suite):
    plan = make_plan(read_suite(write_suite(f'"{SHARED}"', more="seeds = 20"), lanes=64))
    assert [list(map(len, pair.chunks())) for pair in plan.pairs] == [[16, 4]] * 3


def test_other_lanes_are_refused_by_a_store(run, capsys):
    assert run(SHARED, "--seeds", 2, "--lanes", 3) == 0
    assert json.loads(capsys.readouterr().out)["lanes"] == 3
    assert run(SHARED, "--seeds", 2) == 2
    assert "lanes was 3 and is now 1" in capsys.readouterr().err


@pytest.mark.parametrize("agent", [SHARED, WORLDS, f"{__name__}:Diverging"])
def test_a_resumed_run_has_the_same_rows_logs_and_warnings(run, tmp_path, monkeypatch, agent):
    monkeypatch.setattr(job, "REPORT_INTERVAL", -1)
    monkeypatch.setattr(job, "CHECKPOINT_SHARE", np.inf)
    advance, played = ArmRun.advance, []

    def stopping(self):
        if self.stateful and self.player.name == agent:
            played.append(self.played)
            if len(played) == 12:
                raise KeyboardInterrupt
        advance(self)

    with monkeypatch.context() as patched:
        patched.setattr(ArmRun, "advance", stopping)
        assert [run(agent, "--seeds", 2, "--lanes", 3) for _ in range(2)] == [3, 0]
    assert played == [*range(12), *range(11, 40)]
    stored = clenvs.load(tmp_path / "out")[DOORS, agent]
    assert run(agent, "--seeds", 2, "--lanes", 3, "--redo", agent) == 0
    whole = clenvs.load(tmp_path / "out")[DOORS, agent]
    np.testing.assert_equal((stored.stateful, stored.logs), (whole.stateful, whole.logs))
    assert stored.warnings == whole.warnings
    assert bool(whole.warnings) == agent.endswith("Diverging")


@pytest.mark.filterwarnings("error::clenvs.DivergenceWarning")
def test_divergence_is_said_once_and_marked_in_the_report(run, tmp_path, capsys):
    assert run(f"{__name__}:Diverging", "--seeds", 2) == 0
    assert capsys.readouterr().err.count("world 0, instance 2; world 1, instance 2") == 1
    assert "may have diverged" in write_report(tmp_path / "out").files[-1].read_text()


def test_a_transcript_holds_each_worlds_first_lane(play, tmp_path):
    play(f'"{__name__}:Echo"', '"password"', more="seeds = 2\nlanes = 3")
    results = clenvs.load(tmp_path / "out")
    lines = results.transcript("password", f"{__name__}:Echo", 1)
    assert [line["action"] for line in lines] == [None, "lane 0"] * 10


@pytest.mark.parametrize(("agent", "lanes"), [(SHARED, 2), (WORLDS, 2), ("adaptive", 1)])
def test_kept_agents_load_lazily_and_missing_ones_are_named(run, tmp_path, capsys, agent, lanes):
    phases = [{"concept": concept, "instances": 6} for concept in (0, 2)]
    more = "--lanes", lanes, "--env-arg", f"schedule={phases}"
    run(agent, "--seeds", 1, *more)
    assert clenvs.load(tmp_path / "out")[DOORS, agent].agents is None
    assert run(agent, "--seeds", 4, "--keep", *more) == 0
    assert "1 stored lifetimes" in capsys.readouterr().err
    agents = clenvs.load(tmp_path / "out")[DOORS, agent].agents
    lane = [] if agent == "adaptive" else [np.array([1])]
    assert [np.squeeze(each.act(None, {}, *lane)) for each in agents[1:]] == last_doors([1, 2, 3])
    with pytest.raises(ConfigError, match="world 0 was not kept"):
        agents[0]

    (file,) = (tmp_path / "out/agents").rglob("*.pickle")
    file.write_bytes(b"")
    result = clenvs.load(tmp_path / "out")[DOORS, agent]
    with pytest.raises(ConfigError, match="damaged"):
        result.agents[1]
    assert run(agent, "--seeds", 4, "--keep", "--redo", agent, *more) == 0
    assert "lack" not in capsys.readouterr().err


def test_keep_needs_a_store(capsys):
    assert main(["run", DOORS, "--keep"]) == 2
    assert "go with --out" in capsys.readouterr().err


def scalars(folder, run):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    (home,) = folder.glob(f"*/*/{run}")
    events = EventAccumulator(str(home)).Reload()
    return {tag: [each.value for each in events.Scalars(tag)] for tag in events.Tags()["scalars"]}


def test_tensorboard_gets_each_value_once_and_as_it_comes(run, tmp_path, monkeypatch):
    pytest.importorskip("tensorboard")
    monkeypatch.setattr(job, "REPORT_INTERVAL", -1)
    board, finish, live = tmp_path / "out/tensorboard", ArmRun.finish, []

    def looking(self):
        if self.arm.logs:
            live.append(scalars(board, "world-1"))
        return finish(self)

    monkeypatch.setattr(ArmRun, "finish", looking)
    for _ in range(2):
        assert run(WORLDS, "--seeds", 2, "--lanes", 2, "--tensorboard") == 0
    result = clenvs.load(tmp_path / "out")[DOORS, WORLDS]
    assert live == [scalars(board, "world-1")]
    assert live[0]["door"] == result.logs["door"][1].tolist()
    assert scalars(board, "mean")["clenvs/reward"] == pytest.approx(result.stateful.mean(axis=0))


def test_tensorboard_without_a_store_or_without_its_extra(tmp_path, monkeypatch, capsys):
    pytest.importorskip("tensorboard")
    monkeypatch.chdir(tmp_path)
    command = ["run", DOORS, "--agent", SHARED, "--seeds", "2", "--tensorboard"]
    assert main(command) == 0
    assert len(scalars(tmp_path / "runs", "mean")["door"]) == 40
    monkeypatch.setitem(sys.modules, "tensorboard", None)
    assert main(command) == 2
    assert "install the extra 'tensorboard'" in capsys.readouterr().err


def test_processor_time_is_booked_apart_from_the_wall_clock(run, capsys, monkeypatch):
    monkeypatch.setattr(player, "working_time", itertools.count(step=3).__next__)
    monkeypatch.setattr(player, "processor_time", itertools.count().__next__)
    cost = clenvs.evaluate(DOORS, WorldsLatest, 2, lanes=2).cost
    assert cost.seconds == 3 * cost.cpu_seconds > 0
    assert cost.counts == {}
    run(WORLDS, "--seeds", 2, "--lanes", 2)
    assert json.loads(capsys.readouterr().out)["cost"]["cpu_seconds"] == cost.cpu_seconds


def test_an_old_store_has_no_processor_time(pytestconfig):
    result = clenvs.load(pytestconfig.rootpath / "tests/suite/stores/format-1")[DOORS, "paid"]
    assert result.cost.seconds > 0
    assert result.cost.cpu_seconds is result.total_cost.cpu_seconds is None
