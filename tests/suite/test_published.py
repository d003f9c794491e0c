import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import clenvs
from clenvs.evaluation.evaluate import baseline_revisions
from clenvs.evaluation.stats.curves import curves_of
from clenvs.suite import published
from clenvs.suite.plan import make_plan
from clenvs.suite.report import formats, leaderboard
from clenvs.suite.report.charts import charts
from clenvs.suite.spec import read_suite
from tests.toys import DOORS, First, Latest

pytestmark = pytest.mark.usefixtures("inline")
TRACK = '{ id = "doors", label = "track", ranked_by = "normalized_final_reward", probes = 2 }'


@pytest.fixture
def toy(play, tmp_path, monkeypatch):
    """Publishes two agents on a toy, and has reports take those for the package's."""
    play('"adaptive", "random"', TRACK, more="seeds = 8", out="ours")
    published.write(clenvs.load(tmp_path / "ours"), tmp_path / "toy.json")
    results = published.read(tmp_path / "toy.json")
    monkeypatch.setattr(leaderboard, "published", lambda name: results)
    return results


def board(folder):
    (only,) = leaderboard.make_boards(clenvs.load(folder))
    return only


def test_a_published_result_has_every_metric_to_the_last_digit(toy, tmp_path):
    whole, own = clenvs.load(tmp_path / "ours")["track", "adaptive"], toy["track", "adaptive"]
    assert own.metrics == whole.metrics
    assert own.recall
    assert own.curves["stateful"].mean == pytest.approx(curves_of(whole)["stateful"].mean, 1e-3)
    assert np.array_equal(own.mean_retention, whole.retention.mean(0))
    mine = clenvs.evaluate(DOORS, First, [6, 2, 3, 5, 1, 99], probes=1)
    for metric in ("reward", "recall", "normalized_final_reward"):
        assert clenvs.compare(mine, own, metric) == clenvs.compare(mine, whole, metric)


def test_a_report_ranks_a_new_method_among_the_published_ones(toy, tmp_path, cli):
    mine = clenvs.evaluate(DOORS, First, 6, probes=2)
    mine.save(tmp_path / "mine", "first")
    found = board(tmp_path / "mine")
    assert found.ranked_by == "normalized_final_reward"
    assert (found.entries[0].agent, found.entries[0].rank) == ("adaptive (published)", "1")
    assert found.leads == {
        ("first", f"{agent} (published)"): clenvs.compare(mine, result, found.ranked_by)
        for (_, agent), result in toy.items()
    }
    status, out, _ = cli("report", tmp_path / "mine", "--export", "md")
    assert status == 0
    page = (tmp_path / "mine/report.html").read_text()
    for text in (out, page, (tmp_path / "mine/export/leaderboard.md").read_text()):
        assert "lead of first" in text
        assert "random (published)" in text


def test_a_report_ends_with_how_each_new_method_did_and_marks_its_clear_leads(toy, tmp_path, cli):
    clenvs.evaluate(DOORS, Latest, 6).save(tmp_path / "mine", "mine")
    found = board(tmp_path / "mine")
    leads = [*found.leads.values()]
    wins, losses = sum(lead.low > 0 for lead in leads), sum(lead.high < 0 for lead in leads)
    assert wins
    (rank,) = (entry.rank for entry in found.entries if entry.agent == "mine")
    line = f"mine ranks {rank} of 3, beats {wins} of 2 published methods, and is beaten by {losses}"
    _, out, _ = cli("report", tmp_path / "mine", "--export", "md,tex")
    assert out.splitlines()[-4] == f"{found.title}: {line}"
    assert out.count("]*") == wins + losses
    page = (tmp_path / "mine/report.html").read_text()
    assert line in page
    assert re.findall(r'own">\s*<td>.*?"name">(\w+)', page) == ["mine"]
    for text in (out, page, *(path.read_text() for path in tmp_path.glob("mine/export/*"))):
        assert "unless the best agent of that rank beats it, so two agents of one rank may" in text
        assert "marks a lead whose interval excludes 0" in text
    assert formats.standings(board(tmp_path / "ours")) == []


def test_a_lead_is_clear_by_its_limits_and_not_by_their_rounding():
    limits = [(0.0004, 0.008), (-0.0004, 0.008), (0, 0), (-2, -0.0004), (None, None)]
    assert [leaderboard.sign(clenvs.Estimate(0, *each)) for each in limits] == [1, 0, 0, -1, 0]


def test_a_new_method_comes_first_in_plots_and_is_the_only_star(toy, tmp_path):
    clenvs.evaluate(DOORS, First, 6).save(tmp_path / "mine")
    found = board(tmp_path / "mine")
    assert found.entries[0].is_published
    figures = dict(charts(found, [*"abcd", *(entry.agent for entry in found.entries)]))
    assert figures["curves"].axes[0].get_title() == "First"
    markers = [line.get_marker() for line in figures["trade-offs"].legends[0].legend_handles]
    assert (markers[0], markers.count("*")) == ("*", 1)
    # It alone has a cost.
    assert not any("seconds" in axes.get_xlabel() for axes in figures["trade-offs"].axes)


def test_other_terms_have_no_published_company(toy, tmp_path):
    clenvs.evaluate(DOORS, First, 6, env_kwargs={"stretch": 2}).save(tmp_path / "mine")
    assert [entry.agent for entry in board(tmp_path / "mine").entries] == ["First"]


def test_what_was_run_again_is_shown_once(toy, tmp_path):
    assert [entry.agent for entry in board(tmp_path / "ours").entries] == ["adaptive", "random"]


def test_results_with_other_baselines_or_worlds_are_not_ranked_together(toy, tmp_path):
    clenvs.evaluate(DOORS, Latest, range(20, 26)).save(tmp_path / "apart")
    entries = board(tmp_path / "apart").entries
    assert {entry.note for entry in entries if entry.is_published} == {"other worlds"}

    toy["track", "random"] = replace(toy["track", "random"], baseline_revisions={"oracle": 2})
    clenvs.evaluate(DOORS, Latest, 6).save(tmp_path / "mine")
    notes = {entry.agent: entry.note for entry in board(tmp_path / "mine").entries}
    assert notes == {
        "Latest": "",
        "adaptive (published)": "",
        "random (published)": "other baselines",
    }


def test_a_suite_on_a_base_has_its_tracks_and_tuning_and_not_its_agents(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text('base = "continual-rl"\nagents = ["random"]')
    mine, ours = read_suite(path), read_suite("continual-rl")
    assert repr(mine.envs) == repr(ours.envs)
    assert repr(mine.tuning) == repr(ours.tuning)
    assert [agent.label for agent in mine.agents] == ["random"]
    path.write_text('base = "continual-rl"\nagents = [{ name = "pqn", grid.gamma = [0.5, 0.9] }]')
    with pytest.raises(clenvs.ConfigError, match="gets 3 tries"):
        read_suite(path)


def test_the_shipped_results_are_those_of_todays_suite():
    pytest.importorskip("torch")
    suite, results = read_suite("continual-rl"), clenvs.published("Continual-RL")
    tries = {agent.label: [each.point for each in agent.tries] for agent in suite.agents}
    pairs = [pair for pair in make_plan(suite).pairs if pair.listed]
    assert list(results) == [pair.key for pair in pairs]
    for pair in pairs:
        own, advice = results[pair.key], "run the suite again, and publish it"
        assert own.terms == pair.config.terms, advice
        assert own.baseline_revisions == baseline_revisions(pair.config), advice
        assert own.tuning["tries"] == tries[pair.label], advice
        expected = pair.agent_identity()
        expected["keywords"] |= own.tuning["tries"][np.argmax(own.tuning["scores"])]
        assert own.settings == expected, advice
        assert own.seeds.tolist() == list(range(10))
        assert own.metrics[own.ranked_by].low is not None
        assert not own.warnings
    assert (Path(published.__file__).parent / "builtin/continual-rl.json").stat().st_size < 2e6


def test_an_unknown_name_or_key_says_what_there_is():
    with pytest.raises(clenvs.ConfigError, match="continual-rl"):
        clenvs.published("quick")
    with pytest.raises(KeyError, match="forgetting"):
        clenvs.published("continual-rl")["forgeting", "pqn"]
