"""Answers that can be checked by hand."""

from dataclasses import replace

import numpy as np
import pytest

from clenvs.domains.database.hard.books import Books
from clenvs.domains.database.hard.policies import Activity, FiscalYear, Internal, Policies
from clenvs.domains.database.hard.questions import Cohort, Form, Measure, Period, Question, Trait
from clenvs.domains.database.hard.records import SIZES, Company, Lines
from clenvs.domains.database.subjects import ITEM, OWNERS, PARTY

# month of 2020 from 0, order, party, item, status, units, dollars, discount, surcharge
SALES = np.array(
    [
        (-2, 0, 0, 0, 0, 1, 80, 0, 0),
        (0, 1, 0, 0, 0, 2, 100, 10, 0),
        (0, 1, 0, 1, 0, 1, 50, 0, 5),
        (3, 2, 1, 1, 1, 3, 30, 0, 0),
        (4, 3, 2, 0, 0, 1, 1000, 0, 0),  # an internal account
        (5, 4, 1, 0, 2, 1, 2000, 0, 0),  # cancelled
        (11, 5, 3, 0, 0, 4, 20, 0, 0),
        (11, 6, 3, 0, 0, 1, 10, 0, 0),
    ]
)
POLICIES = Policies(
    internal=Internal("account class", "KA"),
    statuses=(0, 1),
    revenue=("discount", "refund"),
    fiscal=FiscalYear(3, is_named_by_end=True),
    active=Activity(orders=2, months=4),
    source="crm",
)
YEAR, BEFORE = Period(False, 2020), Period(False, 2019)
REVENUE = Question(Form.TOTAL, YEAR, Measure.REVENUE)


def answer(question, **changes):
    month, order, party, item, status, units, dollars, discount, surcharge = SALES.T
    none, parties = 0 * month, np.arange(SIZES[PARTY])
    company = Company(
        2019,
        tuple(np.arange(SIZES[owner]) % 6 for owner in OWNERS),
        {"crm": parties % 6, "billing": 0 * parties},
        {"account class": np.where(parties == 2, "KA", "KB")},
        None,
    )
    links, extras = np.stack([party, item, none]), np.stack([discount, none, none, surcharge])
    lines = Lines(
        none, order, none, 12 * 2020 + month, status, none, none, links, units, 100 * dollars,
        100 * extras,
    )  # fmt: skip
    return Books(company, lines, replace(POLICIES, **changes)).answer(question)


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        ({}, 90 + 50 + 30 + 20 + 10),
        ({"measure": Measure.UNITS}, 11),
        ({"measure": Measure.ORDERS}, 4),
        ({"measure": Measure.BUYERS}, 3),
        ({"period": Period(True, 2020)}, 80 + 90 + 50),
        ({"period": Period(True, 2021, 1)}, 30),
        ({"only": Trait(2, 1)}, 50 + 30),
        ({"form": Form.RATIO, "per": Measure.ORDERS}, 50),
        ({"form": Form.SHARE, "part": Trait(1, 3)}, 15),
        ({"form": Form.CHANGE, "earlier": BEFORE}, 150),
        ({"form": Form.LEADERS, "dimension": PARTY, "number": 2}, 140 + 30),
        ({"form": Form.THRESHOLD, "dimension": ITEM, "number": 100}, 1),
        ({"form": Form.ABOVE_AVERAGE, "dimension": PARTY}, 1),
        ({"form": Form.ACTIVE, "among": Trait(1, 3)}, 1),
        ({"cohort": Cohort.ABSENT, "cohort_period": BEFORE}, 60),
        ({"cohort": Cohort.ACTIVE, "cohort_period": YEAR}, 30),
        ({"cohort": Cohort.BOUGHT, "cohort_period": YEAR, "among": Trait(2, 1)}, 170),
        ({"cohort": Cohort.TOP, "cohort_period": YEAR, "cohort_size": 1}, 140),
    ],
)
def test_each_part_of_a_question(parts, expected):
    assert answer(REVENUE._replace(**parts)) == pytest.approx(expected)


def test_each_policy():
    assert answer(REVENUE, internal=None) == 1200
    assert answer(REVENUE, statuses=(0,)) == 170
    assert answer(REVENUE, revenue=("refund", "surcharge")) == 215
    assert answer(REVENUE._replace(period=Period(True, 2020)), fiscal=FiscalYear(3, False)) == 60
    first = REVENUE._replace(only=Trait(0, 0))
    assert (answer(first), answer(first, source="billing")) == (140, 200)
    active = Question(Form.ACTIVE, YEAR, among=Trait(1, 1))
    assert [answer(active, active=Activity(1, months)) for months in (8, 9)] == [0, 1]


@pytest.mark.parametrize(
    "parts",
    [
        {"period": Period(False, 2022)},
        {"form": Form.THRESHOLD, "dimension": PARTY, "number": 140},
        {"form": Form.RANKING, "attribute": 1},
        {"cohort": Cohort.TOP, "cohort_period": YEAR, "cohort_size": 2},
    ],
)
def test_a_tie_or_an_empty_selection_has_no_answer(parts):
    assert answer(REVENUE._replace(**parts)) is None
