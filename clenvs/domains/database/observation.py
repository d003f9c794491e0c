"""A desk as a vector, and back."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from clenvs.core.batches import Array
from clenvs.domains.database import questions, rules
from clenvs.domains.database.drafts import CHOICES
from clenvs.domains.database.questions import NONE, SPANS, Question
from clenvs.domains.database.rules import Desk
from clenvs.domains.database.subjects import ATTRIBUTES, FACTS, STATUSES, VALUES
from clenvs.domains.database.surveys import VERBS, WIDTHS, Finding, Survey, surveys_for

_FINDINGS = ("tables", "columns", "profile", "codes")  # by verb
_QUESTION = {
    "fact": FACTS,
    "aggregate": len(questions.AGGREGATES),
    "measure": 2,
    "attribute": ATTRIBUTES,
    "value": VALUES,
    "status": STATUSES,
}
# The parts up to "start" are one-hot, or all 0.
_WIDTHS = {
    **_QUESTION,
    "span": len(SPANS),
    "choice": len(CHOICES) + 1,  # the last is "ready to run"
    "draft": sum(CHOICES.values()),
    "outcome": 3,
    "known": len(VERBS),
    "start": 1,
    **dict(zip(_FINDINGS, WIDTHS, strict=True)),
    "used": 1,
    "result": 1,
    "right": 1,
    "truth": 1,
}
*_starts, SIZE = itertools.accumulate(_WIDTHS.values(), initial=0)
_AT = dict(zip(_WIDTHS, _starts, strict=True))
#: Where each part of an observation is.
PARTS = {name: slice(_AT[name], _AT[name] + width) for name, width in _WIDTHS.items()}

_STAGES = (*CHOICES, None)
_DRAFT = {choice: _AT["draft"] + first - len(VERBS) for choice, first in rules.FIRST.items()}
_MEANINGS = [(name, index) for name, width in _WIDTHS.items() for index in range(width)]
_OPTIONS = [(choice, option) for choice, count in CHOICES.items() for option in range(count)]
_MONTHS = range(12 * (2017 - 1970), 12 * (2025 - 1970))  # that any world's history can cover


class View(NamedTuple):
    """What an observation says. The question lacks its period's start."""

    question: Question
    choice: str | None
    draft: dict[str, int]
    surveys: dict[int, Survey]
    #: Of those surveys, the ones that have been made.
    findings: dict[Survey, Finding]
    used: int
    outcome: int


def encode(desk: Desk) -> Array:
    """The observation, without feedback."""
    vector, question = np.zeros(SIZE, np.float32), desk.question
    for name, index in zip(_QUESTION, question, strict=False):
        if index != NONE:
            vector[_AT[name] + index] = 1
    if question.months:
        vector[_AT["span"] + SPANS.index(question.months)] = 1
        vector[_AT["start"]] = (question.start - _MONTHS.start) / len(_MONTHS)
    vector[_AT["choice"] + _STAGES.index(desk.choice)] = 1
    for choice, option in desk.draft.items():
        vector[_DRAFT[choice] + option] = 1
    for verb, survey in desk.surveys.items():
        if survey in desk.findings:
            vector[_AT["known"] + verb] = 1
            vector[PARTS[_FINDINGS[verb]]] = desk.findings[survey]
    if desk.outcome != NONE:
        vector[_AT["outcome"] + desk.outcome] = 1
        vector[_AT["result"]] = _scaled(desk.value or 0, question)
    vector[_AT["used"]] = desk.used / rules.BUDGET
    return vector


def with_feedback(desk: Desk, right: bool, truth: float) -> Array:
    """An instance's last observation."""
    vector = encode(desk)
    vector[_AT["right"]], vector[_AT["truth"]] = 1 if right else -1, _scaled(truth, desk.question)
    return vector


def decode(vector: Array) -> View:
    """Read an observation."""
    parts, draft, known = dict.fromkeys(_WIDTHS, NONE), {}, []
    for position in vector[: _AT["start"]].nonzero()[0].tolist():
        name, index = _MEANINGS[position]
        parts[name] = index
        if name == "draft":
            choice, draft[choice] = _OPTIONS[index]
        elif name == "known":
            known.append(index)
    months = 0 if parts["span"] == NONE else SPANS[parts["span"]]
    question = Question._make([*(parts[name] for name in _QUESTION), months, 0])
    stage = _STAGES[parts["choice"]]
    surveys = surveys_for(stage, question, draft)
    findings = {surveys[verb]: tuple(vector[PARTS[_FINDINGS[verb]]].tolist()) for verb in known}
    used = round(vector.item(_AT["used"]) * rules.BUDGET)
    return View(question, stage, draft, surveys, findings, used, parts["outcome"])


def _scaled(answer: float, question: Question) -> float:
    if question.aggregate >= questions.MOST:
        return (answer + 1) / VALUES
    return min(math.log10(1 + answer) / 10, 1.0)
