"""Puts a question into English, in one of many ways."""

import numpy as np

from clenvs.domains.database import questions as q
from clenvs.domains.database.naming import MONEY, QUANTITY
from clenvs.domains.database.questions import NONE, Question
from clenvs.domains.database.subjects import OWNERS, PARTY, Subject, plural

MONTH_NAMES = (
    "January", "February", "March", "April", "May", "June",
    "July", "August", "September", "October", "November", "December",
)  # fmt: skip
ORDINALS = ("first", "second", "third", "fourth")

_OPENINGS = {
    (q.COUNT, NONE): (
        "How many {facts} were there{where}?",
        "What is the number of {facts}{where}?",
        "Count the {facts}{where}.",
    ),
    (q.DISTINCT, NONE): (
        "How many different {parties} had {facts}{where}?",
        "Count the distinct {parties} behind the {facts}{where}.",
        "What is the number of unique {parties} among {facts}{where}?",
    ),
    (q.TOTAL, MONEY): (
        "What is the total value, in dollars, of {facts}{where}?",
        "How many dollars do the {facts}{where} add up to?",
        "Give the combined dollar amount of all {facts}{where}.",
    ),
    (q.TOTAL, QUANTITY): (
        "How many {units} in total were on {facts}{where}?",
        "Add up the {units} on all {facts}{where}.",
        "What is the combined quantity of {units} across {facts}{where}?",
    ),
    (q.AVERAGE, MONEY): (
        "What is the average value, in dollars, of {facts}{where}?",
        "Give the mean dollar amount of {facts}{where}.",
        "On average, how many dollars were the {facts}{where} worth?",
    ),
    (q.HIGHEST, MONEY): (
        "What is the highest dollar amount among {facts}{where}?",
        "How many dollars was the largest of the {facts}{where} worth?",
        "Find the maximum value, in dollars, of {facts}{where}.",
    ),
    (q.LOWEST, MONEY): (
        "What is the lowest dollar amount among {facts}{where}?",
        "How many dollars was the smallest of the {facts}{where} worth?",
        "Find the minimum value, in dollars, of {facts}{where}.",
    ),
    (q.MOST, NONE): (
        "Which {group} had the most {facts}{where}?",
        "Name the {group} with the most {facts}{where}.",
    ),
    (q.MOST, MONEY): (
        "Which {group} accounts for the most dollars of {facts}{where}?",
        "Name the top {group} by dollar value of {facts}{where}.",
    ),
    (q.MOST, QUANTITY): (
        "Which {group} had the most {units} on {facts}{where}?",
        "Name the top {group} by {units} on {facts}{where}.",
    ),
    (q.LEAST, NONE): (
        "Which {group} had the fewest {facts}{where}?",
        "Name the {group} with the fewest {facts}{where}.",
    ),
    (q.LEAST, MONEY): (
        "Which {group} accounts for the fewest dollars of {facts}{where}?",
        "Name the bottom {group} by dollar value of {facts}{where}.",
    ),
}
_ATTRIBUTES = (
    " for {owners} whose {attribute} is {value}",
    " for {owners} with the {attribute} {value}",
    " with {value} as the {owner}'s {attribute}",
)
_PERIODS = {
    1: (" in {month} {year}", " during {month} {year}", " in the month of {month} {year}"),
    3: (
        " in Q{quarter} {year}",
        " in the {ordinal} quarter of {year}",
        " during Q{quarter} of {year}",
    ),
    12: (" in {year}", " during {year}", " in the calendar year {year}"),
}


def phrase(question: Question, subject: Subject, rng: np.random.Generator) -> str:
    """The question as a colleague would ask it."""

    def pick(options: tuple[str, ...]) -> str:
        return options[int(rng.random() * len(options))]

    facts, clauses = plural(subject.facts[question.fact]), []
    owner = subject.dimensions[OWNERS[question.attribute]]
    attribute = subject.attributes[question.attribute]
    if question.status != NONE:
        status = subject.statuses[question.status]
        facts = pick(
            (f"{status} {facts}", f"{facts} marked {status}", f"{facts} with status {status}")
        )
    if question.value != NONE:
        value = subject.values[question.attribute][question.value]
        words = {"owner": owner, "owners": plural(owner), "attribute": attribute, "value": value}
        clauses.append(pick(_ATTRIBUTES).format(**words))
    if question.months:
        year, month = divmod(question.start, 12)
        period = pick(_PERIODS[question.months]).format(
            year=1970 + year,
            month=MONTH_NAMES[month],
            quarter=month // 3 + 1,
            ordinal=ORDINALS[month // 3],
        )
        clauses.insert(int(rng.random() < 0.5), period)
    return pick(_OPENINGS[question.aggregate, question.measure]).format(
        facts=facts,
        where="".join(clauses),
        parties=plural(subject.dimensions[PARTY]),
        units=subject.units,
        group=f"{owner} {attribute}",
    )
