"""Draws a store's week. Forecasts and future sales appear only once it has been scored."""

import numpy as np

from clenvs.core.batches import Array
from clenvs.core.kernels.jit import Record
from clenvs.domains.parts.canvas import AMBER, BLUE, GREEN, GRID
from clenvs.domains.parts.chart import Axes, Chart
from clenvs.domains.sales import wording
from clenvs.domains.sales.counts import unscaled
from clenvs.domains.sales.rules import HISTORY, WEEKS

_COLUMNS = 5
_DISCOUNT = "#4a3d63"


def picture(state: Record, view: Record) -> Array:
    """A small plot for each product: its sales and forecast, over bars of its discounts."""
    scored = view["scored"] > 0
    chart = Chart(
        f"Sales forecast: {wording.heading(view).lower()}",
        f"accuracy {state['reward']:.2f}" if scored else "the next five weeks?",
        {"discount": _DISCOUNT, "recent sales": BLUE}
        | ({"forecast": AMBER, "actual": GREEN} if scored else {}),
    )
    prices, sales = wording.percent(view), unscaled(view["sales"])
    for product, name in enumerate(wording.NAMES):
        past = sales[:, product] if view["shown"][product] else np.zeros(0)
        forecast, actual = (
            state[field][:, product] if scored else np.zeros(0) for field in ("forecast", "future")
        )
        most = float(np.concatenate([past, forecast, actual, [0]]).max())
        top = 1.35 * max(most, 1.0)
        x, y = 16 + 123 * (product % _COLUMNS), 40 + 84 * (product // _COLUMNS)
        axes = chart.panel(Axes(x, y, x + 116, y + 77, (-0.5, WEEKS - 0.5), (0, top)))
        for week in np.flatnonzero(prices[:, product] < 100).tolist():
            height = top * (100 - prices[week, product]) / 100
            chart.box(axes.at(week - 0.35, 0), axes.at(week + 0.35, height), _DISCOUNT)
        chart.line([axes.at(HISTORY - 0.5, 0), axes.at(HISTORY - 0.5, top)], GRID, 1)
        chart.line(map(axes.at, range(HISTORY), past), BLUE)
        chart.line(map(axes.at, range(HISTORY, WEEKS), forecast), AMBER)
        for week, units in enumerate(actual, HISTORY):
            chart.dot(axes.at(week, units), GREEN, 2)
        chart.text((x + 4, y + 9), name, size=10)
        chart.text((x + 112, y + 9), f"max {most:.0f}" if most else "", size=9, anchor="rm")
    return chart.pixels()
