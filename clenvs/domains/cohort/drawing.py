"""Draws a study. The estimates and the truth appear only once it has been scored."""

import numpy as np

from clenvs.core.batches import Array
from clenvs.core.kernels.jit import Record
from clenvs.domains.cohort import wording
from clenvs.domains.cohort.world import HORIZONS, MONTHS, N_COHORTS
from clenvs.domains.parts.canvas import AMBER, BLUE, FAINT, GREEN, GRID, INK
from clenvs.domains.parts.chart import Axes, Chart

_HORIZON = 1  # the one that the right panel shows
_PERCENT = {share / 4: f"{25 * share}%" for share in range(5)}


def picture(state: Record, view: Record) -> Array:
    """The study's Kaplan-Meier curves, beside a forest plot of every cohort."""
    scored = not np.isnan(state["reward"])
    months, died = wording.outcomes(view)
    chart = Chart(
        f"Cohort study of {len(months)} patients",
        f"{state['reward']:+.3f} bits over pooled" if scored else "how does each cohort fare?",
        {"pooled": INK, "groups in the study": BLUE}
        | ({"estimate": AMBER, "truth": GREEN} if scored else {}),
    )
    curves = chart.panel(Axes(50, 58, 322, 352, (0, MONTHS), (0, 1)))
    chart.text((curves.left, 47), "survival by month")
    chart.grid(curves, {month: str(month) for month in range(0, MONTHS + 1, 12)}, _PERCENT)
    for column in wording.columns(view):
        for label in np.unique(column.values):
            group = column.values == label
            chart.line(_steps(curves, months[group], died[group]), BLUE, 1)
    chart.line(_steps(curves, months, died), INK, 2.5)

    forest = chart.panel(Axes(372, 58, 618, 352, (0, 1), (N_COHORTS, -1)))
    chart.text((forest.left, 47), f"each cohort's survival at {HORIZONS[_HORIZON]} months")
    chart.grid(forest, _PERCENT, {row: wording.NAMES[row] for row in range(0, N_COHORTS, 5)})
    pooled = view["pooled"][_HORIZON]
    chart.line([forest.at(pooled, row) for row in forest.ys], INK, 1)
    for row in range(N_COHORTS):
        if scored:
            estimate, truth = (
                forest.at(state[name][row, _HORIZON], row) for name in ("estimates", "survival")
            )
            chart.line([estimate, truth], FAINT, 1)
            chart.dot(truth, GREEN)
            chart.dot(estimate, AMBER)
        if view["members"][row]:
            seen = forest.at(view["survival"][row, _HORIZON], row)
            chart.dot(seen, GRID, 3.5)
            chart.dot(seen, BLUE)
    return chart.pixels()


def _steps(axes: Axes, months: Array, died: Array) -> list[tuple[float, float]]:
    """The corners of a Kaplan-Meier curve, up to the last patient."""
    at_risk = np.bincount(months)[::-1].cumsum()[::-1]
    survival = np.cumprod(1 - np.bincount(months, died) / at_risk)
    return list(map(axes.at, np.arange(len(survival)).repeat(2)[1:], survival.repeat(2)))
