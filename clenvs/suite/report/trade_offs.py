"""A board's agents as points: three Pareto frontiers, and stability and recall by plasticity."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from clenvs.core.batches import Array
from clenvs.evaluation.stats import labels, scales
from clenvs.suite.report.formats import heading
from clenvs.suite.report.grid import ACROSS, grid
from clenvs.suite.report.leaderboard import COSTS, Board, Entry, frontier
from clenvs.suite.report.selection import GREY, Selection, others

_RETURNS = ("stability", "recall")
#: The marker and the sign of a point that is off an axis, by the axis and whether it is too high.
_ARROWS = {(0, False): "<◀", (0, True): ">▶", (1, False): "v▼", (1, True): "^▲"}

Panel = tuple[str, str]  # the metrics across and up


def trade_offs(board: Board, selection: Selection) -> Figure | None:
    """A panel needs two agents to compare. None if no panel has them."""
    gain = next(filter(board.has, ("normalized_gain_iqm", "normalized_gain")), "gain")
    panels = [(board.cost, board.ranked_by), (board.cost, gain), (gain, board.ranked_by)]
    panels += [("plasticity", up) for up in _RETURNS if board.has(up)]
    panels = [panel for panel in panels if sum(_has(e, panel) for e in board.entries) > 1]
    if not panels:
        return None
    drawn = [entry for entry in board.entries if any(_has(entry, panel) for panel in panels)]
    fronts = [_frontier(drawn, panel) for panel in panels]
    named, rest = selection.split(drawn, also=(entry for front in fronts for entry in front))
    figure, all_axes = grid(len(panels), 2.75)
    notes = []
    for axes, panel, front in zip(all_axes, panels, fronts, strict=True):
        _set_axes(axes, panel, [entry for entry in drawn if _has(entry, panel)], selection)
        notes.append(_points(axes, panel, named, rest, selection))
        if front:
            points = _means(front, panel).T
            axes.plot(*points, drawstyle="steps-pre", color="0.7", linewidth=1.2, zorder=0)
            axes.plot(*points, "o", color="0.7", markerfacecolor="none", markersize=13, zorder=0)
    labels.add_notes(figure, notes, ACROSS)
    handles = [(Line2D([], [], ls="", **selection.look(e)), selection.name(e)) for e in named]
    grey = Line2D([], [], ls="", marker=".", color=GREY), others(rest)
    labels.add_legend(figure, handles + [grey] * bool(rest))
    return figure


def _has(entry: Entry, panel: Panel) -> bool:
    return all(entry.metrics.get(metric) for metric in panel)


def _estimates(entries: list[Entry], metric: str) -> Array:
    """A row for each entry: the mean and its limits, with NaN for none."""
    return np.array([entry.metrics[metric] for entry in entries], float).reshape(-1, 3)


def _means(entries: list[Entry], panel: Panel) -> Array:
    return np.column_stack([_estimates(entries, metric)[:, 0] for metric in panel])


def _frontier(entries: list[Entry], panel: Panel) -> list[Entry]:
    if panel[0] == "plasticity":
        return []
    ranked = [entry for entry in entries if _has(entry, panel) and not entry.note]
    points = _means(ranked, panel) * [-1 if panel[0] in COSTS else 1, 1]
    return [ranked[index] for index in frontier(points)]


def _set_axes(axes: Axes, panel: Panel, entries: list[Entry], selection: Selection) -> None:
    rivals = selection.rivals(entries)
    if len(rivals) == 1:  # one point has no scale
        rivals = [entry for entry in entries if entry.agent != "random"] or entries
    limits = []
    for metric in panel:
        needed, every = _estimates(rivals, metric), _estimates(entries, metric)
        if metric == "seconds":
            needed, every = (np.log10(np.where(e > 0, e, np.nan)) for e in (needed, every))
        # One agent's wide interval may run off the axis.
        margins = [margin for margin in needed[:, 2] - needed[:, 0] if np.isfinite(margin)]
        typical = np.median(margins or [0])
        low, high = scales.span(
            [needed[:, 0] - typical, needed[:, 0] + typical], [*every[:, 0], *every]
        )
        limits.append((10**low, 10**high) if metric == "seconds" else (low, high))
    axes.set_xscale("log" if panel[0] == "seconds" else "linear")
    axes.set(xlim=limits[0], ylim=limits[1], xlabel=heading(panel[0]), ylabel=heading(panel[1]))
    scales.space_ticks(axes)
    minor = axes.xaxis.get_minorticklocs()  # Matplotlib would make those beyond the limits too
    axes.set_xticks([tick for tick in minor if scales.holds(limits[0], tick)], minor=True)


def _points(
    axes: Axes, panel: Panel, named: list[Entry], rest: list[Entry], selection: Selection
) -> str:
    """Draw the agents. One that is off an axis is an arrowhead on its edge, and is in the note."""
    named, rest = ([entry for entry in each if _has(entry, panel)] for each in (named, rest))
    lows, highs = np.array([axes.get_xlim(), axes.get_ylim()]).T
    reaches, greys = [], []
    for number, entry in enumerate([*named, *rest]):
        is_named, (point,) = number < len(named), _means([entry], panel)
        look: Any = selection.look(entry) if is_named else {"color": GREY}
        place = point.clip(lows, highs)
        if beyond := {
            axis: _ARROWS[axis, bool(point[axis] > highs[axis])]
            for axis in np.flatnonzero(place != point).tolist()
        }:
            look |= {"marker": beyond[max(beyond)][0], "clip_on": False, "in_layout": False}
            axes.plot(*place, **look | {"markersize": 7, "zorder": 3})
            where = (f"{arrow[1]}\xa0{scales.brief(point[axis])}" for axis, arrow in beyond.items())
            reaches.append((selection.name(entry), " ".join(where)))
        elif is_named:
            (x, *across), (y, *up) = (_estimates([entry], metric)[0] for metric in panel)
            cross = [*across, np.nan, x, x], [y, y, np.nan, *up]
            axes.plot(*cross, color=look["color"], linewidth=1)
            axes.plot(x, y, **look)
        else:
            greys.append(point)
    if greys:
        axes.plot(*np.transpose(greys), ".", color=GREY, markersize=5, zorder=1)
    return scales.off_the_axis(reaches)
