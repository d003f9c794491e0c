"""Reads an answer as people and language models write it, and judges it."""

import re

from clenvs.domains.database import questions
from clenvs.domains.database.naming import MONEY
from clenvs.domains.database.questions import Question
from clenvs.domains.database.subjects import Subject

# Under a cent: a sum must be exact, and an average may be rounded either way.
_TOLERANCE = 0.0099

_LEAD = r"[ \t*_#>`]*+(?:(?:so|the|my|final),?\s+){0,3}"
_ANSWER = re.compile(rf"^{_LEAD}answer(?![^\W_])|(?<![\w'\"])(?-i:ANSWER)(?=[:* ])", re.I | re.M)
_DECLARED = re.compile(rf"^{_LEAD}answer(?=[*_` ]*[:=])|(?<![\w'\"])(?-i:ANSWER)\b", re.I | re.M)
_NUMBER = re.compile(
    r"(?<![\w.])([-\u2212]?)\$?((?:\d{1,3}(?:[,_ \u00a0\u202f]\d{3})+(?!\d)|\d+)"
    r"(?:\.\d+)?|\.\d+)(e[-+]?\d+)?",
    re.I,
)


def find_answer(reply: str, declared: bool = False) -> str | None:
    """What follows the reply's last ``ANSWER``, to the end of that line or else on the next.

    If it must be ``declared``, the word is in capitals or has a colon, and is not part of prose.
    """
    pattern = _DECLARED if declared else _ANSWER
    marks = list(pattern.finditer(reply)) if "answer" in reply.lower() else []
    if not marks:
        return None
    rest = re.sub(r"^(?:[\s*_`:=]|is\b)*+", "", reply[marks[-1].end() :], flags=re.I)
    return rest.partition("\n")[0].strip()


def read_number(text: str) -> float | None:
    """The number that a text begins with, or else the only one in it."""
    found = list(_NUMBER.finditer(text))
    if not found or (len(found) > 1 and re.search(r"\w", text[: found[0].start()])):
        return None
    sign, digits, exponent = found[0].groups("")
    return float("-" * bool(sign) + re.sub(r"[^\d.]", "", digits) + exponent)


def read_answer(text: str, question: Question, subject: Subject) -> float | None:
    """The number that an answer gives, or the index of the one value that it names."""
    if question.aggregate < questions.MOST:
        return read_number(text)
    words = set(re.findall(r"[^\W_]+", text.casefold()))
    values = subject.values[question.attribute]
    named = [index for index, value in enumerate(values) if value.casefold() in words]
    return named[0] if len(named) == 1 else None


def is_right(given: float | None, truth: float) -> bool:
    """Whether an answer that has been read is the true one."""
    return given is not None and abs(given - truth) <= _TOLERANCE


def write_answer(answer: float, question: Question, subject: Subject) -> str:
    """An answer as feedback gives it."""
    if question.aggregate >= questions.MOST:
        return subject.values[question.attribute][int(answer)]
    return f"{answer:.2f}" if question.measure == MONEY else f"{answer:.0f}"
