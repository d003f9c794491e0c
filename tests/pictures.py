"""Measures the text of a Matplotlib figure."""

import warnings
from itertools import combinations
from unittest.mock import patch

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text


def drawn_texts(figure):
    """Each text that is drawn, with its box. A missing glyph or a failed layout is an error."""
    FigureCanvasAgg(figure)
    boxes, draw = {}, Text.draw

    def record(text, renderer):
        draw(text, renderer)
        if text.get_visible() and text.get_text():
            boxes[text] = text.get_window_extent(renderer)

    with patch.object(Text, "draw", record), warnings.catch_warnings(action="error"):
        figure.canvas.draw()
    return [(text.get_text(), box) for text, box in boxes.items()]


def assert_readable(figure):
    """No text leaves the picture or meets another, and no panel is squeezed. Returns the texts."""
    texts, page = drawn_texts(figure), figure.bbox.padded(1)
    assert [text for text, box in texts if not all(page.contains(*c) for c in box.corners())] == []
    pairs = combinations(texts, 2)
    assert [(a, b) for (a, own), (b, other) in pairs if own.padded(-0.5).overlaps(other)] == []
    panels = [axes for axes in figure.axes if axes.get_label() != "<colorbar>"]
    assert min(axes.bbox.width for axes in panels) > 2.3 * figure.dpi
    assert min(axes.bbox.height for axes in panels) > 1.2 * figure.dpi
    return [text for text, _ in texts]
