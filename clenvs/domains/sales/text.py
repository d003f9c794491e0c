"""``CL/SalesText-v0``."""

import numpy as np

from clenvs.core.batches import Array
from clenvs.core.env.text.domain import NotUnderstoodError
from clenvs.domains.parts.one_step.base import named
from clenvs.domains.parts.one_step.rows import RowReader
from clenvs.domains.parts.one_step.tabular_text import QUERIES, TabularText
from clenvs.domains.parts.sql.sandbox import Tables
from clenvs.domains.sales import wording
from clenvs.domains.sales.counts import MOST_SALES, unscaled
from clenvs.domains.sales.domain import Sales
from clenvs.domains.sales.rules import HISTORY, HORIZON, OBSERVATION, SHOWN, to_action
from clenvs.domains.sales.wording import NAMES
from clenvs.domains.sales.world import CYCLE, PRODUCTS, STORES, TYPICAL_SALES, YEAR

_FORMAT = f"""\
Answer with a line for each product, giving its units in each of the {HORIZON} weeks, or one \
number for all {HORIZON}. "rest" stands for every product that you leave out:
ANSWER
P01: 31 33 52 30 29
P02: 12
rest: 20"""


class SalesText(TabularText):
    """A store's report as tables, answered with units for each product and week."""

    revision = 2
    reader = RowReader(
        NAMES, (1, HORIZON), f"units in each of the {HORIZON} weeks, or one for all", _FORMAT, False
    )
    default_reply = f"ANSWER rest: {TYPICAL_SALES:g}"
    instructions = f"""\
You forecast weekly sales for a chain of {STORES} stores, numbered from the smallest to the \
largest, that sell the same {PRODUCTS} products. Each task shows one store: the last {HISTORY} \
weeks of {SHOWN} of its products, and the planned prices of all. Sales are noisy. They depend on \
the product, the store, the price, the season (a year has {YEAR} weeks) and a trend, which turns \
back every {CYCLE // YEAR // 2} years (years are counted from 1 to {CYCLE // YEAR}, and then from \
1 again). Groups of products behave alike, and so do groups of stores.
Forecast the next {HORIZON} weeks of all {PRODUCTS} products in that store, from 0 to \
{MOST_SALES} units. Your reward is 1 minus your total absolute error over the total actual sales, \
and at least 0. Afterwards you are told the sales of the first of those weeks. Later tasks are of \
the same chain, in which trends may break, price responses shift and products be replaced \
without notice.
Before you answer you may send up to {QUERIES} SQL queries (DuckDB), one a reply, at no cost. The \
tables are sales(product, week, price, units), with weeks {1 - HISTORY} to 0, and \
plan(product, week, price), with weeks 1 to {HORIZON}.
{_FORMAT}
JSON such as {{"P01": [31, 33, 52, 30, 29], "rest": 20}} works too."""

    def __init__(self) -> None:
        super().__init__(Sales(1))

    def narrate(self, observation: Array, reward: float, done: bool) -> str:
        view = named(observation, OBSERVATION)[0]
        return wording.feedback(view, reward) if done else wording.report(view)

    def parse(self, reply: str) -> Array:
        units = self.rows_in(reply)
        if missing := [NAMES[row] for row in np.flatnonzero(np.isnan(units[:, 0]))]:
            which = "any product" if len(missing) == PRODUCTS else ", ".join(missing)
            raise NotUnderstoodError(f"There is no forecast for {which}. {_FORMAT}")
        return to_action(units.T)

    def tables(self) -> Tables:
        view = self.rules.views[0]
        prices, names, shown = wording.percent(view).T, np.array(NAMES), view["shown"] > 0
        return {
            "sales": {
                "product": names[shown].repeat(HISTORY),
                "week": np.tile(np.arange(1 - HISTORY, 1), SHOWN),
                "price": prices[shown, :HISTORY].ravel(),
                "units": unscaled(view["sales"]).T[shown].ravel(),
            },
            "plan": {
                "product": names.repeat(HORIZON),
                "week": np.tile(np.arange(1, HORIZON + 1), PRODUCTS),
                "price": prices[:, HISTORY:].ravel(),
            },
        }
