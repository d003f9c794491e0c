"""Draws a batch's first images, with the answers once they are in."""

import numpy as np
from PIL import Image

from clenvs.core.batches import Array
from clenvs.domains.parts.canvas import AMBER, BLUE, BOLD, INK, Canvas

COLUMNS, ROWS, TILE = 7, 3, 80


def contact_sheet(heading: str, images: Array, labels: Array, answers: Array | None) -> Array:
    """An RGB picture of 640 by 400."""
    canvas = Canvas(zoom=1)
    canvas.text((16, 16), heading, INK, 15, "la", BOLD)
    shown = images[: COLUMNS * ROWS]
    pixels = (255 * (shown - shown.min()) / (np.ptp(shown) or 1)).astype(np.uint8)
    for index, image in enumerate(pixels):
        left, top = 16 + index % COLUMNS * (TILE + 8), 52 + index // COLUMNS * (TILE + 34)
        tile = Image.fromarray(image.transpose(1, 2, 0) if len(image) == 3 else image[0])
        canvas.paste(tile.resize((TILE, TILE), Image.Resampling.NEAREST), left, top)
        caption, colour = "?", INK
        if answers is not None:
            label, answer = labels[index], answers[index]
            caption, colour = f"{label}", BLUE
            if answer != label:
                caption, colour = f"{label}, not {answer}", AMBER
        canvas.text((left + TILE / 2, top + TILE + 5), caption, colour, 13, "ma")
    return canvas.pixels()
