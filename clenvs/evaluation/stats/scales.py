"""What an axis spans, the marks for what lies beyond it, and ticks that have room."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import Formatter, Locator, MaxNLocator, NullFormatter

from clenvs.core.batches import Array
from clenvs.evaluation.stats.labels import width

Span = tuple[float, float]

#: What matters keeps at least this share of an axis.
SHARE = 0.5

_NOTED = 3  # the agents that a note names
_NOTE_CHARACTERS = 32  # of each


def span(needed: Iterable[Any], optional: Iterable[Any] = ()) -> Span:
    """The limits of an axis that holds all ``needed`` values, with a margin.

    It also holds each group of ``optional`` values, the nearest first, while the needed ones keep
    their ``SHARE``. Where those are all equal, the nearest group sets the scale.
    """
    groups = [*_extents(optional)]
    low, high = _hull([*_extents(needed)] or groups or [(0.0, 0.0)])
    room = 0.0 if math.isclose(low, high, abs_tol=1e-12) else (high - low) / SHARE
    for group in sorted(groups, key=lambda group: np.ptp(_hull([group, (low, high)]))):
        lower, higher = _hull([group, (low, high)])
        if not room or higher - lower <= room:
            low, high = lower, higher
            room = room or (0.0 if math.isclose(low, high, abs_tol=1e-12) else (high - low) / SHARE)
    margin = 0.07 * (high - low) if room else max(0.05 * abs(high), 0.05)
    return low - margin, high + margin


def holds(limits: Span, values: Any) -> bool:
    """Whether no value lies beyond the limits."""
    return not (np.less(values, limits[0]) | np.greater(values, limits[1])).any()


def mark_beyond(axes: Axes, x: Array, y: Array, colour: str) -> str:
    """Draw arrowheads on the edges where a curve is off the y axis. Returns how far it goes."""
    (low, high), reaches = axes.get_ylim(), []
    for beyond, edge, marker, sign, extreme in (
        (y > high, high, "^", "▲", np.max),
        (y < low, low, "v", "▼", np.min),
    ):
        if beyond.any():
            places = x[beyond][:: -(-beyond.sum() // 12)]
            style: Any = {"marker": marker, "color": colour, "linewidths": 0, "clip_on": False}
            axes.scatter(places, np.full(len(places), edge), 20, zorder=3, in_layout=False, **style)
            reaches.append(f"{sign}\xa0{brief(extreme(y[beyond]))}")
    return " ".join(reaches)


def off_the_axis(reaches: Sequence[tuple[str, str]]) -> str:
    """A note of which agents are beyond an axis, and where."""

    def short(name: str) -> str:
        half = _NOTE_CHARACTERS // 2
        return name if len(name) <= _NOTE_CHARACTERS else f"{name[:half]}…{name[-half:]}"

    parts = [f"{short(name)} {reach}" for name, reach in reaches[:_NOTED]]
    parts += [f"{len(reaches) - _NOTED:,} more"] * (len(reaches) > _NOTED)
    return f"off the axis: {'; '.join(parts)}" if parts else ""


def brief(value: float) -> str:
    """Three digits or so, with a true minus sign."""
    text = f"{value:,.0f}" if 100 <= abs(value) < 1e7 else f"{value:z.3g}"
    return text.replace("-", "\N{MINUS SIGN}")


def space_ticks(axes: Axes) -> None:
    """Give the x axis as many round ticks as its length has room for, once that is known.

    Both axes write their numbers out, since a factor in the corner would meet the text there.
    """
    axes.xaxis.set_major_locator(_SpacedLocator())
    axes.xaxis.set_major_formatter(_PlainFormatter())
    axes.yaxis.set_major_formatter(_PlainFormatter())
    axes.xaxis.set_minor_formatter(NullFormatter())


class _PlainFormatter(Formatter):
    def __call__(self, x: float, pos: int | None = None) -> str:
        axis: Any = self.axis
        low, high = axis.get_view_interval()
        return _tick_label(x, abs(high - low), axis.get_scale() == "log")


class _SpacedLocator(Locator):
    def __call__(self) -> Any:
        axis: Any = self.axis
        inches = axis.axes.bbox.width / axis.axes.figure.dpi
        points, is_log = axis.majorTicks[0].label1.get_fontsize(), axis.get_scale() == "log"
        return np.array(_spaced_ticks(*axis.get_view_interval(), is_log, inches, points))


def _tick_label(x: float, extent: float, is_log: bool) -> str:
    is_noise = not is_log and abs(x) < 1e-9 * extent
    return f"{0 if is_noise else x:,.8g}".replace("-", "\N{MINUS SIGN}")


@lru_cache(64)  # a layout asks a dozen times
def _spaced_ticks(low: float, high: float, is_log: bool, inches: float, points: float) -> Array:
    scale = np.log10 if is_log else np.asarray
    ticks = np.empty(0)
    for candidates in _round_ticks(low, high, is_log):
        ticks = candidates[(low <= candidates) & (candidates <= high)]
        places = scale(ticks) * inches / np.ptp(scale([low, high]))
        widths = np.array([width(_tick_label(each, high - low, is_log), points) for each in ticks])
        if (np.diff(places) >= (widths[1:] + widths[:-1]) / 2 + 0.12).all():
            return ticks
    return ticks[:1]


def _round_ticks(low: float, high: float, is_log: bool) -> Iterator[Array]:
    """Ever fewer round numbers."""
    if is_log and high > 8 * low:
        powers = np.arange(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
        for multiples in ([1, 2, 5], [1, 3]):
            yield np.outer(10.0**powers, multiples).ravel()
        for every in range(1, len(powers)):
            yield 10.0 ** powers[powers % every == 0]
    else:
        for count in range(8, 0, -1):
            yield np.array(MaxNLocator(count, steps=[1, 2, 5, 10]).tick_values(low, high))


def _extents(groups: Iterable[Any]) -> Iterator[Span]:
    for group in groups:
        values = np.asarray(group, float)
        if (finite := values[abs(values) < 1e300]).size:  # an axis' own sums must not overflow
            yield float(finite.min()), float(finite.max())


def _hull(extents: list[Span]) -> Span:
    return min(low for low, _ in extents), max(high for _, high in extents)
