"""A small chart, for the domains whose pictures are plots."""

from collections.abc import Mapping
from typing import NamedTuple

from clenvs.domains.parts.canvas import GRID, HEIGHT, INK, PANEL, WIDTH, Canvas, Point


class Axes(NamedTuple):
    """A panel's place in pixels, and the values at its edges."""

    left: float
    top: float
    right: float
    bottom: float
    xs: Point
    ys: Point

    def at(self, x: float, y: float) -> Point:
        """The pixel of a pair of values, kept inside the panel."""
        across = min(max((x - self.xs[0]) / (self.xs[1] - self.xs[0]), 0.0), 1.0)
        up = min(max((y - self.ys[0]) / (self.ys[1] - self.ys[0]), 0.0), 1.0)
        return (
            self.left + across * (self.right - self.left),
            self.bottom - up * (self.bottom - self.top),
        )


class Chart(Canvas):
    """A picture with a title, a remark at its right, and a legend along the bottom."""

    def __init__(self, title: str, remark: str, legend: Mapping[str, str]) -> None:
        super().__init__()
        self.text((16, 20), title, INK, 15)
        self.text((WIDTH - 16, 20), remark, INK, 13, "rm")
        x = 20.0
        for label, colour in legend.items():
            self.dot((x, HEIGHT - 14), colour, 4)
            self.text((x + 9, HEIGHT - 14), label)
            x += self.length(label) + 30

    def panel(self, axes: Axes) -> Axes:
        """Paint a panel's background."""
        self.box((axes.left, axes.top), (axes.right, axes.bottom), PANEL)
        return axes

    def grid(self, axes: Axes, xs: Mapping[float, str], ys: Mapping[float, str]) -> None:
        """Rule a panel at these values, and label them."""
        for x, label in xs.items():
            across = axes.at(x, 0)[0]
            self.line([(across, axes.top), (across, axes.bottom)], GRID, 1)
            self.text((across, axes.bottom + 10), label, anchor="mm")
        for y, label in ys.items():
            height = axes.at(0, y)[1]
            self.line([(axes.left, height), (axes.right, height)], GRID, 1)
            self.text((axes.left - 6, height), label, anchor="rm")
