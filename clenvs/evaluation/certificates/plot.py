"""Draws CARG against the tolerance and against the memory allowed."""

import math
from collections.abc import Iterable
from typing import Any, Protocol

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from clenvs.evaluation.certificates.examination import Examination
from clenvs.evaluation.stats.intervals import Estimate
from clenvs.evaluation.stats.labels import add_title
from clenvs.evaluation.stats.plots import COLOURS
from clenvs.evaluation.stats.terms import Terms


class Examined(Protocol):
    """What is drawn: some methods' examinations, and the gap between them under any limits."""

    @property
    def terms(self) -> Terms: ...
    @property
    def tolerance(self) -> float: ...
    @property
    def methods(self) -> dict[str, Examination]: ...
    def gap(self, **limits: Any) -> Estimate | None: ...


def draw(gaps: Examined) -> Figure:
    """Two panels of steps. Where no certificate holds, CARG is undefined and nothing is drawn."""
    figure = Figure(figsize=(9, 3.8), layout="constrained")
    left, right = figure.subplots(1, 2, sharey=True)
    methods = [method for method in gaps.methods.values() if method.role != "control"]
    tolerances = [method.least_tolerance for method in methods if method.least_tolerance]
    sizes = [method.memory_bytes for method in methods if math.isfinite(method.memory_bytes)]
    _steps(left, gaps, "tolerance", [min([0.001, *tolerances]), *tolerances, 1.0])
    _steps(right, gaps, "memory_bytes", [min(sizes or [1]) / 2, *sizes, max(sizes or [1]) * 2])
    left.axvline(gaps.tolerance, color="0.6", linewidth=0.8, linestyle=":")
    left.set(xlabel="tolerance", ylabel="CARG (accuracy)", ylim=(-0.04, 1))
    right.set(xlabel=f"bytes allowed, at a tolerance of {gaps.tolerance:g}")
    figure.legend(*left.get_legend_handles_labels(), loc="outside lower center", ncols=2).set(
        frame_on=False
    )
    add_title(figure, f"What a retention guarantee costs on {gaps.terms.env}")
    return figure


def _steps(axes: Axes, gaps: Examined, limit: str, values: Iterable[float]) -> None:
    edges = sorted(set(values))
    for exemplar_free, label, style in (
        (False, "all methods", "-"),
        (True, "methods that store no examples", "--"),
    ):
        limits: list[dict[str, Any]] = [{limit: edge} for edge in edges[:-1]]
        found = [gaps.gap(exemplar_free=exemplar_free, **each) for each in limits]
        means, lows, highs = np.array([gap or (None,) * 3 for gap in found], float).T
        colour = COLOURS[exemplar_free]
        axes.stairs(means, edges, baseline=None, color=colour, ls=style, lw=1.8, label=label)
        spans = np.repeat(edges, 2)[1:-1]
        axes.fill_between(spans, lows.repeat(2), highs.repeat(2), color=colour, alpha=0.15, lw=0)
    axes.set(xscale="log", xlim=(edges[0], edges[-1]))
    axes.spines[["top", "right"]].set_visible(False)
