"""The canvas and the colours that every domain's picture is drawn with."""

from collections.abc import Iterable

import numpy as np
from PIL import Image, ImageDraw

from clenvs.core.batches import Array
from clenvs.core.env.text.lettering import font

WIDTH, HEIGHT = 640, 400
PAPER, PANEL, GRID, FAINT, INK = "#14181f", "#1c222c", "#343d4c", "#8793a5", "#dde3ea"
BLUE, GREEN, AMBER, RED, VIOLET = "#5aa9f0", "#4cc38a", "#f2b84b", "#ef6a6a", "#c397f0"
PLAIN, BOLD, MONO = "DejaVuSans", "DejaVuSans-Bold", "DejaVuSansMono"

Point = tuple[float, float]


class Canvas:
    """A picture of ``WIDTH`` by ``HEIGHT`` pixels.

    Pillow doesn't smooth lines, so it is drawn ``zoom`` times too large and then reduced.
    """

    def __init__(self, zoom: int = 2) -> None:
        self._zoom = zoom
        self._image = Image.new("RGB", (WIDTH * zoom, HEIGHT * zoom), PAPER)
        self._pen = ImageDraw.Draw(self._image)

    def text(
        self,
        at: Point,
        words: str,
        colour: str = FAINT,
        size: int = 11,
        anchor: str = "lm",
        face: str = PLAIN,
    ) -> None:
        """``anchor`` is Pillow's: by default, ``at`` is the middle of the left edge."""
        letters = font(size * self._zoom, face)
        self._pen.text(self._zoomed([at])[0], words, colour, letters, anchor, 2 * self._zoom)

    def length(self, words: str, size: int = 11, face: str = PLAIN) -> float:
        """The pixels that a text takes."""
        return font(size * self._zoom, face).getlength(words) / self._zoom

    def line(self, points: Iterable[Point], colour: str, width: float = 1.5) -> None:
        self._pen.line(self._zoomed(points), colour, round(width * self._zoom), "curve")

    def box(
        self, corner: Point, opposite: Point, colour: str, radius: int = 0, edge: str | None = None
    ) -> None:
        xs, ys = (sorted(pair) for pair in zip(*self._zoomed([corner, opposite]), strict=True))
        bounds = xs[0], ys[0], xs[1], ys[1]
        self._pen.rounded_rectangle(bounds, radius * self._zoom, colour, edge, self._zoom)

    def dot(self, at: Point, colour: str, radius: float = 2.5) -> None:
        corners = [(at[0] + side * radius, at[1] + side * radius) for side in (-1, 1)]
        self._pen.ellipse(self._zoomed(corners), colour)

    def paste(self, image: Image.Image, left: int, top: int) -> None:
        size = image.width * self._zoom, image.height * self._zoom
        corner = left * self._zoom, top * self._zoom
        self._image.paste(image.resize(size, Image.Resampling.NEAREST), corner)

    def pixels(self) -> Array:
        """The finished RGB image."""
        return np.array(self._image.reduce(self._zoom))

    def _zoomed(self, points: Iterable[Point]) -> list[Point]:
        return [(float(x) * self._zoom, float(y) * self._zoom) for x, y in points]
