"""The reference agents of ``CL/SalesText-v0``. They read nothing but the text."""

import re

import numpy as np

from clenvs.agents.scripted import random
from clenvs.agents.scripted.one_step.reader import OneStepReader
from clenvs.agents.scripted.sales import reference
from clenvs.core.batches import Array
from clenvs.core.kernels.jit import Record
from clenvs.domains.parts.one_step.tabular_text import write_rows
from clenvs.domains.sales.counts import SCALED
from clenvs.domains.sales.domain import Sales
from clenvs.domains.sales.rules import HISTORY, HORIZON, to_units
from clenvs.domains.sales.wording import NAMES
from clenvs.domains.sales.world import CALENDAR, CYCLE, PRODUCTS, YEAR


class _Reader(OneStepReader):
    domain = Sales

    def fill(self, view: Record, text: str) -> None:
        store, year, week = (int(number) - 1 for number in re.findall(r"\d+", text)[:3])
        now = year * YEAR + week
        view["store"][store], view["calendar"] = 1, CALENDAR[now]
        view["heading"] = 1 if now < CYCLE // 2 else -1
        for name, cells in re.findall(r"^(P\d+) (.*)", text, re.MULTILINE):
            product, numbers = NAMES.index(name), np.array(re.findall(r"\d+", cells), int)
            if "@" in cells:
                view["shown"][product], view["sales"][:, product] = 1, SCALED[numbers[::2]]
                view["prices"][:HISTORY, product] = np.log(numbers[1::2] / 100)
            else:
                view["prices"][HISTORY:, product] = np.log(numbers / 100)
        for name, units in re.findall(r"(P\d+) (\d+)", text.partition(" sold: ")[2]):
            view["scored"], view["actual"][NAMES.index(name)] = 1, SCALED[int(units)]

    def write(self, action: Array, text: str) -> str:
        forecast = np.empty((HORIZON, PRODUCTS), np.float32)
        to_units(action.astype(np.float32), forecast)
        return write_rows(NAMES, forecast.T)


class Random(_Reader):
    """Forecasts what a uniform action does."""

    numeric = random.Random


class Heuristic(_Reader):
    """Fits the sales that are shown, and forecasts a typical product for the rest."""

    numeric = reference.Heuristic


class Adaptive(_Reader):
    """Keeps a regression for each product under each concept."""

    numeric = reference.Adaptive


class Oracle(_Reader):
    """Forecasts the true median of sales."""

    numeric = reference.Oracle
    privileged = True
