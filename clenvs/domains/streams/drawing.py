"""Draws a batch's first images, with the answers once they are in."""

import numpy as np
from PIL import Image, ImageDraw

from clenvs.core.batches import Array
from clenvs.core.lettering import font

COLUMNS, ROWS, TILE = 7, 3, 80
_PAPER, _INK, _RIGHT, _WRONG = "#14181f", "#dde3ea", "#56B4E9", "#F08A4B"


def contact_sheet(heading: str, images: Array, labels: Array, answers: Array | None) -> Array:
    """An RGB picture of 640 by 400."""
    sheet = Image.new("RGB", (640, 400), _PAPER)
    pen = ImageDraw.Draw(sheet)
    pen.text((16, 16), heading, _INK, font(15, "DejaVuSans-Bold"))
    shown = images[: COLUMNS * ROWS]
    pixels = (255 * (shown - shown.min()) / (np.ptp(shown) or 1)).astype(np.uint8)
    for index, image in enumerate(pixels):
        left, top = 16 + index % COLUMNS * (TILE + 8), 52 + index // COLUMNS * (TILE + 34)
        tile = Image.fromarray(image.transpose(1, 2, 0) if len(image) == 3 else image[0])
        sheet.paste(tile.resize((TILE, TILE), Image.Resampling.NEAREST), (left, top))
        caption, colour = "?", _INK
        if answers is not None:
            label, answer = labels[index], answers[index]
            caption, colour = f"{label}", _RIGHT
            if answer != label:
                caption, colour = f"{label}, not {answer}", _WRONG
        pen.text((left + TILE / 2, top + TILE + 5), caption, colour, font(13), anchor="ma")
    return np.array(sheet)
