"""A small chart on Pillow, for the domains whose pictures are plots."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from clenvs.core.batches import Array
from clenvs.core.lettering import font

WIDTH, HEIGHT = 640, 400
PAPER, PANEL, GRID, FAINT, INK = "#14181f", "#1c222c", "#2c3442", "#8793a5", "#dde3ea"
BLUE, GREEN, AMBER, RED = "#5aa9f0", "#4cc38a", "#f2b84b", "#ef6a6a"

_ZOOM = 2  # Pillow doesn't smooth lines, so a chart is drawn large and then reduced

Point = tuple[float, float]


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


class Chart:
    """A picture with a title, a remark at its right, and a legend along the bottom."""

    def __init__(self, title: str, remark: str, legend: Mapping[str, str]) -> None:
        self._image = Image.new("RGB", (WIDTH * _ZOOM, HEIGHT * _ZOOM), PAPER)
        self._pen = ImageDraw.Draw(self._image)
        self.text((16, 20), title, INK, 15)
        self.text((WIDTH - 16, 20), remark, INK, 13, "rm")
        x = 20.0
        for label, colour in legend.items():
            self.dot((x, HEIGHT - 14), colour, 4)
            self.text((x + 9, HEIGHT - 14), label)
            x += font(11).getlength(label) + 30

    def text(
        self, at: Point, words: str, colour: str = FAINT, size: int = 11, anchor: str = "lm"
    ) -> None:
        self._pen.text(_zoomed([at])[0], words, colour, font(size * _ZOOM), anchor)

    def line(self, points: Iterable[Point], colour: str, width: float = 1.5) -> None:
        self._pen.line(_zoomed(points), colour, round(width * _ZOOM), "curve")

    def box(self, corner: Point, opposite: Point, colour: str) -> None:
        xs, ys = (sorted(pair) for pair in zip(*_zoomed([corner, opposite]), strict=True))
        self._pen.rectangle((xs[0], ys[0], xs[1], ys[1]), colour)

    def dot(self, at: Point, colour: str, radius: float = 2.5) -> None:
        corners = [(at[0] + side * radius, at[1] + side * radius) for side in (-1, 1)]
        self._pen.ellipse(_zoomed(corners), colour)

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

    def pixels(self) -> Array:
        """The finished RGB image."""
        return np.array(self._image.reduce(_ZOOM))


def _zoomed(points: Iterable[Point]) -> list[Point]:
    return [(float(x) * _ZOOM, float(y) * _ZOOM) for x, y in points]
