"""Reads an answer as people and language models write it, and judges it."""

from clenvs.core.env.text import values
from clenvs.core.env.text.tools import NotUnderstoodError
from clenvs.domains.database import questions
from clenvs.domains.database.naming import MONEY
from clenvs.domains.database.questions import Question
from clenvs.domains.database.subjects import Subject

# Under a cent: a sum must be exact, and an average may be rounded either way.
_TOLERANCE = 0.0099


def read_value(text: str, question: Question, subject: Subject) -> float | None:
    """The number that an answer gives, or the index of the value that it names; None for neither.

    Raises ``NotUnderstoodError`` where it might be right, but can't be read.
    """
    if values.gives_up(text):
        return None
    if question.aggregate < questions.MOST:
        return values.read_number(text)
    names = subject.values[question.attribute]
    named = set(values.read_names(text, names))
    if len(named) > 1:
        raise NotUnderstoodError("Give just one name.")
    return next((index for index, name in enumerate(names) if name in named), None)


def read_answer(text: str, question: Question, subject: Subject) -> float | None:
    """``read_value``, with None for what can't be read."""
    try:
        return read_value(text, question, subject)
    except NotUnderstoodError:
        return None


def read_number(text: str) -> float | None:
    """The one number that a text gives, if it does."""
    try:
        return values.read_number(text)
    except NotUnderstoodError:
        return None


def find_answer(reply: str, declared: bool = False) -> str | None:
    """The last value that a reply gives as its answer; if ``declared``, in so many words."""
    # The numeric id reads no replies, and needn't wait for the Markdown parser's import.
    from clenvs.core.env.text.markdown import read_lines
    from clenvs.core.env.text.reader import Certainty
    from clenvs.domains.parts.sql import commands

    least = Certainty.DECLARED if declared else Certainty.DOUBTFUL
    try:
        moves = [move for move in commands.answers(read_lines(reply)) if move.certainty >= least]
    except NotUnderstoodError:
        return None
    return moves[-1].call.arguments["value"] if moves else None


def is_right(given: float | None, truth: float) -> bool:
    """Whether an answer that has been read is the true one."""
    return given is not None and abs(given - truth) <= _TOLERANCE


def write_answer(answer: float, question: Question, subject: Subject) -> str:
    """An answer as feedback gives it."""
    if question.aggregate >= questions.MOST:
        return subject.values[question.attribute][int(answer)]
    return f"{answer:.2f}" if question.measure == MONEY else f"{answer:.0f}"
