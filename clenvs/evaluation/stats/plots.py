"""Plots of a result. They need no display, and leave pyplot's global state alone."""

import os
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure

from clenvs.core.config.errors import unknown
from clenvs.core.config.files import require_writable
from clenvs.core.env.schedule import Schedule
from clenvs.evaluation.stats.curves import Curve, Lifetimes, curves_of

#: The Okabe-Ito palette, which readers with any colour vision can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#333333")
_LOOKS = {
    "stateful": ("stateful: keeps its memory", COLOURS[0], "-"),
    "stateless": ("stateless: wiped before each instance", COLOURS[1], "-"),
    "oracle": ("oracle", COLOURS[-1], "--"),
}


def curves(result: Lifetimes) -> Figure:
    """Both arms' rewards through a lifetime, with 95% bands, the oracle and the drifts."""
    figure = Figure(figsize=(9, 4.2), layout="constrained")
    axes = figure.add_subplot()
    draw_curves(axes, curves_of(result), result.terms.schedule, aligned=result.terms.random_timing)
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    worlds = f"{len(result.stateful):,} world{'s' * (len(result.stateful) > 1)}"
    worlds += f" of {result.terms.lanes:,} lanes" * (result.terms.lanes > 1)
    figure.suptitle(literal(f"{result.agent} on {result.terms.env}, {worlds}"), fontweight="bold")
    return figure


def draw_curves(
    axes: Axes,
    arms: dict[str, Curve],
    schedule: Schedule,
    compact: bool = False,
    aligned: bool = False,
) -> None:
    """Draw curves on given axes. ``compact`` names the phases briefly.

    ``aligned`` says that the worlds had phases of their own, which are then named by their kind.
    """
    for name, (instances, mean, margin) in arms.items():
        label, colour, style = _LOOKS[name]
        axes.plot(instances, mean, style, color=colour, label=label, linewidth=1.5)
        if margin is not None:
            alpha = 0.2 if style == "-" else 0.08
            axes.fill_between(
                instances, mean - margin, mean + margin, color=colour, alpha=alpha, lw=0
            )
    mark_phases(axes, schedule, compact or len(schedule.phases) > 6, aligned)
    xlabel = "instance, with the worlds aligned on their drifts" if aligned else "instance"
    axes.set(xlabel=xlabel, ylabel="reward", xlim=(0, len(schedule)))
    axes.spines[["top", "right"]].set_visible(False)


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


def literal(text: str) -> str:
    """Text that Matplotlib shows as it is, and never as mathematics."""
    return text.replace("$", r"\$")


def mark_phases(axes: Axes, schedule: Schedule, compact: bool, aligned: bool) -> None:
    """Draw the drifts, and name the phases above them."""
    returns, new = set(schedule.returns), {0, *schedule.arrivals}
    for number, (start, phase) in enumerate(zip(schedule.starts, schedule.phases, strict=False)):
        if number:
            axes.axvline(start, color="0.6", linewidth=0.8, linestyle=":")
            axes.axvspan(start, start + phase.blend, color="0.93", lw=0, zorder=0)
        if len(schedule.phases) <= 50:
            brief, name = (
                str(phase.concept),
                f"concept {phase.concept}{' again' * (number in returns)}",
            )
            if aligned:
                brief, name = ("new", "a new concept") if number in new else ("", "a return")
            axes.text(
                start + phase.instances / 2,
                1.01,
                brief if compact else name,
                transform=axes.get_xaxis_transform(),
                ha="center",
                va="bottom",
                color="0.35",
                fontsize=7 if compact else 9,
            )
