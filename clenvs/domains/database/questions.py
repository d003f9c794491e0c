"""The kinds of question, and their true answers. These come from the records, with no SQL."""

from typing import NamedTuple

import numpy as np

from clenvs.domains.database.naming import MONEY, QUANTITY
from clenvs.domains.database.records import MONTHS, company_of, records_of
from clenvs.domains.database.subjects import ATTRIBUTES, FACTS, OWNERS, PARTY, STATUSES, VALUES

#: ``DISTINCT`` counts parties. ``MOST`` and ``LEAST`` name one of an attribute's values.
COUNT, DISTINCT, TOTAL, AVERAGE, HIGHEST, LOWEST, MOST, LEAST = AGGREGATES = range(8)
#: The lengths of a period, in months.
SPANS = (1, 3, 12)
#: A part that a question doesn't have.
NONE = -1

#: A kind is an aggregate, a measure and filters: by Attribute, by Status and by Period.
KINDS = (
    *((COUNT, NONE, filters) for filters in ("A", "P", "AS", "AP", "SP", "ASP")),
    *((DISTINCT, NONE, filters) for filters in ("AP", "AS", "SP")),
    *((TOTAL, MONEY, filters) for filters in ("A", "AS", "AP", "SP", "ASP")),
    *((TOTAL, QUANTITY, filters) for filters in ("AS", "AP")),
    *((AVERAGE, MONEY, filters) for filters in ("A", "AS", "AP", "ASP")),
    *((HIGHEST, MONEY, filters) for filters in ("AP", "AS")),
    (LOWEST, MONEY, "AP"),
    (MOST, NONE, "P"),
    (MOST, MONEY, "SP"),
    (MOST, QUANTITY, "P"),
    (LEAST, NONE, "SP"),
    (LEAST, MONEY, "P"),
)


class Question(NamedTuple):
    """What is asked, in no schema's terms."""

    fact: int
    aggregate: int
    measure: int = NONE
    #: The attribute that must have ``value``, or else by which ``MOST`` and ``LEAST`` group.
    attribute: int = NONE
    value: int = NONE
    status: int = NONE
    #: The period's length, and its first month since January 1970. 0 for all time.
    months: int = 0
    start: int = 0

    @property
    def period(self) -> tuple[np.datetime64, np.datetime64]:
        """The period's first day, and the day after its last."""
        first = np.datetime64(self.start, "M")
        return first.astype("M8[D]"), (first + self.months).astype("M8[D]")


def draw_question(world: int, rng: np.random.Generator) -> tuple[Question, float]:
    """A question that has exactly one answer, and that answer."""
    counts = len(KINDS), FACTS, ATTRIBUTES, VALUES, STATUSES, len(SPANS), MONTHS
    first_month = 12 * (company_of(world).first_year - 1970)
    while True:
        kind, fact, attribute, value, status, span, month = (
            (rng.random(7) * counts).astype(int).tolist()
        )
        aggregate, measure, filters = KINDS[kind]
        months = SPANS[span] * ("P" in filters)
        question = Question(
            fact,
            aggregate,
            measure,
            attribute if "A" in filters or aggregate >= MOST else NONE,
            value if "A" in filters else NONE,
            status if "S" in filters else NONE,
            months,
            first_month + month - month % months if months else 0,
        )
        if (answer := true_answer(world, question)) is not None:
            return question, answer


def true_answer(world: int, question: Question) -> float | None:
    """A count, dollars, or the index of a value. None if no record matches, or values tie."""
    records = records_of(world, question.fact)
    period = slice(None)
    if question.months:
        ends = np.array(question.period, "M8[s]").astype(np.int32)
        period = slice(*records.seconds.searchsorted(ends))
    matches = ~records.deleted[period]
    if question.status != NONE:
        matches &= records.status[period] == question.status
    if question.attribute != NONE:
        links = records.links[OWNERS[question.attribute]][period]
        values = company_of(world).attributes[question.attribute].take(links)
        if question.value != NONE:
            matches &= values == question.value
    rows = np.flatnonzero(matches)
    if not len(rows):
        return None
    if question.aggregate == COUNT:
        return len(rows)
    if question.aggregate == DISTINCT:
        return int(np.count_nonzero(np.bincount(records.links[PARTY][period][rows])))

    measured = records.cents if question.measure == MONEY else records.quantity
    amounts = measured[period][rows].astype(np.int64)
    if question.aggregate in (MOST, LEAST):
        totals = np.bincount(values[rows], None if question.measure == NONE else amounts, VALUES)
        extreme = totals.max() if question.aggregate == MOST else totals.min()
        leaders = np.flatnonzero(totals == extreme)
        return int(leaders[0]) if len(leaders) == 1 and totals.all() else None
    reduce = {TOTAL: np.sum, AVERAGE: np.mean, HIGHEST: np.max, LOWEST: np.min}[question.aggregate]
    return float(reduce(amounts)) / (100 if question.measure == MONEY else 1)  # type: ignore[operator]
