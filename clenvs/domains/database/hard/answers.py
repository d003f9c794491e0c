"""Reads, judges and writes an answer."""

from clenvs.core.env.text.tools import NotUnderstoodError
from clenvs.core.env.text.values import gives_up, read_names, read_number
from clenvs.domains.database.hard.books import Answer
from clenvs.domains.database.hard.questions import PLACES, Question, Unit
from clenvs.domains.database.subjects import Subject

#: The value that gives up.
UNKNOWN = "unknown"
# Under a hundredth: a sum must be exact, and a quotient may be rounded either way.
_TOLERANCE = 0.01 - 1e-7


def read_answer(text: str, question: Question, subject: Subject) -> Answer | None:
    """The answer that a value gives, or None if it gives up. Raises ``NotUnderstoodError``."""
    if gives_up(text):
        return None
    if question.attribute is None:
        return read_number(text)
    values = subject.values[question.attribute]
    names = read_names(text, values)
    if len(names) != PLACES:
        raise NotUnderstoodError(f"Give {PLACES} names, with commas between them.")
    if strangers := [name for name in names if name not in values]:
        noun = subject.attributes[question.attribute]
        raise NotUnderstoodError(f"No {noun} is named {strangers[0][:40]!r}.")
    return tuple(map(values.index, names))


def is_right(given: Answer | None, truth: Answer | None, unit: Unit) -> bool:
    """Whether an answer is the true one. A percentage may also be given as a fraction."""
    if isinstance(given, float | int) and isinstance(truth, float):
        scales = (1, 100) if unit is Unit.PERCENT else (1,)
        return any(abs(given * scale - truth) <= _TOLERANCE for scale in scales)
    return given is not None and given == truth


def write_answer(answer: Answer, question: Question, subject: Subject) -> str:
    """An answer as feedback gives it."""
    if isinstance(answer, tuple):
        assert question.attribute is not None
        return ", ".join(subject.values[question.attribute][value] for value in answer)
    return f"{answer:.0f}" if question.unit is Unit.COUNT else f"{answer:.2f}"
