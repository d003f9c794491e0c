"""Draws any environment's own picture at one size."""

import numpy as np
from PIL import Image, ImageOps

from clenvs.core.batches import Array
from clenvs.domains.parts.canvas import HEIGHT, INK, WIDTH, Canvas

CAPTION = 48  # pixels


def framed(frame: object, caption: str) -> Array:
    """A frame, if there is one, scaled to fit above two lines of text."""
    canvas = Canvas(zoom=1)
    if frame is not None:
        own = Image.fromarray(np.asarray(frame, np.uint8)).convert("RGB")
        blocky = own.height < HEIGHT - CAPTION  # a console's pixels should stay sharp
        method = Image.Resampling.NEAREST if blocky else Image.Resampling.LANCZOS
        own = ImageOps.contain(own, (WIDTH, HEIGHT - CAPTION), method)
        canvas.paste(own, (WIDTH - own.width) // 2, (HEIGHT - CAPTION - own.height) // 2)
    canvas.text((12, HEIGHT - CAPTION + 6), caption, INK, 14, "la")
    return canvas.pixels()
