"""Reads questions and remarks back, from the generator's vocabulary and sentences."""

import functools
import itertools
import re
from typing import Any

from clenvs.domains.database.hard import remarks, wording
from clenvs.domains.database.hard.policies import OPTIONS
from clenvs.domains.database.hard.questions import Cohort, Form, Measure, Period, Question, Trait
from clenvs.domains.database.hard.records import FIRST_YEARS, SIZES, YEARS
from clenvs.domains.database.subjects import ATTRIBUTES, SUBJECTS, VALUES

_YEARS = range(FIRST_YEARS.start, FIRST_YEARS.stop + YEARS)
_PERIODS = list(itertools.starmap(Period, itertools.product((False, True), _YEARS, range(5))))
_TRAITS = list(itertools.starmap(Trait, itertools.product(range(ATTRIBUTES), range(VALUES))))
#: What can fill each slot. The others take a whole number.
_FILLERS: dict[str, Any] = {
    **dict.fromkeys(["period", "earlier", "cohort_period"], _PERIODS),
    **dict.fromkeys(["part", "only", "among"], _TRAITS),
    **dict.fromkeys(["measure", "per"], Measure),
    "attribute": range(ATTRIBUTES),
    "dimension": range(len(SIZES)),
}
_INTRODUCTIONS = {wording.introduction(subject): n for n, subject in enumerate(SUBJECTS)}


def read_opening(observation: str) -> tuple[int, Question]:
    """The subject and the question in an instance's first observation."""
    introduction, _, rest = observation.partition("\n\nQuestion: ")
    subject = _INTRODUCTIONS[introduction]
    fields: dict[str, Any] = {}
    for sentence in re.split(r"(?<=[.?]) ", rest.partition("\n")[0]):
        fields |= _read_sentence(sentence, subject)
    return subject, Question(**fields)


def read_remark(feedback: str, subject: int) -> dict[str, Any]:
    """The policy that an instance's feedback states, by its name. Empty if it states none."""
    return _statements(subject).get(feedback.partition("A colleague remarks: ")[2], {})


def _read_sentence(sentence: str, subject: int) -> dict[str, Any]:
    for is_training in (False, True):
        meanings = _meanings(subject, is_training)
        for part, pattern in _patterns(subject, is_training):
            if found := pattern.fullmatch(sentence):
                slots = found.groupdict().items()
                fields = {
                    k: meanings[k][words] if k in meanings else int(words) for k, words in slots
                }
                if isinstance(part, Form | Cohort):
                    fields["form" if isinstance(part, Form) else "cohort"] = part
                return fields
    raise ValueError(f"no question has the sentence {sentence!r}")


@functools.cache
def _meanings(subject: int, is_training: bool) -> dict[str, dict[str, Any]]:
    """For each slot, what each phrase means."""
    return {
        slot: {wording.words(slot, each, SUBJECTS[subject], is_training): each for each in fillers}
        for slot, fillers in _FILLERS.items()
    }


@functools.cache
def _patterns(subject: int, is_training: bool) -> list[tuple[Any, re.Pattern[str]]]:
    meanings = _meanings(subject, is_training)

    def group(slot: re.Match[str]) -> str:
        # One pattern for the phrases that differ in a number alone, which is quicker to compile.
        phrases = {re.sub(r"\d+", r"\\d+", words) for words in meanings.get(slot[1], "0")}
        return f"(?P<{slot[1]}>{'|'.join(sorted(phrases))})"

    return [
        (part, re.compile(re.sub(r"\\{(\w+)\\}", group, re.escape(sentence))))
        for part, own in wording.sentences(SUBJECTS[subject], is_training).items()
        for sentence in own
    ]


@functools.cache
def _statements(subject: int) -> dict[str, dict[str, Any]]:
    return {
        remark: {name: option}
        for name, options in OPTIONS.items()
        for option in options
        for remark in remarks.on_policy(name, option, SUBJECTS[subject])
    }
