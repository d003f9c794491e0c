"""What a colleague says of one thing that was missed. It is true whatever the agent did."""

from collections.abc import Sequence
from typing import Any

from clenvs.domains.database.hard.naming import names_of, partitions_of
from clenvs.domains.database.hard.policies import ADJUSTMENTS, DISPUTED_ATTRIBUTE, SOURCES
from clenvs.domains.database.hard.world import History, Layout
from clenvs.domains.database.subjects import PARTY, Subject, plural
from clenvs.domains.database.wording import MONTH_NAMES

_ON_POLICIES = {
    "internal": (
        "{Parties} whose {marker} is {value} are our own accounts, and the only internal ones. We "
        "leave them out of every figure.",
        "Mind the internal accounts: we never report on {parties} with the {marker} {value}. All "
        "the others are real.",
        "Anything booked to {parties} with the {marker} {value} is in-house, so drop it, whatever "
        "the question. No other account is.",
    ),
    "statuses": (
        "In every figure we count the {orders} that are {counted}, and none that are {ignored}.",
        "{Orders} only ever count here if they are {counted}; the {ignored} ones never do.",
        "Whatever you measure, keep the {counted} {orders}, and drop any that are {ignored}.",
    ),
    "revenue": (
        "Net revenue here is the line amounts {formula}. Nothing else goes into it.",
        "When finance says net revenue, they mean the amounts of the lines {formula}, and no more.",
        "For net revenue, take the line amounts {formula}. No other adjustment counts.",
    ),
    "fiscal": (
        "Our fiscal year starts on 1 {first} and is named for the year in which it {named}, so "
        "fiscal 2015 ran from {first} {began} to {last} {ended}.",
        "The books run from {first} to {last}: fiscal 2015 began on 1 {first} {began}, and its "
        "quarters count from there.",
        "Fiscal years close at the end of {last} here. Fiscal 2015, for one, was {first} {began} "
        "through {last} {ended}.",
    ),
    "active": (
        "We call {parties} active on a day if they have at least {least} in the {months} calendar "
        "months that end on it.",
        "To be active at a month's end takes {least} or more within the last {months} months, that "
        "month included.",
        "Active has a fixed meaning here: no fewer than {least} over the {months} whole months up "
        "to the day in question.",
    ),
    "source": (
        "For the {attribute} of {parties} we go by the {trusted} system, not by {other}.",
        "The two systems disagree on the {attribute} of some {parties}. Trust {trusted} over "
        "{other}.",
        "Nobody here uses the {attribute} that {other} has for {parties}; take it from {trusted}.",
    ),
}

_ON_SLIPS = {
    "stale": (
        "The live {orders} are in {tables}. The other systems' tables are no longer loaded.",
        "Use {tables} and the tables that go with it: the rest are old or partial copies.",
    ),
    "deleted": (
        "Deleted {orders} stay in the table, and {deletion} tells which they are. Leave them out.",
        "Check {deletion}: some of those {orders} have been deleted, and don't count.",
    ),
    "duplicates": (
        "The loader wrote some rows of {tables} twice. Count each once.",
        "Watch for exact duplicates in {tables}; they inflate every sum.",
    ),
    "history": (
        "The table {party_table} keeps earlier versions of a row. Use only the one {current}.",
        "Some {parties} have two rows in {party_table}. The one to join is that {current}.",
    ),
    "spelling": (
        "Statuses and names that were typed in vary in letter case, and some end in a space.",
        "Trim the text columns and ignore their case: one value is spelled in several ways.",
    ),
    "cents": (
        "The amounts that go with {tables} are in cents, and we report dollars.",
        "That looks like cents, which is what {tables} and its tables hold. Divide by 100.",
    ),
    "rounding": (
        "That is close, but rounded too far: we report two decimals.",
        "Keep two decimals, and round only at the very end.",
    ),
}


def on_policy(name: str, option: Any, subject: Subject) -> list[str]:
    """The ways to state one option of a policy. They name no table, so they outlast a migration."""
    words = _nouns(subject) | terms(name, option, subject)
    return [template.format_map(words) for template in _ON_POLICIES[name]]


def on_slip(name: str, layout: Layout) -> list[str]:
    """The ways to point out something that a query could have shown."""
    names = names_of(layout)
    first, *others = partitions_of(layout, layout.live)
    current = {History.IS_CURRENT: "with {} true", History.VALID_TO: "with no {}"}
    words = _nouns(names.subject) | {
        "tables": f"{first} (with its {len(others)} sister partitions)" if others else first,
        "deletion": names.mark(layout.live.deletion),
        "party_table": names.dimensions[PARTY],
        "current": current.get(layout.history, "with the highest {}").format(
            names.mark(layout.history)
        ),
    }
    return [template.format_map(words) for template in _ON_SLIPS[name]]


def _nouns(subject: Subject) -> dict[str, Any]:
    nouns = {"parties": plural(subject.dimensions[PARTY]), "orders": plural(subject.facts[0])}
    return nouns | {slot.title(): noun.title() for slot, noun in nouns.items()}


def terms(name: str, option: Any, subject: Subject) -> dict[str, Any]:
    """The words that state one option of a policy."""
    match name:
        case "statuses":
            counted = [subject.statuses[status] for status in option]
            ignored = [status for status in subject.statuses if status not in counted]
            return {"counted": _listed(counted, "or"), "ignored": _listed(ignored, "or")}
        case "revenue":
            steps = [f"{'plus' if ADJUSTMENTS[kind] > 0 else 'less'} {kind}s" for kind in option]
            return {"formula": _listed(steps, "and")}
        case "fiscal":
            began = 2015 - option.is_named_by_end  # before any record, so it is no question's year
            return {
                "first": MONTH_NAMES[option.month],
                "last": MONTH_NAMES[option.month - 1],
                "named": "ends" if option.is_named_by_end else "begins",
                "began": began,
                "ended": began + 1,
            }
        case "active":
            order = subject.facts[0] if option.orders == 1 else plural(subject.facts[0])
            return {"least": f"{option.orders} {order}", "months": option.months}
        case "source":
            (other,) = set(SOURCES) - {option}
            attribute = subject.attributes[DISPUTED_ATTRIBUTE]
            return {"trusted": option, "other": other, "attribute": attribute}
    return dict(option._asdict())


def _listed(words: Sequence[str], conjunction: str) -> str:
    return f" {conjunction} ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
