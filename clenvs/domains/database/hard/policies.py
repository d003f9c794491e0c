"""A company's terms and policies. They are written nowhere, and no record depends on them."""

import itertools
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from clenvs.domains.database.hard.picking import pick

#: What a line can carry besides its amount, and the sign of each in net revenue.
ADJUSTMENTS = {"discount": -1, "refund": -1, "commission": -1, "surcharge": 1}
#: The columns that could tell an internal account, and their values.
MARKERS = {
    "account class": ("KA", "KB", "KD", "KF", "KM", "KP", "KR", "KT"),
    "mail domain": tuple(
        f"{name}.example"
        for name in ("arlow", "brenna", "calder", "dovic", "elstow", "farrin", "gavle", "holmby")
    ),
}
#: The systems that each hold the first attribute of every party, and don't always agree.
SOURCES = ("crm", "billing")
DISPUTED_ATTRIBUTE = 0
#: The policies that change at once. No query shows a change, so any costs a wrong answer; with
#: more than one, that answer's remark can bring the others to mind, and recall is worth something.
REVISED = 2


class Internal(NamedTuple):
    """The accounts that are left out of every answer."""

    marker: str
    value: str


class FiscalYear(NamedTuple):
    """Its first month, from 0, and whether it is named for the year in which it ends."""

    month: int
    is_named_by_end: bool


class Activity(NamedTuple):
    """An active party has had this many orders, or more, in so many months."""

    orders: int
    months: int


@dataclass(frozen=True)
class Policies:
    """One option of each policy."""

    internal: Internal | None
    #: The statuses of the orders that count, as indices of a subject's.
    statuses: tuple[int, ...]
    #: The adjustments that net revenue takes in.
    revenue: tuple[str, ...]
    fiscal: FiscalYear
    active: Activity
    source: str


#: What each policy can be. A world's are equally likely, and independent of each other.
OPTIONS: dict[str, tuple[Any, ...]] = {
    "internal": tuple(Internal(marker, value) for marker in MARKERS for value in MARKERS[marker]),
    "statuses": ((0,), (0, 1), (0, 3), (0, 1, 3)),
    "revenue": tuple(each for n in (2, 3, 4) for each in itertools.combinations(ADJUSTMENTS, n)),
    "fiscal": tuple(itertools.starmap(FiscalYear, itertools.product(range(1, 12), (False, True)))),
    "active": tuple(itertools.starmap(Activity, itertools.product((1, 2, 3), (4, 6, 9, 12)))),
    "source": SOURCES,
}

#: What a newcomer is likely to assume, the likeliest first.
CONVENTIONS: dict[str, tuple[Any, ...]] = {
    "internal": (None,),
    "statuses": ((0,), (0, 1, 3), (0, 1, 2, 3)),
    "revenue": (("discount", "refund"), tuple(ADJUSTMENTS), ("discount", "refund", "surcharge")),
    "fiscal": (FiscalYear(0, False),),
    "active": (Activity(1, 12), Activity(1, 3)),
    "source": SOURCES,
}
USUAL = Policies(**{name: likely[0] for name, likely in CONVENTIONS.items()})


def draw_policies(rng: np.random.Generator) -> Policies:
    """A company's policies."""
    return Policies(**{name: pick(own, rng) for name, own in OPTIONS.items()})


def revised(policies: Policies, rng: np.random.Generator) -> Policies:
    """The same policies, with other options for ``REVISED`` of them."""
    changes = {}
    for name in rng.permutation(list(OPTIONS))[:REVISED].tolist():
        others = [option for option in OPTIONS[name] if option != getattr(policies, name)]
        changes[name] = pick(others, rng)
    return replace(policies, **changes)
