"""Draws text as an image, for domains that have no picture of their own."""

import functools
import importlib.util
import textwrap
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from clenvs.core.batches import Array

COLUMNS, ROWS = 96, 30


@functools.cache
def font(size: int, face: str = "DejaVuSans") -> ImageFont.FreeTypeFont:
    """A font that Matplotlib ships, such as ``DejaVuSans-Bold`` or ``DejaVuSansMono``."""
    spec = importlib.util.find_spec("matplotlib")  # finds its files without the slow import
    assert spec is not None
    assert spec.origin is not None
    return ImageFont.truetype(f"{Path(spec.origin).parent}/mpl-data/fonts/ttf/{face}.ttf", size)


def text_picture(text: str) -> Array:
    """The last lines of a text, as a terminal would show them."""
    lines = [
        part
        for line in text.expandtabs().splitlines()[-ROWS:]
        for part in textwrap.wrap(line, COLUMNS, drop_whitespace=False) or [""]
    ]
    image = Image.new("RGB", (800, 512), "#14181f")
    pen = ImageDraw.Draw(image)
    for row, line in enumerate(lines[-ROWS:]):
        pen.text((16, 16 + 16 * row), line, "#dde3ea", font(13, "DejaVuSansMono"))
    return np.array(image)
