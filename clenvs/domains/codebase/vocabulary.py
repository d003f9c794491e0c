"""The words from which a project's names are drawn."""

from typing import NamedTuple


class Subject(NamedTuple):
    """What a project is about. It handles records with two amounts, a quantity, an age, a flag."""

    packages: str
    record: str
    amounts: tuple[str, str]
    quantity: str
    age: str
    flag: str
    states: str


SUBJECTS = (
    Subject(
        "shopkit tillpoint cartwise",
        *("order", ("net", "gross"), "units", "days_open", "gift", "open paid held"),
    ),
    Subject(
        "freightly dockside haulplan",
        *("parcel", ("quoted", "billed"), "boxes", "days_out", "fragile", "booked moving lost"),
    ),
    Subject(
        "innkeep roomlist staybook",
        *("booking", ("listed", "agreed"), "nights", "weeks_ahead", "member", "new firm waiting"),
    ),
    Subject(
        "wardbook clinicdesk carelog",
        *("visit", ("claimed", "covered"), "tests", "days_waited", "urgent", "due seen missed"),
    ),
    Subject(
        "gridmeter wattbook voltline",
        *("reading", ("estimated", "metered"), "phases", "months", "solar", "raw checked void"),
    ),
    Subject(
        "crewtime shiftbook rosterly",
        *("shift", ("planned", "actual"), "hours", "weeks_ago", "night", "draft signed queried"),
    ),
    Subject(
        "lendwell stacksdesk shelfmark",
        *("loan", ("assessed", "collected"), "books", "days_late", "rare", "out back renewed"),
    ),
    Subject(
        "fieldcrop granary harvestry",
        *("lot", ("offered", "settled"), "crates", "days_stored", "organic", "picked sold dried"),
    ),
)


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


FOLDERS = _words(
    "core logic rules services engine domain ops internal lib support features pipeline "
    "backoffice calc platform components processing toolkit legacy base"
)
MODULES = _words(
    "accounts adapters allocation analysis audit balances batching buckets catalog charges "
    "checks closing costing criteria cycles digest dispatch drafts eligibility entries "
    "estimates exports figures filters flows grading grouping history intake journal ledger "
    "levies lookup margins matching measures metrics notices outlook overview periods planning "
    "policies postings pricing quotas ranking rates reckoning reconcile registers reports review "
    "rollup schedules scoring screening selection settlement shaping statements summaries "
    "tallies tariffs terms tracking trends triage valuation weights worksheets"
)
MODULE_ENDINGS = ("", "", "_ops", "_impl", "_lib")
PERIODS = _words("daily weekly monthly yearly branch partner trial final regional internal")
REPORTS = _words("statement quote forecast payout budget invoice rebate reserve score levy")
HANDLER_VERBS = _words("build make compute prepare handle produce")
ENTRY_MODULES = _words("api app commands router main service")
SETTINGS_MODULES = _words("settings config conf defaults options")
TEST_FOLDERS = _words("tests test testsuite specs")
