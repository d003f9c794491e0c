"""One store's week: its prices and sales, and how a forecast is scored.

Instance k is week k, and the stores take turns. With four weeks of history and one of feedback,
no week of a store is shown twice.
"""

import math

import numpy as np

from clenvs.core.batches import Array
from clenvs.core.kernels import draw
from clenvs.core.kernels.jit import Record, inlined
from clenvs.core.kernels.loops import pack
from clenvs.domains.sales import counts
from clenvs.domains.sales.counts import MOST_SALES, QUANTILES, SCALE, SCALED
from clenvs.domains.sales.world import (
    CALENDAR,
    CHAIN,
    CYCLE,
    PRODUCTS,
    STORE_SIZES,
    STORES,
    generate,
)

HISTORY, HORIZON = 4, 5
WEEKS = HISTORY + HORIZON
SHOWN = 6

#: Equally likely prices, against the list price. Observations hold their logarithms.
PRICES = np.array([0.7, 0.8, 0.8, 0.9, 0.9, *[1.0] * 9, 1.1, 1.1])
_LOG_PRICES = np.log(PRICES).astype(np.float32)

OBSERVATION = np.dtype(
    [
        ("store", np.float32, STORES),  # one-hot
        ("calendar", np.float32, 3),  # of the first week to forecast
        ("heading", np.float32),  # 1 while the trend's position rises, else -1
        ("shown", np.float32, PRODUCTS),
        ("sales", np.float32, (HISTORY, PRODUCTS)),  # 0 where not shown
        ("prices", np.float32, (WEEKS, PRODUCTS)),  # past ones are 0 where not shown
        ("scored", np.float32),
        ("actual", np.float32, PRODUCTS),  # feedback: the sales of the first forecast week
    ]
)

STATE = np.dtype(
    [
        *CHAIN,
        ("future", np.float32, (HORIZON, PRODUCTS)),  # actual sales
        ("forecast", np.float32, (HORIZON, PRODUCTS)),
        ("reward", np.float64),
        ("rows", np.int32, (WEEKS, PRODUCTS)),  # of the table of counts
        ("observation", OBSERVATION),
    ],
    align=True,
)
TABLES = pack(
    counts=counts.TABLE,
    scaled=SCALED,
    calendar=CALENDAR,
    log_prices=_LOG_PRICES,
    store_sizes=STORE_SIZES,
)


@inlined
def begin(state: Record, cursor: Record, tables: Record) -> None:
    """Visit a store."""
    view, rows = state.observation, state.rows
    if cursor.changed:
        generate(state, cursor.world, cursor.concept, tables)
    state.stream = cursor.key
    store, now = cursor.instance % STORES, (state.opening + cursor.instance) % CYCLE
    _prepare(state, store, now, tables)
    _demand(state, store, now, tables)
    for product in range(PRODUCTS):
        luck = np.int64(draw.bits(state))
        for week in range(HORIZON):
            quantile = luck >> 12 * week & QUANTILES - 1
            state.future[week, product] = tables.counts[
                np.uint32(rows[HISTORY + week, product]), quantile
            ]
    for _ in range(SHOWN):
        product = draw.integer(state, PRODUCTS)
        while view.shown[product]:
            product = draw.integer(state, PRODUCTS)
        view.shown[product], luck = 1, np.int64(draw.bits(state))
        for week in range(HISTORY):
            quantile = luck >> 12 * week & QUANTILES - 1
            view.sales[week, product] = tables.scaled[
                tables.counts[np.uint32(rows[week, product]), quantile]
            ]
    for week in range(HISTORY):
        for product in range(PRODUCTS):
            view.prices[week, product] *= view.shown[product]


@inlined
def step(state: Record, action: Array, tables: Record) -> tuple[float, bool]:
    """One minus the absolute error over the total of actual sales, and at least 0."""
    to_units(action, state.forecast)
    error = total = 0.0
    for product in range(PRODUCTS):
        own_error = own_total = np.float32(0)
        for week in range(HORIZON):
            own_error += abs(state.forecast[week, product] - state.future[week, product])
            own_total += state.future[week, product]
        error, total = error + float(own_error), total + float(own_total)
        state.observation.actual[product] = tables.scaled[np.uint32(state.future[0, product])]
    state.observation.scored = 1
    state.reward = max(0.0, 1 - error / max(total, 1.0))
    return state.reward, True


@inlined
def target(state: Record, out: Array, known: Array, tables: Record) -> None:
    """The first week's actual sales."""
    for index in range(HORIZON * PRODUCTS):
        out[index] = known[index] = 0
    for product in range(PRODUCTS):
        out[product], known[product] = state.observation.actual[product], state.observation.scored


@inlined
def to_units(action: Array, forecast: Array) -> None:
    """Write out the sales that an action forecasts, weeks by products.

    An action's first week is on the scale of observations. A later week is the hyperbolic tangent
    of its logarithmic change from the first, so 0 forecasts no change.
    """
    one, least = np.float32(1), np.float32(1e-12)
    for product in range(PRODUCTS):
        forecast[0, product] = math.exp((action[product] + one) * np.float32(SCALE))
    for week in range(HORIZON - 1, -1, -1):  # the first week last, since the others read it
        for product in range(PRODUCTS):
            change = action[week * PRODUCTS + product] if week else np.float32(0)
            units = forecast[0, product] * math.sqrt((one + change) / max(one - change, least))
            forecast[week, product] = min(max(units - one, np.float32(0)), np.float32(MOST_SALES))


def to_action(forecasts: Array) -> Array:
    """The actions that forecast these sales. The last two axes are weeks and products."""
    logs = np.log1p(np.clip(forecasts, 0, MOST_SALES))
    first, later = logs[..., :1, :], logs[..., 1:, :]
    action = np.concatenate([first / SCALE - 1, np.tanh(later - first)], axis=-2)
    return action.reshape(*logs.shape[:-2], -1).astype(np.float32)


@inlined
def week_of(view: Record) -> int:
    """The week of the cycle that an observation's forecast starts at."""
    return int(CYCLE / 4 * (2 - view.heading * (1 - view.calendar[0])) + 0.5) % CYCLE


@inlined
def _prepare(state: Record, store: int, now: int, tables: Record) -> None:
    """Clear the observation, and write its store, calendar and prices."""
    view = state.observation
    for index in range(STORES):
        view.store[index] = index == store
    for index in range(len(view.calendar)):
        view.calendar[index] = tables.calendar[now, index]
    view.heading, view.scored = 1 if now < CYCLE // 2 else -1, 0
    for product in range(PRODUCTS):
        view.shown[product] = view.actual[product] = 0
        for week in range(HISTORY):
            view.sales[week, product] = 0
    for product in range(PRODUCTS):
        luck = np.int64(draw.bits(state))
        for week in range(WEEKS):
            view.prices[week, product] = tables.log_prices[
                luck >> 4 * week & len(tables.log_prices) - 1
            ]


@inlined
def _demand(state: Record, store: int, now: int, tables: Record) -> None:
    """Write the row of the table of counts for each week and product."""
    for week in range(WEEKS):
        date = (now + CYCLE - HISTORY + week) % CYCLE
        trend, sine, cosine = (
            tables.calendar[date, 0],
            tables.calendar[date, 1],
            tables.calendar[date, 2],
        )
        for product in range(PRODUCTS):
            state.rows[week, product] = counts.row(
                state.level[store, product]
                + state.growth[store, product] * trend
                + state.sine[store, product] * sine
                + state.cosine[store, product] * cosine
                + state.elasticity[store, product] * state.observation.prices[week, product]
            )
