"""Runs tests on edited code, and compares what comes back with what is expected."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from clenvs.domains.codebase.hard.cases import Test, literal
from clenvs.domains.codebase.hard.project import BreakdownError, Files, Project

_SHOWN_CHARACTERS = 300


class Failure(NamedTuple):
    """A test that failed, and how: such as ``answers 3`` or ``raises TypeError: ...``."""

    test: Test
    symptom: str


class Verdict(NamedTuple):
    """A run of tests. After a ``breakdown`` they all count as failed."""

    tests: int
    failures: tuple[Failure, ...] = ()
    printed: str = ""
    breakdown: str = ""
    #: For each traced test that passed: whether it is of an error, and the conventions used.
    traces: frozenset[tuple[bool, frozenset[str]]] = frozenset()

    @property
    def passed(self) -> bool:
        return not (self.failures or self.breakdown)


def run_tests(project: Project, tests: Sequence[Test], changed: Files) -> Verdict:
    """Run tests. A visible one checks the answer, and a hidden one what is stored too."""
    changed = project.code_among(changed)
    key = list(tests), sorted(changed.items())
    try:
        return project.remembered(key, lambda: _verdict(project, tests, changed))
    except BreakdownError as error:
        return Verdict(len(tests), breakdown=str(error))


def _verdict(project: Project, tests: Sequence[Test], changed: Files) -> Verdict:
    reply = project.call([test.case for test in tests], changed)
    failures, traces = [], set()
    for test, result in zip(tests, reply.results, strict=False):
        if symptom := _symptom(test, result):
            failures.append(Failure(test, symptom[:_SHOWN_CHARACTERS]))
        elif test.case.is_traced:
            traces.add(("error" in test.answer, frozenset(map(str, result[0][2]))))
    return Verdict(len(tests), tuple(failures), reply.printed[:2000], traces=frozenset(traces))


def _symptom(test: Test, result: list[Any]) -> str:
    match result:
        case [[answer, changes, list()]]:
            if answer != test.answer:
                return f"answers {literal(answer)}"
            return "" if changes == test.changes else "stores something else"
        case [str(error), str(place)]:
            return f"raises {error}" + (f" (at {place})" if place[:1] not in "<" else "")
    return "breaks the test runner"
