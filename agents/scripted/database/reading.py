"""Understands the text id's questions, and recognises a warehouse's style of names."""

import re

from clenvs.domains.database import questions
from clenvs.domains.database.naming import MONEY, QUANTITY, STYLES, naming_of
from clenvs.domains.database.questions import NONE, Question
from clenvs.domains.database.subjects import SUBJECTS, plural
from clenvs.domains.database.wording import MONTH_NAMES, ORDINALS
from clenvs.domains.parts.sql.result import Result

# The first that a question has a word of is its aggregate.
_CUES = {
    questions.MOST: {"most", "top"},
    questions.LEAST: {"fewest", "bottom"},
    questions.DISTINCT: {"different", "distinct", "unique"},
    questions.AVERAGE: {"average", "mean"},
    questions.HIGHEST: {"highest", "largest", "maximum"},
    questions.LOWEST: {"lowest", "smallest", "minimum"},
    questions.TOTAL: {"total", "add", "Add", "combined"},
}
_FACTS = {
    plural(noun): (number, fact)
    for number, subject in enumerate(SUBJECTS)
    for fact, noun in enumerate(subject.facts)
}


def read_question(text: str) -> tuple[int, Question]:
    """The subject that a question is about, and what it asks."""
    words = set(re.findall(r"\w+", text))

    def which(options: tuple[str, ...]) -> int:
        return next((index for index, word in enumerate(options) if word in words), NONE)

    [(number, fact)] = (_FACTS[word] for word in words if word in _FACTS)
    subject = SUBJECTS[number]
    aggregate = next((each for each, cues in _CUES.items() if cues & words), questions.COUNT)
    measure = (
        MONEY if words & {"dollar", "dollars"} else QUANTITY if subject.units in words else NONE
    )
    attribute = which(subject.attributes)
    value = NONE if attribute == NONE else which(subject.values[attribute])
    question = Question(fact, aggregate, measure, attribute, value, which(subject.statuses))
    if year := re.search(r"\d{4}", text):
        month, quarter = which(MONTH_NAMES), max(which(ORDINALS), which(("Q1", "Q2", "Q3", "Q4")))
        months, first = (
            (1, month) if month != NONE else (3, 3 * quarter) if quarter != NONE else (12, 0)
        )
        question = question._replace(months=months, start=12 * (int(year[0]) - 1970) + first)
    return number, question


def read_style(subject: int, listing: Result) -> int:
    """The style that spells the most of the listed tables."""
    names = {row[0] for row in listing.rows}
    return max(
        range(len(STYLES)),
        key=lambda style: len(names.intersection(naming_of(subject, style).tables)),
    )
