"""The tables of other departments. No question needs them, and none hints at a policy."""

import numpy as np

from clenvs.core.batches import Array
from clenvs.domains.database.hard.columns import Columns, keys
from clenvs.domains.database.hard.naming import Names, names_of
from clenvs.domains.database.hard.records import SIZES, YEARS
from clenvs.domains.database.hard.world import Layout
from clenvs.domains.database.subjects import plural

#: For each department, its things, and the columns that they have besides ``_STAMPS``.
#: A column's last word gives its type. ``party``, ``item`` and ``site`` are the dimensions' keys.
DEPARTMENTS = {
    "hr": {
        "employee": "site, team id, hired on, salary amount, status",
        "team": "team name, manager id, staff count",
        "payslip": "employee id, paid on, gross amount, tax amount",
        "absence": "employee id, started on, days count, status",
        "vacancy": "site, team id, opened on, status",
        "shift": "employee id, site, worked on, hours count",
        "review": "employee id, held on, score",
    },
    "mkt": {
        "campaign": "campaign name, started on, budget amount, status",
        "lead": "campaign id, site, score, status",
        "mailing": "campaign id, sent on, opens count, clicks count",
        "survey": "party, answered on, score",
        "advert": "campaign id, item, spend amount, views count",
        "consent": "party, given on, status",
        "referral": "party, lead id, reward amount",
    },
    "web": {
        "session": "party, started on, pages count, seconds count",
        "page": "page name, item, views count",
        "search": "session id, results count, clicks count",
        "basket": "session id, item, units count, status",
        "experiment": "experiment name, started on, status",
        "login": "party, tried on, status",
    },
    "scm": {
        "supplier": "supplier name, score, status",
        "tender": "supplier id, item, due on, bid amount",
        "receipt": "supplier id, site, received on, boxes count",
        "stocktake": "site, item, counted on, units count",
        "transfer": "site, item, sent on, units count, status",
        "forecast": "item, made on, units count",
        "recall": "item, supplier id, issued on, status",
    },
    "acc": {
        "expense": "employee id, spent on, claim amount, status",
        "asset": "asset name, site, bought on, cost amount",
        "lease": "site, started on, rent amount, status",
        "loan": "lender name, due on, principal amount",
        "payable": "supplier id, due on, open amount, status",
        "budget": "team id, approved on, spend amount",
    },
    "svc": {
        "ticket": "party, employee id, opened on, priority score, status",
        "call": "ticket id, made on, seconds count",
        "complaint": "party, site, filed on, status",
        "article": "article name, item, views count",
        "escalation": "ticket id, team id, raised on",
        "rating": "ticket id, given on, score",
    },
    "sys": {
        "job": "job name, team id, status",
        "run": "job id, started on, rows count, seconds count, status",
        "user": "employee id, role id, status",
        "role": "role name, grants count",
        "alert": "job id, raised on, severity score, status",
        "dashboard": "dashboard name, user id, views count",
        "host": "host name, site, bought on, status",
    },
    "fac": {
        "building": "building name, site, rooms count, built on",
        "meter": "building id, read on, usage count",
        "incident": "site, reported on, severity score, status",
        "permit": "building id, expires on, fee amount",
        "badge": "employee id, building id, issued on",
        "contractor": "contractor name, rate amount, status",
    },
    "leg": {
        "agreement": "supplier id, signed on, value amount, status",
        "audit": "site, held on, findings count",
        "patent": "patent name, filed on, status",
        "risk": "risk name, team id, impact score, status",
        "training": "employee id, passed on, score",
    },
}
_STAMPS = "created on", "updated on", "batch id"
_LINKS = "party", "item", "site"


def decoy_tables(layout: Layout, count: int, rng: np.random.Generator) -> dict[str, Columns]:
    """Some of the departments' tables."""
    names, tables = names_of(layout), {}
    things = [(department, noun) for department, own in DEPARTMENTS.items() for noun in own]
    for department, noun in (things[n] for n in rng.permutation(len(things))[:count]):
        size = int(rng.integers(12, 400))
        columns = {names.key(noun): keys(np.arange(size))}
        for phrase in (*DEPARTMENTS[department][noun].split(", "), *_STAMPS):
            columns |= _column(names, phrase, size, layout.first_year, rng)
        tables[names.table(f"{department} {plural(noun)}")] = columns
    return tables


def _column(names: Names, phrase: str, size: int, year: int, rng: np.random.Generator) -> Columns:
    def numbers(limit: int) -> Array:
        return keys(rng.integers(limit, size=size))

    if phrase in _LINKS:
        dimension = _LINKS.index(phrase)
        return {names.dimension_keys[dimension]: numbers(SIZES[dimension])}
    noun, _, kind = phrase.rpartition(" ")
    values: Array
    match kind:
        case "id":
            return {names.key(noun): numbers(12)}
        case "on":
            values = np.datetime64(f"{year}-01-01") + numbers(365 * YEARS)
        case "amount":
            values = numbers(900_000) / 100
        case "name":
            values = np.array([f"{noun.title()} {n + 1}" for n in range(size)])
        case "status":
            values = rng.choice(["open", "closed", "on hold"], size)
        case _:
            values = numbers(10 if kind == "score" else 90)
    return {names.spell(phrase): values}
