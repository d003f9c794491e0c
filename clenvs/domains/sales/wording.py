"""A store's report and its feedback in words."""

from collections.abc import Iterable

import numpy as np

from clenvs.core.batches import Array
from clenvs.core.kernels.jit import Record
from clenvs.domains.sales.counts import unscaled
from clenvs.domains.sales.rules import HISTORY, HORIZON, week_of
from clenvs.domains.sales.world import PRODUCTS, YEAR

NAMES = [f"P{number:02}" for number in range(1, PRODUCTS + 1)]


def heading(view: Record) -> str:
    """The store, and the first week to forecast."""
    year, week = divmod(week_of(view), YEAR)
    return f"Store {view['store'].argmax() + 1}, year {year + 1}, week {week + 1}"


def percent(view: Record) -> Array:
    """The prices, weeks by products, in percent of the list price."""
    prices: Array = np.rint(100 * np.exp(view["prices"])).astype(np.int64)
    return prices


def report(view: Record) -> str:
    """The recent sales of the products that are shown, and every product's planned prices."""
    prices, sales = percent(view).T, unscaled(view["sales"]).T
    past = [
        _line(product, map("{}@{}".format, sales[product], prices[product]), 9)
        for product in np.flatnonzero(view["shown"]).tolist()
    ]
    return "\n".join(
        [
            f"{heading(view)} is about to begin. Prices are in percent of the list price.",
            f"Sales of the last {HISTORY} weeks, oldest first, as units@price:",
            *past,
            f"Planned prices for the next {HORIZON} weeks:",
            *(_line(product, prices[product, HISTORY:], 5) for product in range(PRODUCTS)),
        ]
    )


def feedback(view: Record, reward: float) -> str:
    """The reward, and the sales of the first forecast week."""
    sold = ", ".join(map("{} {}".format, NAMES, unscaled(view["actual"])))
    return f"Forecast accuracy: {reward:.3f}\n{heading(view)} sold: {sold}"


def _line(product: int, cells: Iterable[object], width: int) -> str:
    return NAMES[product] + "".join(str(cell).rjust(width) for cell in cells)
