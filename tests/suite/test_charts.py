"""The report's plots and ``Result.plot``, by the boxes of what they draw."""

from dataclasses import replace
from functools import cache
from itertools import pairwise

import numpy as np
import pytest
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.figure import Figure

import clenvs
from clenvs.evaluation.stats import labels, scales
from clenvs.evaluation.stats.plots import mark_phases
from clenvs.suite.report import leaderboard
from clenvs.suite.report.charts import charts
from clenvs.suite.report.leaderboard import Board
from tests.pictures import assert_readable, drawn_texts
from tests.toys import BARE, DOORS, Latest

LONG = "online[" + ",".join(f"WIDE_keyword_{number}=0.001" for number in range(6)) + "]"


@cache
def played(schedule="default"):
    worlds, probes = (8, 1) if schedule == "default" else (2, 0)
    keywords = {"schedule": schedule}
    return clenvs.evaluate(DOORS, "adaptive", worlds, env_kwargs=keywords, probes=probes)


def agent(label, shift=0.0, seconds=1.0, logs=None, **more):
    """The adaptive agent, with so much more reward in both arms."""
    real = played()
    return replace(
        real,
        agent=label,
        **{name: getattr(real, name) + shift for name in ("stateful", "stateless", "retention")},
        costs={"seconds": np.full(8, seconds)},
        logs={
            name: np.broadcast_to(each, real.stateful.shape) for name, each in (logs or {}).items()
        },
        **more,
    )


def plots(*results, in_browser=False, ranked_by="normalized_reward"):
    entries = [leaderboard._entry(result, control=False) for result in results]
    board = Board(DOORS, "", ranked_by, entries, results[0].terms)
    for entry in entries:
        entry.profile = {at: clenvs.Estimate(1 - at, None, None) for at in (0, 1)}
    return dict(charts(board, [entry.agent for entry in entries], in_browser))


def legend(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]


def arrowheads(axes):
    marks = [each for each in axes.collections if isinstance(each, PathCollection)]
    return {y for each in marks for _, y in each.get_offsets().tolist()}


def test_any_label_is_shown_whole_and_within_the_picture():
    names = ["_hidden", r"$\frac$", "学习 🙂", "学者 🙂", LONG, "W" * 150 + "1" + "W" * 150]
    names.append(names[-1].replace("1", "2"))
    logs = {LONG: 1.0, "$x^$\x1b": 2.0}
    figures = plots(*(agent(name, -0.1 * at, 1 + at, logs) for at, name in enumerate(names)))
    assert list(figures) == ["profile", "trade-offs", "curves", "logs", "retention"]
    for figure in figures.values():
        shown = {text.replace("\n", "") for text in assert_readable(figure)}
        assert {"_hidden", r"\$\frac\$", r"\u5b66\u4e60 \U0001f642", LONG} <= shown
        assert len({text for text in shown if text.startswith("WWW")}) == 2
    assert figures["logs"].axes[1].get_title() == r"\$x^\$\x1b"


def test_one_agent_has_no_trade_offs():
    assert "trade-offs" not in plots(agent("alone"))


def test_the_page_leaves_its_characters_to_the_browser():
    assert labels.legible("λ≥学", in_browser=False) == r"λ≥\u5b66"
    assert legend(plots(agent("学习"), in_browser=True)["profile"]) == ["学习"]


def test_random_a_failure_and_the_oracle_set_no_axis_and_are_marked():
    logs = {"loss": np.linspace(1, 2, 40)}
    figures = plots(
        agent("oracle", 30, logs=logs, privileged=True),
        agent("good", logs=logs),
        agent("fair", -0.1, logs={"loss": 1e9}),
        agent("random", -1, logs=logs),
        agent("broken", -50, logs=logs),
    )
    axes = figures["trade-offs"].axes[0]
    low, high = axes.get_ylim()
    assert low < agent("", -0.1).normalized_reward.mean < played().normalized_reward.mean < high
    assert high - low < 1
    edge = [(line.get_marker(), *line.get_ydata()) for line in axes.lines if not line.get_clip_on()]
    assert edge == [("^", high), ("v", low), ("v", low)]
    note = " ".join(axes.texts[0].get_text().split())
    assert f"random ▼ {scales.brief(agent('', -1).normalized_reward.mean)};" in note

    panels = figures["curves"].axes
    own = [axes.get_ylabel() == "on its own scale" for axes in panels]
    assert own == [True, False, False, True, True]
    assert panels[1].get_ylim() == panels[2].get_ylim()
    assert all(scales.holds(axes.get_ylim(), axes.lines[0].get_ydata()) for axes in panels)

    (axes,) = figures["logs"].axes
    assert arrowheads(axes) == {axes.get_ylim()[1]}
    assert axes.get_ylim()[1] < 3
    assert axes.texts[-1].get_text().split() == ["off", "the", "axis:", "fair", "▲", "1e+09"]

    colours = figures["retention"].axes[-2].collections[0]
    assert colours.colorbar.extend == "both"
    assert -2 < colours.norm.vmin < colours.norm.vmax < 2
    for name in ("trade-offs", "curves", "logs"):
        assert_readable(figures[name])


def test_the_profile_spans_the_scores_of_the_rivals():
    thresholds = leaderboard.THRESHOLDS.tolist()
    entries = [
        leaderboard.Entry(
            label, 8, {}, profile={at: clenvs.Estimate(at < score, None, None) for at in thresholds}
        )
        for label, score in {"good": 1.2, "poor": -0.3, "random": -1.4}.items()
    ]
    ((_, figure),) = charts(Board("Overall", "", "", entries), ["good", "poor", "random"])
    assert figure.axes[0].get_xlim() == pytest.approx((-0.4, 1.3), abs=0.03)


def test_what_is_near_stays_on_the_axis():
    assert scales.span([[0, 1]], [[1.5], [-0.4], [-1], [np.nan], [np.inf]]) == pytest.approx(
        (-0.4 - 0.07 * 1.9, 1.5 + 0.07 * 1.9)
    )
    assert scales.span([[2, 2]], [[3], [9]]) == pytest.approx((1.93, 3.07))
    assert scales.span([[0]]) == scales.span([[]]) == (-0.05, 0.05)


@pytest.mark.parametrize(("least", "crosses"), [(0, False), (-0.01, True)])
def test_a_band_stops_at_zero_if_the_values_do(least, crosses):
    spiky = np.array([[least]] * 7 + [[8.0]])
    (axes,) = plots(agent("a", logs={"loss": spiky}))["logs"].axes
    heights = np.concatenate([path.vertices[:, 1] for path in axes.collections[1].get_paths()])
    assert heights.max() > 3
    assert heights.min() < -1 if crosses else heights.min() == 0


@pytest.mark.parametrize(
    ("scale", "low", "high"),
    [
        ("log", 0.0001, 0.0045),
        ("log", 0.000546, 0.016),
        ("log", 0.0171, 0.0172),
        ("log", 1e-7, 1e4),
        ("linear", 0, 12_000_000),
        ("linear", -0.00031, 0.0007),
    ],
)
def test_ticks_have_room(scale, low, high):
    axes = Figure(figsize=(2.6, 2)).add_subplot(xscale=scale, xlim=(low, high), yticks=[])
    scales.space_ticks(axes)
    ticks = drawn_texts(axes.figure)
    values = [float(text.replace(",", "").replace("\N{MINUS SIGN}", "-")) for text, _ in ticks]
    assert len(values) >= 2
    assert values == pytest.approx(axes.get_xticks(), rel=1e-9)
    assert all(left.x1 + 5 < right.x0 for (_, left), (_, right) in pairwise(ticks))


def test_of_a_crowd_the_best_and_the_frontier_are_named_and_the_rest_are_grey():
    crowd = [agent(f"a{n}", -n / 200, 0.1 if n == 29 else 1, {"loss": 1.0 + n}) for n in range(30)]
    figures, best = plots(*crowd), [f"a{n}" for n in range(11)]
    assert legend(figures["trade-offs"]) == [*best, "a29", "18 other agents"]
    assert legend(figures["profile"]) == legend(figures["logs"]) == [*best, "19 other agents"]
    titles = [axes.get_title() for axes in figures["curves"].axes]
    assert titles == [*best, "19 other agents, stateful"]
    assert figures["retention"].axes[11].get_title() == "the mean of 19 other agents"
    for axes in (figures["curves"].axes[-1], figures["logs"].axes[0]):
        lines = [each for each in axes.collections if isinstance(each, LineCollection)]
        assert 19 in [len(each.get_segments()) for each in lines]
    looks = figures["trade-offs"].legends[0].legend_handles
    assert len({(line.get_color(), line.get_marker()) for line in looks}) == 13
    assert_readable(figures["trade-offs"])


@pytest.mark.parametrize("schedule", ["default", "long"])
def test_a_result_names_its_phases_where_there_is_room(schedule):
    result = replace(played(schedule), agent=f"_$a^$ 学 {LONG}")
    texts = assert_readable(figure := result.plot())
    assert r"_\$a^\$ \u5b66 " + LONG in "".join(texts).replace("\n", "")
    assert ("concept 0 again" in texts) == (schedule == "default")
    assert len(figure.axes[0].texts) >= 5
    assert_readable(plots(*[replace(result, retention=None)] * 3)["curves"])


@pytest.mark.filterwarnings("error")
def test_metrics_that_are_missing_zero_or_vast_can_be_drawn():
    timing = {"timing": "random", "schedule": "gradual"}
    real = clenvs.evaluate(BARE, Latest, 1, env_kwargs=timing, probes=1)
    values = {"none": np.nan, "zero": 0.0, "vast": 1e150}
    logs = {name: np.full(real.stateful.shape, each) for name, each in values.items()}
    free = replace(real, agent="free", logs=logs, costs={"seconds": np.zeros(1)})
    figures = plots(real, free, ranked_by="reward")
    assert "off the axis: free ◀\xa00" in assert_readable(figures["trade-offs"])
    for name in ("curves", "logs", "retention"):
        assert "free" in assert_readable(figures[name])


def test_under_random_timing_every_new_concept_has_its_mark():
    schedule, axes = played("long").schedule, Figure(figsize=(3, 2)).add_subplot()
    mark_phases(axes, schedule, compact=True, aligned=True)
    assert (len(axes.texts), len(axes.lines[0].get_xdata())) == (0, len(schedule.concepts))


def test_short_phases_beside_a_long_one():
    phases = [{"concept": 1000 + n, "instances": 60 if n == 2 else 1} for n in range(5)]
    result = clenvs.evaluate(DOORS, "adaptive", 2, env_kwargs={"schedule": phases})
    assert "1002" in assert_readable(result.plot())


def test_a_result_marks_an_oracle_that_is_far_above(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    figure = replace(played(), oracle=np.full_like(played().oracle, 50)).plot("~/curves.svg")
    (axes,) = figure.axes
    assert axes.get_ylim()[1] < 2
    assert arrowheads(axes) == {axes.get_ylim()[1]}
    assert "off the axis: oracle ▲\xa050" in assert_readable(figure)
    assert [path.name for path in tmp_path.iterdir()] == ["curves.svg"]
