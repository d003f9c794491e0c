"""Puts a question into English. Each split has its own sentences, and way to name a period."""

import functools
import string
from typing import Any

import numpy as np

from clenvs.domains.database.hard.picking import pick
from clenvs.domains.database.hard.questions import (
    PLACES,
    Cohort,
    Form,
    Measure,
    Period,
    Question,
    Trait,
    Unit,
)
from clenvs.domains.database.hard.sentences import ONLY, SENTENCES
from clenvs.domains.database.subjects import ITEM, OWNERS, PARTY, SITE, Subject, plural
from clenvs.domains.database.wording import ORDINALS

_FORMATS = {
    Unit.DOLLARS: "dollars, to the cent",
    Unit.PERCENT: "a percentage to two decimals, as 12.34 for 12.34%",
    Unit.COUNT: "a whole number",
    Unit.NAMES: f"{PLACES} names, the greatest first and with commas between them",
}


def sentences(subject: Subject, is_training: bool) -> dict[Form | Cohort | str, list[str]]:
    """A split's sentences, with the subject's nouns filled in."""
    nouns = {
        "{parties}": plural(subject.dimensions[PARTY]),
        "{orders}": plural(subject.facts[0]),
        "{places}": str(PLACES),
    }
    return {
        part: [
            functools.reduce(lambda text, noun: text.replace(*noun), nouns.items(), template)
            for template in (own[2:] if is_training else own[:2])
        ]
        for part, own in SENTENCES.items()
    }


def phrase(
    question: Question, subject: Subject, is_training: bool, rng: np.random.Generator
) -> str:
    """A question, in one sentence for each of its parts."""
    own = sentences(subject, is_training)
    parts = question.form, question.only and ONLY, question.cohort
    template = " ".join(pick(own[part], rng) for part in parts if part)
    slots = (slot for _, slot, _, _ in string.Formatter().parse(template) if slot)
    return template.format_map(
        {slot: words(slot, getattr(question, slot), subject, is_training) for slot in slots}
    )


def words(slot: str, value: Any, subject: Subject, is_training: bool) -> str:
    """What fills a slot."""
    match value:
        case Period(is_fiscal, year, quarter):
            calendar = "fiscal" if is_fiscal else "calendar"
            whole = f"{calendar} {year}" if is_training else f"{calendar} year {year}"
            part = f"the {ORDINALS[quarter - 1]} quarter" if is_training else f"Q{quarter}"
            return f"{part} of {whole}" if quarter else whole
        case Trait(attribute, number):
            owner, name = OWNERS[attribute], subject.values[attribute][number]
            whose = f"{plural(subject.dimensions[owner])} whose {subject.attributes[attribute]}"
            sales = {PARTY: "sales to ", ITEM: "lines for ", SITE: "sales through "}[owner]
            return f"{sales * (slot != 'among')}{whose} is {name}"
        case Measure():
            return {
                Measure.REVENUE: "net revenue",
                Measure.UNITS: f"number of {subject.units}",
                Measure.ORDERS: f"number of {plural(subject.facts[0])}",
                Measure.BUYERS: f"number of distinct {plural(subject.dimensions[PARTY])} served",
            }[value]
    if slot == "attribute":
        return f"{subject.dimensions[OWNERS[value]]} {plural(subject.attributes[value])}"
    return plural(subject.dimensions[value]) if slot == "dimension" else str(value)


def answer_format(question: Question) -> str:
    """How to write the answer."""
    sign = ", or -12.34 for a fall" if question.form is Form.CHANGE else ""
    return f"Answer with {_FORMATS[question.unit]}{sign}."


def introduction(subject: Subject) -> str:
    """What anyone at the company knows on their first day."""
    order, (party, item, site) = subject.facts[0], subject.dimensions
    return (
        f"Company: {subject.company}. Its sales are {plural(order)}. Each {order} has one {party}, "
        f"one {site} and one or more lines, and each line has one {item} and a number of "
        f"{subject.units}."
    )
