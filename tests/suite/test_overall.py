"""The overall board: its statistics, their intervals, its ranks and its formats."""

import csv
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

import clenvs
from clenvs.evaluation.stats.intervals import estimate
from clenvs.suite.report import formats, leaderboard
from clenvs.suite.report.bootstrap import aggregate, improvement, profile
from clenvs.suite.report.leaderboard import Board, Entry
from clenvs.suite.report.statistics import (
    interquartile_mean,
    performance_profile,
    probability_of_improvement,
)

IQM = "normalized_reward_iqm"


def plain(*domains):
    return [(np.array(scores, float), None) for scores in domains]


def overall(**agents):
    """The board of agents that each have, for each domain, their scores by seed, or None."""
    terms = SimpleNamespace(timing="")
    boards = [Board(f"d{number}", "", "normalized_reward", [], terms) for number in range(6)]
    for agent, domains in agents.items():
        for board, scores in zip(boards, domains, strict=False):
            if scores is not None:
                scores = scores if isinstance(scores, dict) else dict(enumerate(scores))
                samples = np.array([*scores.values()], float), np.ones(len(scores))
                entry = Entry(agent, len(scores), {"normalized_reward": estimate(*samples)})
                entry.seeds, entry.samples = np.array([*scores]), {"normalized_reward": samples}
                board.entries.append(entry)
    return leaderboard._overall([board for board in boards if board.entries])


def ranks(board):
    return {entry.agent: entry.rank for entry in board.entries}


def test_the_interquartile_mean():
    # Of five scores, the second and the fourth straddle a quartile: 3/4 of each is within.
    found = interquartile_mean(np.array([[100, 1, 2, 6, -100]]), np.full(5, 0.2))
    assert found == pytest.approx([(0.75 * 1 + 2 + 0.75 * 6) / 2.5])
    scores = np.random.default_rng(0).normal(size=(3, 12))
    assert interquartile_mean(scores, np.full(12, 1 / 12)) == pytest.approx(
        stats.trim_mean(scores, 0.25, axis=1)
    )


def test_the_profile_counts_scores_strictly_above():
    found = performance_profile(
        np.array([[1, 0, 0.5, 0], [2, 2, 2, -1]]), np.array([-1, 0, 0.5, 1])
    )
    assert found.tolist() == [[1, 0.5, 0.25, 0], [0.75] * 4]


def test_the_probability_of_improvement():
    # In the other worlds, 1 beats one, 3 beats two, and 0 none: 3 of 6 pairs.
    x, y = np.array([1, 3, 0]), np.array([1, 5, 0])
    assert probability_of_improvement(x, y, np.array([[1, 1, 1], [0, 3, 0]])).tolist() == [0.5, 0]

    rng = np.random.default_rng(0)
    (x, y), counts = rng.integers(5, size=(2, 20)), rng.multinomial(20, [0.05] * 20, size=4)
    for found, row in zip(probability_of_improvement(x, y, counts), counts, strict=True):
        others = [(x[[i]], np.delete(y, i).repeat(np.delete(row, i))) for i in range(20)]
        wins = row @ [stats.mannwhitneyu(*pair).statistic for pair in others]
        assert found == pytest.approx(wins / (400 - row @ row))


def test_the_interval_covers_when_a_small_lead_holds_in_every_world():
    rng, truth = np.random.default_rng(0), stats.norm.cdf(0.1 / np.sqrt(2))
    found = [
        improvement(plain(*(luck + 0.1)), plain(*luck)) for luck in rng.normal(size=(40, 2, 32))
    ]
    assert np.mean([each.value for each in found]) == pytest.approx(truth, abs=0.004)
    assert sum(low <= truth <= high for _, low, high in (each.estimate() for each in found)) >= 36


def test_domains_weigh_the_same_however_many_worlds_they_have():
    ours, theirs = plain([0, 2], [3, 3, 100, 100]), plain([1, 1], [0, 0, 0, 0])
    assert aggregate(ours).value == pytest.approx((1 + 51.5) / 2)
    assert aggregate(ours, interquartile=True).value == pytest.approx((2 + 3) / 2)
    assert [each.value for each in profile(ours, np.array([1, 50]))] == [0.75, 0.25]
    assert improvement(ours, theirs).value == (0.5 + 1) / 2


def test_a_world_with_nothing_to_gain_has_an_ordinary_score():
    # The mean denominator is 2, so the scores are 0.05, 0.5, 0.5 and 1.
    domain = [(np.array([0.1, 1, 1, 2]), np.array([0.0, 2, 2, 4]))]
    middle = aggregate(domain, interquartile=True)
    assert (middle.value, aggregate(domain).value) == pytest.approx((0.5, 2.05 / 4))
    assert [each.value for each in profile(domain, np.array([0, 0.25, 1]))] == [1, 0.75, 0]
    assert np.isfinite(middle.resamples).all()  # one in 256 holds the first world alone


def test_intervals_cover_with_few_lifetimes():
    rng, covered = np.random.default_rng(0), np.zeros(3)
    truths = 0.5, 0.5, stats.norm.cdf(0.2 / np.sqrt(2 * (0.15**2 + 0.5**2)))
    for _ in range(200):
        below = rng.normal(2, 0.3, (2, 8))
        ours, theirs = (
            [(0.5 * each + rng.normal(shift, 0.5, 8), each) for each in below]
            for shift in (0, -0.2)
        )
        found = [aggregate(ours, interquartile=True)]
        found += [*profile(ours, np.array([0.5])), improvement(ours, theirs)]
        _, low, high = np.array([each.estimate() for each in found]).T
        covered += (low <= truths) & (truths <= high)
    assert covered / 200 == pytest.approx([0.96] * 3, abs=0.035)


def test_one_outlying_domain_does_not_decide_the_rank():
    noise = np.linspace(-0.02, 0.02, 8)
    board = overall(even=[0.4 + noise] * 6, uneven=[0.6 + noise] * 5 + [-1.2 + noise])
    assert ranks(board) == {"uneven": "1", "even": "2"}
    assert [each.metrics["normalized_reward"].mean for each in board.entries] == pytest.approx(
        [0.3, 0.4]
    )
    assert board.entries[0].metrics[IQM].mean == pytest.approx(0.6, abs=0.005)
    assert board.entries[0].profile[0].mean == pytest.approx(5 / 6)
    assert board.improvements["uneven", "even"].mean == pytest.approx(5 / 6)
    assert board.improvements["even", "uneven"].mean == pytest.approx(1 / 6)


def test_agents_are_paired_over_the_worlds_that_both_played():
    luck = np.random.default_rng(0).normal(size=16)
    board = overall(better=[luck + 0.01] * 2, worse=[luck] * 2, twin=[luck] * 2)
    assert ranks(board) == {"better": "1", "worse": "2=", "twin": "2="}
    assert board.improvements["worse", "twin"] == (0.5, 0.5, 0.5)

    # The same play, in the easier half of the worlds alone.
    easy = {seed: score for seed, score in enumerate(luck) if score > np.median(luck)}
    board = overall(whole=[luck] * 2, part=[easy] * 2)
    assert ranks(board) == {"part": "1=", "whole": "1="}
    assert board.improvements["part", "whole"] == (0.5, 0.5, 0.5)


def test_what_is_undefined_is_none():
    board = overall(a=[[1], [1]], b=[[0], [0]], apart=[{7: 0.5}] * 2, lacking=[[2], None])
    assert ranks(board) == {"a": "1=", "apart": "1=", "b": "1=", "lacking": ""}
    first, *_, lacking = board.entries
    assert first.metrics[IQM] == first.profile[0.5] == (1, None, None)
    assert (board.improvements["b", "a"], board.improvements["a", "apart"]) == (
        (0, None, None),
        None,
    )
    assert (lacking.note, lacking.metrics, lacking.profile) == ("lacks d1", {}, {})
    assert list(formats.comparison_tables(board))[1].lines == [
        ["rank", "agent", "over a", "over apart", "over b"],
        ["1=", "a", "-", "-", "1.000"],
        ["1=", "apart", "-", "-", "-"],
        ["1=", "b", "0.000", "-", "-"],
    ]
    assert ",a,apart,,,,\n" in formats.improvements_as_csv([board])


def test_only_the_best_agents_are_compared_two_by_two(monkeypatch):
    monkeypatch.setattr(leaderboard, "COMPARED", 2)
    board = overall(c=[[0], [0]], b=[[1], [1]], a=[[2], [2]])
    assert set(board.improvements) == {("a", "b"), ("b", "a")}


@pytest.mark.usefixtures("inline")
def test_every_format_has_the_profile_and_the_improvements(play, cli, tmp_path):
    play('"random", "adaptive"', '"doors", { id = "doors", noise = 0.2 }', "seeds = 8")
    store, export = tmp_path / "out", tmp_path / "out" / "export"
    printed = cli("report", store, "--export", "csv,md,tex,png")[1]
    board = leaderboard.make_boards(clenvs.load(store))[0]
    best, chance = board.entries[0], board.improvements["adaptive", "random"]
    assert formats.columns(board)[:2] == [IQM, "normalized_reward"]

    page, markdown, latex = (
        path.read_text()
        for path in (store / "report.html", export / "leaderboard.md", export / "leaderboard.tex")
    )
    for text in (printed, page, markdown, latex):
        for part in ("over random", "above 0.5", f"{best.metrics[IQM].mean:.3f}"):
            assert part in text
        assert f"{chance.mean:.3f}" in text
        assert f"{best.profile[0.5].mean:.3f}" in text
    assert 'alt="The whole profile: Overall"' in page
    assert len(list(export.glob("*-profile.png"))) == 1
    assert latex.index("Performance profile") > latex.index(r"\label{tab:clenvs-4}")

    def rows(name):
        return list(csv.DictReader((export / name).read_text().splitlines()))

    row = next(row for row in rows("profile.csv") if row["threshold"] == "0.5")
    assert tuple(float(row[name]) for name in ("share", "low", "high")) == best.profile[0.5]
    row = rows("improvement.csv")[0]
    assert (row["agent"], row["over"]) == ("adaptive", "random")
    assert tuple(float(row[name]) for name in ("probability", "low", "high")) == chance
