"""Composes questions, and keeps those that are fair and that turn on the policies."""

import contextlib

import numpy as np

from clenvs.domains.database.hard import answers
from clenvs.domains.database.hard.books import Answer, Books, UnfairError
from clenvs.domains.database.hard.picking import pick
from clenvs.domains.database.hard.policies import USUAL, draw_policies
from clenvs.domains.database.hard.questions import (
    Cohort,
    Form,
    Measure,
    Period,
    Question,
    Trait,
    Unit,
)
from clenvs.domains.database.subjects import ATTRIBUTES, ITEM, OWNERS, PARTY, SITE, VALUES

#: The chances that a question is about fiscal periods, has a filter, and has a nested selection.
FISCAL, FILTERED, NESTED = 0.65, 0.55, 0.4
#: The other companies' policies that must each give another answer, as the usual ones must.
RIVALS = 3

_SUMS = (Measure.REVENUE,) * 3 + (Measure.UNITS,)
_ANY = (*_SUMS, Measure.REVENUE, Measure.ORDERS, Measure.BUYERS)
_MEASURES = {
    Form.RATIO: (Measure.REVENUE,),
    Form.SHARE: _SUMS,
    Form.LEADERS: _SUMS,
    Form.THRESHOLD: (*_SUMS, Measure.ORDERS),
    Form.ABOVE_AVERAGE: _SUMS,
    Form.ACTIVE: (Measure.ORDERS,),
}
_COHORTS = (Cohort.ACTIVE, *Cohort)
_LEAST = {Unit.COUNT: 12, Unit.PERCENT: 1, Unit.DOLLARS: 1}
_TRIES = 30


def draw_question(books: Books, rng: np.random.Generator) -> tuple[Question, Answer]:
    """A question and its answer. The form is kept while it can be, so that all are as common."""
    while True:
        form = pick(list(Form), rng)
        for _ in range(_TRIES):
            with contextlib.suppress(UnfairError):
                question = _compose(form, books._replace(policies=USUAL), rng)
                answer = books.answer(question)
                if answer is None or is_small(answer, question):
                    continue
                if _is_telling(question, answer, books, rng):
                    return question, answer


def is_small(answer: Answer, question: Question) -> bool:
    """A small count could be guessed, and a small percentage be taken for a fraction."""
    return isinstance(answer, float) and abs(answer) < _LEAST[question.unit]


def _is_telling(question: Question, answer: Answer, books: Books, rng: np.random.Generator) -> bool:
    rivals = USUAL, *(draw_policies(rng) for _ in range(RIVALS))
    guesses = (books._replace(policies=rival).answer(question) for rival in rivals)
    return not any(answers.is_right(guess, answer, question.unit) for guess in guesses)


def _compose(form: Form, usual: Books, rng: np.random.Generator) -> Question:
    """It sees the books under the usual policies, so no threshold hints at the real ones."""
    # These years, and the one before, are within the records whenever the fiscal year starts.
    year = usual.company.first_year + int(rng.integers(2, 4))
    quarter = int(rng.integers(1, 5)) if rng.random() < 0.5 else 0
    period = Period(rng.random() < FISCAL, year, quarter)
    question = Question(form, period, pick(_MEASURES.get(form, _ANY), rng))
    if form is Form.ACTIVE:
        return question._replace(among=_trait(PARTY, rng))

    # The filter is on another attribute than the share or the ranking.
    first, second = rng.permutation(ATTRIBUTES)[:2].tolist()
    if rng.random() < FILTERED:
        question = question._replace(only=Trait(first, int(rng.integers(VALUES))))
    if rng.random() < NESTED:
        question = _nest(question, rng)
    match form:
        case Form.RATIO:
            return question._replace(per=pick(list(Measure)[1:], rng))
        case Form.SHARE:
            return question._replace(part=Trait(second, int(rng.integers(VALUES))))
        case Form.CHANGE:
            return question._replace(earlier=_before(period, rng))
        case Form.RANKING:
            return question._replace(attribute=second)
        case Form.RISERS:
            return question._replace(attribute=second, earlier=_before(period, rng))
        case Form.LEADERS:
            dimension = pick((PARTY, ITEM, SITE), rng)
            return question._replace(dimension=dimension, number=pick((3, 5, 10), rng))
        case Form.ABOVE_AVERAGE:
            return question._replace(dimension=pick((PARTY, ITEM), rng))
        case Form.THRESHOLD:
            question = question._replace(dimension=pick((PARTY, ITEM), rng))
            level = np.quantile(usual.by_dimension(question), rng.uniform(0.3, 0.8))
            return question._replace(number=max(2, round(float(f"{level:.2g}"))))
    return question


def _nest(question: Question, rng: np.random.Generator) -> Question:
    cohort = pick(_COHORTS, rng)
    return question._replace(
        cohort=cohort,
        cohort_period=_before(question.period, rng),
        cohort_size=pick((20, 25, 40, 50), rng) if cohort is Cohort.TOP else None,
        among=_trait(ITEM, rng) if cohort is Cohort.BOUGHT else None,
    )


def _before(period: Period, rng: np.random.Generator) -> Period:
    """The quarter before, or the same period a year before."""
    if period.quarter > 1 and rng.random() < 0.5:
        return period._replace(quarter=period.quarter - 1)
    return period._replace(year=period.year - 1)


def _trait(owner: int, rng: np.random.Generator) -> Trait:
    attributes = [attribute for attribute, own in enumerate(OWNERS) if own == owner]
    return Trait(pick(attributes, rng), int(rng.integers(VALUES)))
