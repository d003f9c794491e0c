"""Draws any environment's own picture at one size."""

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from clenvs.core.batches import Array
from clenvs.core.lettering import font

WIDTH, HEIGHT, CAPTION = 640, 400, 48


def framed(frame: object, caption: str) -> Array:
    """A frame, if there is one, scaled to fit above two lines of text."""
    image = Image.new("RGB", (WIDTH, HEIGHT), "#14181f")
    if frame is not None:
        own = Image.fromarray(np.asarray(frame, np.uint8)).convert("RGB")
        blocky = own.height < HEIGHT - CAPTION  # a console's pixels should stay sharp
        method = Image.Resampling.NEAREST if blocky else Image.Resampling.LANCZOS
        own = ImageOps.contain(own, (WIDTH, HEIGHT - CAPTION), method)
        image.paste(own, ((WIDTH - own.width) // 2, (HEIGHT - CAPTION - own.height) // 2))
    ImageDraw.Draw(image).text((12, HEIGHT - CAPTION + 6), caption, "#dde3ea", font(14))
    return np.array(image)
