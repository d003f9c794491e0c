"""The plots of a board."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator

from clenvs.evaluation.stats.intervals import Estimate
from clenvs.evaluation.stats.plots import COLOURS, draw_curves, literal, mark_phases
from clenvs.suite.report.formats import heading
from clenvs.suite.report.leaderboard import COSTS, Board, Entry, frontier

WIDTH = 11.5  # inches
#: So many logged names are drawn: those that the most agents have.
LOGS = 12
_ACROSS = 3
_MARKERS = "osD^vP*X"


def charts(board: Board, agents: list[str]) -> Iterator[tuple[str, Figure]]:
    """Each plot that a board has, by name. An agent's place in ``agents`` gives it its look."""
    if profiled := [entry for entry in board.entries if entry.profile]:
        yield "profile", _profile(profiled, agents)
    if board.has(board.ranked_by):
        yield "trade-offs", _trade_offs(board, agents)
    if board.terms:
        yield "curves", _curves(board)
    if logging := [entry for entry in board.entries if entry.logs]:
        yield "logs", _logs(board, logging, agents)
    if probed := [entry for entry in board.entries if entry.retention is not None]:
        yield "retention", _retention(board, probed)


def _name(entry: Entry) -> str:
    return literal(entry.agent) + " (may be wrong)" * bool(entry.warnings)


def _legend(figure: Figure, handles: dict[str, Any]) -> None:
    """Names the agents below the plots, in the columns that fit, and makes room for the rows."""
    longest = max(map(len, handles), default=0)
    columns = int(np.clip(WIDTH // (0.75 + 0.08 * longest), 1, 6))  # inches: a handle, a letter
    figure.set_figheight(figure.get_figheight() + 0.25 * -(-len(handles) // columns))
    figure.legend(
        handles.values(), handles, loc="outside lower center", ncols=columns, frameon=False
    )


def _profile(entries: list[Entry], agents: list[str]) -> Figure:
    """The share of lifetimes above each score, with pointwise bands."""
    figure = Figure(figsize=(WIDTH, 3.2), layout="constrained")
    axes, handles = figure.subplots(), {}
    for entry in entries:
        look, thresholds = agents.index(entry.agent), list(entry.profile)
        colour = COLOURS[look % len(COLOURS)]
        share, low, high = np.array(list(entry.profile.values()), float).T  # None becomes NaN
        axes.fill_between(thresholds, low, high, color=colour, alpha=0.18, linewidth=0)
        (handles[_name(entry)],) = axes.plot(
            thresholds,
            share,
            color=colour,
            linestyle="--" if entry.note else "-",
            marker=_MARKERS[look % len(_MARKERS)],
            markerfacecolor="white" if entry.note else colour,
            markersize=5,
            markevery=(2 * look % 20, 20),
        )
    for anchor in (0, 1):
        axes.axvline(anchor, color="0.7", linewidth=1, linestyle=":", zorder=0)
    axes.margins(x=0)
    axes.set(xlabel="score: 0 is the heuristic, 1 the oracle", ylabel="share of lifetimes above")
    axes.set_ylim(-0.03, 1.03)
    axes.spines[["top", "right"]].set_visible(False)
    _legend(figure, handles)
    return figure


def _trade_offs(board: Board, agents: list[str]) -> Figure:
    """Three Pareto frontiers, and stability and recall against plasticity."""
    gain = next(filter(board.has, ("normalized_gain_iqm", "normalized_gain")), "gain")
    panels = [(board.cost, board.ranked_by), (board.cost, gain), (gain, board.ranked_by)]
    panels = [(across, up) for across, up in panels if board.has(across)]
    returns = [up for up in ("stability", "recall") if board.has("plasticity") and board.has(up)]
    panels += [("plasticity", up) for up in returns]
    figure = Figure(figsize=(WIDTH, 3.0), layout="constrained")
    handles: dict[str, Any] = {}
    for axes, (across, up) in zip(
        figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True
    ):
        points = []
        for entry in board.entries:
            x, y = entry.figures.get(across), entry.figures.get(up)
            if x and y:
                look = agents.index(entry.agent)
                handles[_name(entry)] = _point(axes, x, y, look, hollow=bool(entry.note))
                points += [] if entry.note else [(x.mean, y.mean)]
        if points and up not in returns:
            _frontier(axes, np.array(points), cheaper=across in COSTS)
        if across == "seconds":
            axes.set_xscale("log")
            low, high = axes.get_xlim()
            ticks = LogLocator(subs=(1, 3) if high < 50 * low else (1,), numticks=5)
            axes.xaxis.set_major_locator(MaxNLocator(3) if high < 10 * low else ticks)
            axes.xaxis.set_major_formatter("{x:g}")
            axes.tick_params(which="minor", labelbottom=False)
        axes.set(xlabel=heading(across), ylabel=heading(up))
        axes.spines[["top", "right"]].set_visible(False)
    _legend(figure, handles)
    return figure


def _point(axes: Axes, x: Estimate, y: Estimate, look: int, hollow: bool) -> Any:
    colour = COLOURS[look % len(COLOURS)]
    if x.low is not None and x.high is not None:
        axes.plot([x.low, x.high], [y.mean] * 2, color=colour, linewidth=1)
    if y.low is not None and y.high is not None:
        axes.plot([x.mean] * 2, [y.low, y.high], color=colour, linewidth=1)
    marker, face = _MARKERS[look % len(_MARKERS)], "white" if hollow else colour
    return axes.plot(x.mean, y.mean, marker, color=colour, markerfacecolor=face, markersize=6)[0]


def _frontier(axes: Axes, points: Any, cheaper: bool) -> None:
    best = points[frontier(points * [-1 if cheaper else 1, 1])]
    axes.plot(*best.T, drawstyle="steps-pre", color="0.7", linewidth=1.2, zorder=0)
    axes.plot(*best.T, "o", color="0.7", markerfacecolor="none", markersize=13, zorder=0)


def _grid(count: int, height: float, **shared: Any) -> tuple[Figure, list[Axes]]:
    across = min(count, _ACROSS)
    down = -(-count // across)
    figure = Figure(figsize=(WIDTH, height * down + 0.5), layout="constrained")
    panels = list(figure.subplots(down, across, squeeze=False, **shared).ravel())
    for spare in panels[count:]:
        spare.remove()
    return figure, panels[:count]


def _curves(board: Board) -> Figure:
    terms = board.terms
    assert terms is not None
    figure, panels = _grid(len(board.entries), 2.3, sharey=True)
    for number, (axes, entry) in enumerate(zip(panels, board.entries, strict=True)):
        draw_curves(axes, entry.curves, terms.schedule, compact=True, aligned=terms.random_timing)
        axes.set_title(_name(entry), fontsize=10, fontweight="bold", pad=13)
        axes.set_xlabel("instance, aligned on drifts" if terms.random_timing else "instance")
        axes.set_ylabel("" if number % _ACROSS else "reward")
    handles, labels = panels[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=3, frameon=False)
    return figure


def _logs(board: Board, entries: list[Entry], agents: list[str]) -> Figure:
    """A panel for each logged name, with a line for each agent that logged it."""
    terms, handles = board.terms, {}
    assert terms is not None
    names = Counter(name for entry in entries for name in entry.logs).most_common(LOGS)
    figure, panels = _grid(len(names), 2.3)
    for axes, (name, _) in zip(panels, names, strict=True):
        for entry in (entry for entry in entries if name in entry.logs):
            look, (instances, mean, margin) = agents.index(entry.agent), entry.logs[name]
            colour, marker = COLOURS[look % len(COLOURS)], _MARKERS[look % len(_MARKERS)]
            style: Any = {"color": colour, "marker": marker, "markersize": 4, "markevery": 10}
            (handles[_name(entry)],) = axes.plot(instances, mean, linewidth=1.5, **style)
            if margin is not None:
                axes.fill_between(
                    instances, mean - margin, mean + margin, color=colour, alpha=0.2, linewidth=0
                )
        mark_phases(axes, terms.schedule, compact=True, aligned=terms.random_timing)
        axes.set_title(literal(name), fontsize=10, fontweight="bold", pad=13)
        axes.set_xlabel("instance, aligned on drifts" if terms.random_timing else "instance")
        axes.set_xlim(0, len(terms.schedule))
        axes.spines[["top", "right"]].set_visible(False)
    _legend(figure, handles)
    return figure


def _retention(board: Board, entries: list[Entry]) -> Figure:
    assert board.terms is not None
    schedule, matrices = board.terms.schedule, np.array([entry.retention for entry in entries])
    figure, panels = _grid(len(entries), 2.3)
    low, high = matrices.min(), matrices.max()
    concepts, label = schedule.concepts, "concept probed"
    if board.terms.random_timing:
        concepts, label = list(range(1, len(concepts) + 1)), "concept, in order of arrival"
    for axes, entry, matrix in zip(panels, entries, matrices, strict=True):
        image = axes.pcolormesh(matrix.T, cmap="viridis", vmin=low, vmax=high)
        axes.set_title(_name(entry), fontsize=10, fontweight="bold")
        axes.set(xlabel="after phase", ylabel=label)
        axes.invert_yaxis()
        ticks = {axes.xaxis: range(1, len(matrix) + 1), axes.yaxis: concepts}
        for axis, names in ticks.items():
            every = -(-len(names) // 10)
            axis.set_ticks(np.arange(len(names))[::every] + 0.5, map(str, names[::every]))
        for (phase, concept), value in np.ndenumerate(matrix) if len(matrix) <= 6 else ():
            colour = "black" if value > (low + high) / 2 else "white"
            middle = phase + 0.5, concept + 0.5
            axes.text(*middle, f"{value:z.2f}", ha="center", va="center", color=colour, fontsize=8)
    figure.colorbar(image, ax=panels, label="probe reward", shrink=0.8)
    return figure
