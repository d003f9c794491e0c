"""Puts a question into English. The two splits share the company's terms, and no sentence."""

import functools
import string
from typing import Any

import numpy as np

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
from clenvs.domains.database.subjects import ITEM, OWNERS, PARTY, SITE, Subject, plural
from clenvs.domains.database.wording import ORDINALS

#: The sentence that gives a question's ``only``.
ONLY = "only"

#: The sentences for each part of a question: the test split's two, and then the training split's.
#: A slot is a field of ``Question``, or else a noun of the subject.
_SENTENCES: dict[Form | Cohort | str, tuple[str, str, str, str]] = {
    Form.TOTAL: (
        "Finance needs the {measure} for {period}.",
        "For {period}, what did the {measure} come to?",
        "What was the {measure} in {period}?",
        "Report the {measure} in {period}.",
    ),
    Form.RATIO: (
        "For {period}, divide the {measure} by the {per}.",
        "Taking {period} as a whole, what is the ratio of the {measure} to the {per}?",
        "What was the {measure} in {period}, divided by the {per} in it?",
        "Work out the {measure} over the {per}, both in {period}.",
    ),
    Form.SHARE: (
        "Of the {measure} in {period}, what percentage is owed to {part}?",
        "In {period}, {part} made up what percentage of the {measure}?",
        "What percentage of the {measure} in {period} came from {part}?",
        "Give the percentage share of {part} in the {measure} for {period}.",
    ),
    Form.CHANGE: (
        "Set {period} against {earlier}: by what percentage was the {measure} up or down?",
        "With {earlier} as the base, what is the percentage change in the {measure} in {period}?",
        "By what percentage did the {measure} change from {earlier} to {period}?",
        "Give the growth of the {measure} in {period} over {earlier}, in percent.",
    ),
    Form.RANKING: (
        "Rank the {attribute} by the {measure} in {period}, and name the first {places}.",
        "Going by the {measure}, which {places} {attribute} led in {period}?",
        "Which {places} {attribute} had the highest {measure} in {period}?",
        "List the top {places} {attribute} by the {measure} for {period}.",
    ),
    Form.RISERS: (
        "From {earlier} to {period}, which {places} {attribute} added the most to their {measure}, "
        "in absolute terms?",
        "Take the {measure} in {period} minus that in {earlier}: for which {places} {attribute} is "
        "it greatest?",
        "Which {places} {attribute} had the largest absolute rise in the {measure} between "
        "{earlier} and {period}?",
        "List the top {places} {attribute} by the {measure} in {period} less that in {earlier}.",
    ),
    Form.LEADERS: (
        "Rank the {dimension} by the {measure} in {period}: what do the first {number} add up to?",
        "In {period}, how much was the {measure} of the {number} {dimension} that led in it, "
        "taken together?",
        "What was the combined {measure} of the {number} {dimension} with the most in {period}?",
        "Sum the {measure} in {period} over the top {number} {dimension} by that measure.",
    ),
    Form.THRESHOLD: (
        "For how many {dimension} did the {measure} in {period} reach {number} or more?",
        "In {period}, how many {dimension} ended with a {measure} of no less than {number}?",
        "How many {dimension} had a {measure} of at least {number} in {period}?",
        "Count the {dimension} whose {measure} in {period} was {number} or higher.",
    ),
    Form.ABOVE_AVERAGE: (
        "Of the {dimension} with any sales in {period}, how many beat their mean {measure}?",
        "Average the {measure} in {period} over the {dimension} that had sales then: how many of "
        "them lie above it?",
        "Among the {dimension} with sales in {period}, how many had a {measure} above the average?",
        "Count the {dimension} whose {measure} in {period} exceeded the mean of those with sales.",
    ),
    Form.ACTIVE: (
        "At the close of {period}, how many {among} counted as active?",
        "Of the {among}, how many were active on the last day of {period}?",
        "How many {among} were active at the end of {period}?",
        "Count the {among} that were active when {period} ended.",
    ),
    ONLY: (
        "Leave out everything but {only}.",
        "This is about {only} alone.",
        "Count only {only}.",
        "Restrict it to {only}.",
    ),
    Cohort.ACTIVE: (
        "Take just the {parties} that counted as active at the close of {cohort_period}.",
        "Ignore {parties} that were not active on the last day of {cohort_period}.",
        "Include only {parties} that were active at the end of {cohort_period}.",
        "Keep to the {parties} that were active when {cohort_period} ended.",
    ),
    Cohort.BOUGHT: (
        "Take just the {parties} that, during {cohort_period}, had a line for {among}.",
        "Ignore {parties} unless they had a line for {among} in {cohort_period}.",
        "Include only {parties} with at least one line for {among} in {cohort_period}.",
        "Keep to the {parties} whose {orders} in {cohort_period} included {among}.",
    ),
    Cohort.ABSENT: (
        "Take just the {parties} that went without {orders} throughout {cohort_period}.",
        "Ignore {parties} that had any {orders} during {cohort_period}.",
        "Include only {parties} with no {orders} in {cohort_period}.",
        "Keep to the {parties} that had no {orders} at all in {cohort_period}.",
    ),
    Cohort.TOP: (
        "Take just the {cohort_size} {parties} that brought the most net revenue in "
        "{cohort_period}.",
        "Ignore {parties} outside the {cohort_size} largest by net revenue in {cohort_period}.",
        "Include only the top {cohort_size} {parties} by net revenue in {cohort_period}.",
        "Keep to the {cohort_size} {parties} with the highest net revenue in {cohort_period}.",
    ),
}

#: How to write an answer.
FORMATS = {
    Unit.DOLLARS: "dollars, to the cent",
    Unit.PERCENT: "a percentage to two decimals, as 12.34 for 12.34%, or -12.34 for a fall",
    Unit.COUNT: "a whole number",
    Unit.NAMES: f"{PLACES} names with commas between them, the greatest first",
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
        for part, own in _SENTENCES.items()
    }


def phrase(
    question: Question, subject: Subject, is_training: bool, rng: np.random.Generator
) -> str:
    """A question, in one sentence for each of its parts."""
    own = sentences(subject, is_training)
    parts = question.form, question.only and ONLY, question.cohort
    template = " ".join(own[part][rng.integers(len(own[part]))] for part in parts if part)
    slots = (slot for _, slot, _, _ in string.Formatter().parse(template) if slot)
    return template.format_map(
        {slot: words(slot, getattr(question, slot), subject, is_training) for slot in slots}
    )


def words(slot: str, value: Any, subject: Subject, is_training: bool) -> str:
    """What fills a slot."""
    match value:
        case Period(is_fiscal, year, quarter):
            calendar = "fiscal" if is_fiscal else "calendar"
            if is_training:
                return f"the {ORDINALS[quarter - 1]} quarter of " * bool(quarter) + (
                    f"{calendar} {year}"
                )
            return f"Q{quarter} of " * bool(quarter) + f"{calendar} year {year}"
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


def introduction(subject: Subject) -> str:
    """What anyone at the company knows on their first day."""
    order, (party, item, site) = subject.facts[0], subject.dimensions
    return (
        f"Company: {subject.company}. Its sales are {plural(order)}. Each {order} has one {party}, "
        f"one {site} and one or more lines, and each line has one {item} and a number of "
        f"{subject.units}."
    )
