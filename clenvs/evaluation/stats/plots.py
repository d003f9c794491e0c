"""Plots of a result. They need no display, and leave pyplot's global state alone."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure

from clenvs.core.batches import Array
from clenvs.core.config.errors import unknown
from clenvs.core.config.files import require_writable
from clenvs.core.env.schedule import Schedule
from clenvs.evaluation.stats import labels, scales
from clenvs.evaluation.stats.curves import Curve, Lifetimes, curves_of
from clenvs.evaluation.stats.labels import literal as literal

#: The Okabe-Ito palette, which readers with any colour vision can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#333333")
_LOOKS = {
    "stateful": ("stateful: keeps its memory", COLOURS[0], "-"),
    "stateless": ("stateless: wiped before each instance", COLOURS[1], "-"),
    "oracle": ("oracle", COLOURS[-1], "--"),
}


def curves(result: Lifetimes) -> Figure:
    """Both arms' rewards through a lifetime, with 95% bands, the oracle and the drifts."""
    figure = Figure(figsize=(9, 3.95), layout="constrained")
    axes = figure.add_subplot()
    terms = result.terms
    note = draw_curves(axes, curves_of(result), terms.schedule, aligned=terms.random_timing)
    labels.add_notes(figure, [note], across=1)
    labels.add_legend(figure, [*zip(*axes.get_legend_handles_labels(), strict=True)])
    worlds = f"{len(result.stateful):,} world{'s' * (len(result.stateful) > 1)}"
    worlds += f" of {result.terms.lanes:,} lanes" * (result.terms.lanes > 1)
    labels.add_title(figure, f"{result.agent} on {result.terms.env}, {worlds}")
    return figure


def reward_span(agents: Iterable[dict[str, Curve]]) -> scales.Span:
    """Limits that hold both arms of these agents, and the oracle if it is near."""
    named = [(name, curve) for own in agents for name, curve in own.items()]
    arms = (usual_band(curve) for name, curve in named if name != "oracle")
    return scales.span(arms, (curve.mean for name, curve in named if name == "oracle"))


def usual_band(curve: Curve) -> Array:
    """A curve's band at its median width: a point that few worlds have must not set an axis."""
    margin = 0 if curve.margin is None or not len(curve.margin) else np.median(curve.margin)
    return np.array([curve.mean - margin, curve.mean + margin])


def draw_curves(
    axes: Axes,
    arms: dict[str, Curve],
    schedule: Schedule,
    compact: bool = False,
    aligned: bool = False,
    limits: scales.Span | None = None,
) -> str:
    """Draw curves on given axes. ``compact`` names the phases briefly.

    ``aligned`` says that the worlds had phases of their own, which are then named by their kind.
    A curve that leaves the ``limits`` of reward is marked there. Returns a note of how far it goes.
    """
    axes.set(xlim=(0, len(schedule)), ylim=limits or reward_span([arms]))
    reaches = []
    for name, (instances, mean, margin) in arms.items():
        label, colour, style = _LOOKS[name]
        if reach := scales.mark_beyond(axes, instances, mean, colour):
            reaches.append((name, reach))
        axes.plot(instances, mean, style, color=colour, label=label, linewidth=1.5)
        if margin is not None:
            alpha = 0.2 if style == "-" else 0.08
            axes.fill_between(
                instances, mean - margin, mean + margin, color=colour, alpha=alpha, lw=0
            )
    mark_phases(axes, schedule, compact, aligned)
    xlabel = "instance, with the worlds aligned on their drifts" if aligned else "instance"
    axes.set(xlabel=xlabel, ylabel="reward")
    axes.spines[["top", "right"]].set_visible(False)
    return scales.off_the_axis(reaches)


def check_path(path: str | os.PathLike[str]) -> Path:
    """Refuse a path that a plot can't be saved to, before the work that it would show."""
    formats = FigureCanvasBase.get_supported_filetypes()
    suffix = Path(path).suffix.lower().removeprefix(".")
    if suffix not in formats:
        raise unknown("plot format", suffix, ["png", "pdf", "svg"])
    return require_writable(path)


def save(figure: Figure, path: str | os.PathLike[str]) -> None:
    """Save a figure in the format that the path's suffix names."""
    figure.savefig(check_path(path), dpi=130)


def mark_phases(axes: Axes, schedule: Schedule, compact: bool, aligned: bool) -> None:
    """Span the schedule, draw its drifts, and name the phases above them where there is room."""
    axes.set_xlim(0, len(schedule))
    scales.space_ticks(axes)
    tall: Any = {"transform": axes.get_xaxis_transform()}
    phases = [*zip(schedule.starts, schedule.phases, strict=False)]
    axes.vlines([start for start, _ in phases[1:]], 0, 1, "0.6", ":", linewidth=0.8, **tall)
    if blends := [(start, phase.blend) for start, phase in phases[1:] if phase.blend]:
        axes.broken_barh(blends, (0, 1), color="0.93", lw=0, zorder=0, **tall)
    middles = np.array([start + phase.instances / 2 for start, phase in phases])
    # Before the layout, axes are narrower than they will be.
    inches = axes.bbox.width / axes.figure.dpi
    for is_brief, points in [(False, 9), (True, 7)][compact:]:
        names = _phase_names(schedule, is_brief, aligned)
        kept = _with_room(names, middles * inches / len(schedule), points, inches)
        if is_whole := len(kept) == sum(map(bool, names)):
            break
    if aligned and not is_whole:  # a phase without a name would pass for a return
        new = middles[[0, *schedule.arrivals]]
        dots = {"label": "a new concept", "clip_on": False, **tall}
        axes.plot(new, np.full(len(new), 1.03), ".", color="0.35", markersize=3, **dots)
        return
    for at in kept:
        style = {"ha": "center", "va": "bottom", "color": "0.35", "fontsize": points, **tall}
        axes.text(middles[at], 1.02, names[at], **style)


def _with_room(names: list[str], middles: Array, points: float, length: float) -> list[int]:
    """The names that fit along an axis, from the left. Places and the length are in inches."""
    kept, edge = [], -0.1
    for at, (name, middle) in enumerate(zip(names, middles, strict=True)):
        half = labels.width(name, points) / 2
        if name and edge <= middle - half and middle + half <= length + 0.1:
            kept.append(at)
            edge = middle + half + 0.03
    return kept


def _phase_names(schedule: Schedule, is_brief: bool, aligned: bool) -> list[str]:
    returns, new = set(schedule.returns), {0, *schedule.arrivals}
    if aligned:
        arrival, again = ("new", "") if is_brief else ("a new concept", "a return")
        return [arrival if number in new else again for number in range(len(schedule.phases))]
    return [
        str(concept) if is_brief else f"concept {concept}{' again' * (number in returns)}"
        for number, (concept, *_) in enumerate(schedule.phases)
    ]
