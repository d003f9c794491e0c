"""The plots of a board."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from clenvs.evaluation.stats import labels, scales
from clenvs.evaluation.stats.curves import Curve
from clenvs.evaluation.stats.plots import COLOURS, draw_curves, mark_phases, reward_span, usual_band
from clenvs.evaluation.stats.terms import Terms
from clenvs.suite.report.grid import ACROSS, entitle, grid
from clenvs.suite.report.grid import WIDTH as WIDTH
from clenvs.suite.report.leaderboard import Board, Entry
from clenvs.suite.report.selection import GREY, HIGHLIGHT, Selection, others
from clenvs.suite.report.trade_offs import trade_offs

#: So many logged names are drawn: those that the most agents have.
LOGS = 12
#: A log that gets this many times as large as the median agent's has diverged, and sets no axis.
DIVERGED = 100


def charts(
    board: Board, agents: list[str], in_browser: bool = False
) -> Iterator[tuple[str, Figure]]:
    """Each plot that a board has, by name. An agent's place in ``agents`` gives it its look.

    ``in_browser`` says that a browser will set the text, and has characters that our fonts lack.
    """
    selection = Selection(board, agents, in_browser)
    if profiled := [entry for entry in board.entries if entry.profile]:
        yield "profile", _profile(profiled, selection)
    if board.has(board.ranked_by) and (figure := trade_offs(board, selection)):
        yield "trade-offs", figure
    if not board.terms:
        return
    yield "curves", _curves(board.terms, board.entries, selection)
    if logging := [entry for entry in board.entries if entry.logs]:
        yield "logs", _logs(board.terms, logging, selection)
    if probed := [entry for entry in board.entries if entry.retention is not None]:
        yield "retention", _retention(board.terms, probed, selection)


def _grey_lines(axes: Axes, lines: list[Any]) -> None:
    """Draw each pair of x and y behind the named agents."""
    segments = [np.column_stack(line[:2]) for line in lines]
    axes.add_collection(LineCollection(segments, colors=GREY, linewidths=0.5, zorder=0.5), False)


def _grey_handle(rest: list[Entry]) -> list[tuple[Any, str]]:
    return [(Line2D([], [], color=GREY), others(rest))] if rest else []


def _instances(terms: Terms) -> str:
    return "instance, aligned on drifts" if terms.random_timing else "instance"


def _profile(entries: list[Entry], selection: Selection) -> Figure:
    """The share of lifetimes above each score, with pointwise bands."""
    (named, rest), handles = selection.split(entries), []
    figure, (axes,) = grid(1, 2.95)
    for number, entry in enumerate(named):
        look, thresholds = selection.look(entry, 5), list(entry.profile)
        share, low, high = np.array(list(entry.profile.values()), float).T  # None becomes NaN
        axes.fill_between(thresholds, low, high, color=look["color"], alpha=0.18, linewidth=0)
        look |= {"linestyle": "--" if entry.note else "-", "markevery": (2 * number % 20, 20)}
        (line,) = axes.plot(thresholds, share, **look)
        handles.append((line, selection.name(entry)))
    _grey_lines(axes, [([*e.profile], [each.mean for each in e.profile.values()]) for e in rest])
    for anchor in (0, 1):
        axes.axvline(anchor, color="0.7", linewidth=1, linestyle=":", zorder=0)
    axes.set_xlim(_scores_of(selection.rivals(entries)))
    axes.set(xlabel="score: 0 is the heuristic, 1 the oracle", ylabel="share of lifetimes above")
    axes.set_ylim(-0.03, 1.03)
    labels.add_legend(figure, handles + _grey_handle(rest))
    return figure


def _scores_of(entries: list[Entry]) -> scales.Span:
    """From 0 to 1, and on to where these agents' scores end, or their profiles do."""
    thresholds = np.array([*entries[0].profile])
    shares = np.array([[each.mean for each in entry.profile.values()] for entry in entries])
    low = thresholds[(shares < 1 - 1e-9).any(axis=0)].min(initial=0)
    high = thresholds[(shares > 1e-9).any(axis=0)].max(initial=1)
    return max(low - 0.1, thresholds[0]), min(high + 0.1, thresholds[-1])


def _curves(terms: Terms, entries: list[Entry], selection: Selection) -> Figure:
    """A panel for each agent, on one scale. An agent that is far from that has its own."""
    named, rest = selection.split(entries)
    figure, panels = grid(len(named) + bool(rest), 2.3)
    shared = reward_span(entry.curves for entry in selection.rivals(entries))

    def limits(arms: list[Curve], own: scales.Span) -> scales.Span:
        return shared if all(scales.holds(shared, curve.mean) for curve in arms) else own

    notes = [""] * len(panels)
    for number, (axes, entry) in enumerate(zip(panels, named, strict=False)):
        arms = [curve for name, curve in entry.curves.items() if name != "oracle"]
        span = limits(arms, reward_span([entry.curves]))
        notes[number] = draw_curves(
            axes, entry.curves, terms.schedule, True, terms.random_timing, span
        )
        if selection.board.stands_out(entry):
            axes.set_facecolor(HIGHLIGHT)
    if rest:
        arms = [entry.curves["stateful"] for entry in rest]
        _grey_lines(panels[-1], arms)
        panels[-1].set_ylim(limits(arms, scales.span(curve.mean for curve in arms)))
        mark_phases(panels[-1], terms.schedule, compact=True, aligned=terms.random_timing)
    for number, axes in enumerate(panels):
        axes.set(xlabel=_instances(terms), ylabel="" if number % ACROSS else "reward")
        if axes.get_ylim() != shared:
            axes.set_ylabel("on its own scale", color=COLOURS[1], fontweight="bold")
    entitle(figure, [*map(selection.name, named), *[f"{others(rest)}, stateful"] * bool(rest)])
    labels.add_notes(figure, notes, ACROSS)
    labels.add_legend(figure, [*zip(*panels[0].get_legend_handles_labels(), strict=True)])
    return figure


def _logs(terms: Terms, entries: list[Entry], selection: Selection) -> Figure:
    """A panel for each logged name, with a line for each agent that logged it."""
    counts = Counter(name for entry in entries for name in entry.logs)
    names = [name for name, _ in counts.most_common(LOGS)]
    figure, panels = grid(len(names), 2.3)
    named, rest = selection.split([entry for entry in entries if entry.logs.keys() & set(names)])
    notes = []
    for axes, name in zip(panels, names, strict=True):
        mark_phases(axes, terms.schedule, compact=True, aligned=terms.random_timing)
        axes.set_xlabel(_instances(terms))
        notes.append(_log(axes, name, named, rest, selection))
    labels.add_notes(figure, notes, ACROSS)
    entitle(figure, [labels.legible(name, selection.in_browser) for name in names])
    handles = [(Line2D([], [], **selection.look(e, 4)), selection.name(e)) for e in named]
    labels.add_legend(figure, handles + _grey_handle(rest))
    return figure


def _log(axes: Axes, name: str, named: list[Entry], rest: list[Entry], selection: Selection) -> str:
    """Draw one logged name. Returns the note of what is off its axis."""
    named, rest = ([entry for entry in each if name in entry.logs] for each in (named, rest))
    entries = [*named, *rest]
    # A band stops at 0 if no agent logged a value on the other side of it.
    floor = 0 if all(entry.log_ranges[name][0] >= 0 for entry in entries) else -np.inf
    ceiling = 0 if all(entry.log_ranges[name][1] <= 0 for entry in entries) else np.inf
    bands = {}
    for entry in named:
        _, mean, margin = entry.logs[name]
        if margin is not None:
            bands[entry.agent] = np.clip([mean - margin, mean + margin], floor, ceiling)
    means = [entry.logs[name].mean for entry in selection.rivals(named or rest)]
    sizes = [np.abs(mean).max(initial=0) for mean in means]
    usual = np.quantile([size for size in sizes if size] or [0], 0.5, method="lower")
    needed = [mean for mean, size in zip(means, sizes, strict=True) if size / DIVERGED <= usual]
    near = [usual_band(entry.logs[name]).clip(floor, ceiling) for entry in named]
    axes.set_ylim(scales.span(needed, [*(entry.logs[name].mean for entry in entries), *near]))

    reaches = []
    for entry in named:
        (instances, mean, _), look = entry.logs[name], selection.look(entry, 4)
        axes.plot(instances, mean, linewidth=1.5, markevery=10, **look)
        if entry.agent in bands:
            axes.fill_between(instances, *bands[entry.agent], color=look["color"], alpha=0.2, lw=0)
        if reach := scales.mark_beyond(axes, instances, mean, look["color"]):
            reaches.append((selection.name(entry), reach))
    _grey_lines(axes, [entry.logs[name] for entry in rest])
    if beyond := [e for e in rest if not scales.holds(axes.get_ylim(), e.logs[name].mean)]:
        instances, means = np.hstack([entry.logs[name][:2] for entry in beyond])
        reaches.insert(0, (others(beyond), scales.mark_beyond(axes, instances, means, GREY)))
    return scales.off_the_axis(reaches)


def _retention(terms: Terms, entries: list[Entry], selection: Selection) -> Figure:
    """A matrix for each agent. The colour bar ends in a point where some cell is beyond it."""
    named, rest = selection.split(entries)
    matrices = np.array([entry.retention for entry in named])
    titles = [*map(selection.name, named)]
    if rest:
        matrices = np.array([*matrices, np.array([entry.retention for entry in rest]).mean(0)])
        titles.append(f"the mean of {others(rest)}")
    figure, panels = grid(len(matrices), 2.3)
    low, high = scales.span((entry.retention for entry in selection.rivals(named)), matrices)
    ends = bool((matrices < low).any()), bool((matrices > high).any())
    concepts, label = terms.schedule.concepts, "concept probed"
    if terms.random_timing:
        concepts, label = list(range(1, len(concepts) + 1)), "concept, in order of arrival"
    for axes, matrix in zip(panels, matrices, strict=True):
        image = axes.pcolormesh(matrix.T, cmap="viridis", vmin=low, vmax=high)
        image.set_rasterized(matrix.size > 100)  # or each cell is a path in the page
        axes.set(xlabel="after phase", ylabel=label)
        axes.invert_yaxis()
        ticks = {axes.xaxis: range(1, len(matrix) + 1), axes.yaxis: concepts}
        for axis, names in ticks.items():
            every = -(-len(names) // (10 if len(names) < 100 else 6))
            axis.set_ticks(np.arange(len(names))[::every] + 0.5, map(str, names[::every]))
        for (phase, concept), value in np.ndenumerate(matrix) if len(matrix) <= 6 else ():
            style: Any = {"ha": "center", "va": "center", "fontsize": 8, "in_layout": False}
            colour = "black" if value > (low + high) / 2 else "white"
            text = format(
                value, "z.2f" if abs(value) < 10 else ".0f" if abs(value) < 1e5 else ".0e"
            )
            axes.text(phase + 0.5, concept + 0.5, text, color=colour, **style)
    entitle(figure, titles, pad=6)
    extend = ["neither", "min", "max", "both"][ends[0] + 2 * ends[1]]
    rows = -(-len(panels) // ACROSS)
    figure.colorbar(image, ax=panels, label="probe reward", shrink=0.8 / rows**0.5, extend=extend)
    return figure
