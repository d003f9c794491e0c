"""Draws a scan. The resident bins appear only once it has been scored."""

import numpy as np

from clenvs.core.batches import Array
from clenvs.core.kernels.jit import Record
from clenvs.domains.parts.canvas import AMBER, BLUE, FAINT, GREEN, INK, RED
from clenvs.domains.parts.chart import Axes, Chart
from clenvs.domains.spectrum.wording import decibels, runs
from clenvs.domains.spectrum.world import BINS

_SHADE = "#24443a"
_OUTCOMES = {"found": GREEN, "missed": AMBER, "false alarm": RED}


def picture(state: Record, view: Record) -> Array:
    """The power spectrum, over strips of the marks and the spot checks."""
    scored = not np.isnan(state["reward"])
    chart = Chart(
        "Spectrum monitoring",
        f"overlap {state['reward']:.2f}" if scored else "which bins are resident?",
        {"power": BLUE, **({"resident": _SHADE, **_OUTCOMES} if scored else {})},
    )
    band = (-0.5, BINS - 0.5)
    plot = chart.panel(Axes(62, 42, 624, 296, band, (-10, 30)))
    marked = chart.panel(Axes(62, 320, 624, 340, band, (0, 1)))
    checked = chart.panel(Axes(62, 346, 624, 366, band, (0, 1)))
    chart.text((56, 330), "marks", anchor="rm")
    chart.text((56, 356), "checks", anchor="rm")

    def fill(axes: Axes, bins: Array, colour: str) -> None:
        for first, last in runs(bins):
            chart.box(axes.at(first - 0.5, axes.ys[0]), axes.at(last + 0.5, axes.ys[1]), colour)

    if scored:
        resident, marks = state["resident"] > 0, state["marks"] > 0
        fill(plot, resident, _SHADE)
        outcomes = resident & marks, resident & ~marks, ~resident & marks
        for bins, colour in zip(outcomes, _OUTCOMES.values(), strict=True):
            fill(marked, bins, colour)
        fill(checked, view["checks"] > 0, INK)
        fill(checked, view["checks"] < 0, FAINT)
    chart.grid(
        plot, {x: str(x) for x in range(0, BINS, 32)}, {y: f"{y} dB" for y in range(-10, 31, 10)}
    )
    chart.line((plot.at(index, power) for index, power in enumerate(decibels(view))), BLUE)
    return chart.pixels()
