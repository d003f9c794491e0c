"""A figure of panels, whose height grows with their titles."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from clenvs.evaluation.stats import labels

WIDTH = 11.5  # inches
ACROSS = 3


def grid(count: int, height: float) -> tuple[Figure, list[Axes]]:
    """So many panels, in rows of that height in inches."""
    across = min(count, ACROSS)
    down = -(-count // across)
    figure = Figure(figsize=(WIDTH, height * down + 0.25), layout="constrained")
    cells = figure.add_gridspec(down, across)
    panels = [figure.add_subplot(cells[number]) for number in range(count)]
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
        axes.spines[:].set_in_layout(False)  # slow to measure, and the ticks' labels reach further
    return figure, panels


def entitle(figure: Figure, titles: Sequence[str], pad: float = 14) -> None:
    """Give each panel its legible title, and make room for further lines."""
    room = (WIDTH - 0.9) / min(len(titles), ACROSS) - 0.85  # less a colour bar, and the y axis
    lines = [labels.wrapped(title, room, 10, bold=True) for title in titles]
    for axes, text in zip(figure.axes, lines, strict=False):
        axes.set_title(text, y=1, pad=pad, fontsize=10, fontweight="bold", **labels.AS_TEXT)
    for start in range(0, len(lines), ACROSS):
        more = max(text.count("\n") for text in lines[start : start + ACROSS])
        figure.set_figheight(figure.get_figheight() + more * 10 * labels.LINE)
