"""What a bug report, a README and a docstring say, in the words that all projects use."""

import bisect
import functools
import re
from typing import NamedTuple

from clenvs.agents.scripted.codebase import idioms
from clenvs.agents.scripted.codebase.idioms import Idiom
from clenvs.agents.scripted.codebase.memory import Facts, form_key
from clenvs.agents.scripted.codebase.odds import SLIP_SYMPTOMS, odds, size_odds
from clenvs.domains.codebase import flaws, reading, templates
from clenvs.domains.codebase.vocabulary import SUBJECTS, Subject

_REPORT = re.compile(
    r'Bug report for (\w+): \w+\.run\("([\w-]+)", SAMPLES\[(\d+)\]\) should return (.*), but (.*)\.'
)
_DOCUMENTED = re.compile(r'^def (\w+)\(.*\n    """(.*)"""$', re.MULTILINE)
#: The handlers' templates that return a string, a dict and a list. The others return a number.
_HANDLERS = {"'": (1,), "{": (2,), "[": (3,)}
#: The weight of a bug that hardly ever shows in the reported way.
_UNLIKELY = 1e-3


class Report(NamedTuple):
    """A bug report."""

    package: str
    command: str
    sample: int
    expected: str
    #: Such as ``returned 3`` or ``raised TypeError: ...``.
    outcome: str
    symptom: str

    @classmethod
    def read(cls, text: str) -> "Report | None":
        if match := _REPORT.match(text):
            return cls(match[1], match[2], int(match[3]), match[4], match[5], reading.symptom(text))
        return None

    @property
    def subject(self) -> Subject:
        return next(each for each in SUBJECTS if self.package in each.packages.split())

    @property
    def handlers(self) -> tuple[Idiom, ...]:
        """The idioms that the command's handler may have."""
        return tuple(Idiom("handler", n) for n in _HANDLERS.get(self.expected[0], (0, 4)))

    @property
    def facts(self) -> Facts:
        """The letter case of codes, if the command returns one."""
        is_code = self.expected.startswith("'")
        return {form_key(0, "letter case"): int(self.expected.isupper())} if is_code else {}

    @property
    def size(self) -> int | None:
        """How far off a total is: by 1, under 10 or 40, under a fifth or a half, or more."""
        right, given = map(reading.total, (self.expected, self.outcome.removeprefix("returned ")))
        if self.symptom in SLIP_SYMPTOMS or right is None or given is None or right == given:
            return None
        if (error := abs(given - right)) < 40:
            return bisect.bisect((2, 10), error)
        return 3 + bisect.bisect((0.2, 0.5), error / max(abs(right), abs(given)))

    def odds(self, role: str, bug: flaws.Site) -> float:
        """The weight of a bug, in a function that the command calls."""
        size = self.size
        return self._symptom_odds(role, bug) * (
            1 if size is None else size_odds(role, bug.kind, size)
        )

    def _symptom_odds(self, role: str, bug: flaws.Site) -> float:
        kind, returned = bug.kind, self.outcome.removeprefix("returned ")
        if kind == "lost return":
            return 1.0 if role in self._roles_that_may_return_none() else _UNLIKELY
        if kind == "true division":  # a fraction that is only compared doesn't show
            is_hidden = self.symptom not in SLIP_SYMPTOMS
            return 1.0 if re.search(r"\d\.\d", returned) else 0.05 if is_hidden else _UNLIKELY
        if self.symptom == "same total":
            is_case = returned.lower() == self.expected.lower()
            is_possible = role == ("tag" if is_case else "handler")
        else:  # only a handler that returns a bare number has a hand in the total
            is_possible = role != "handler" or self.expected[0] not in _HANDLERS
        return odds(self.symptom, kind, 1 - bug.form) if is_possible else _UNLIKELY

    def _roles_that_may_return_none(self) -> tuple[str, ...]:
        if self.outcome == "returned None":
            return "handler", "tag"
        if "not iterable" in self.outcome or "has no len" in self.outcome:
            return ("select",)
        if self.symptom == "exception":
            return "measure", "divide", "bound", *["adjust"] * (self.expected[0] not in _HANDLERS)
        return ("adjust",) if "None" in self.outcome else ()


def conventions(readme: str) -> Facts:
    """The forms that a README, or a part of one, calls for."""
    return {
        form_key(0, kind): form
        for kind, name in flaws.CONVENTIONAL.items()
        for form, rule in enumerate(templates.CONVENTIONS[name])
        for first, second in (subject.amounts for subject in SUBJECTS)
        if rule.replace("$first", first).replace("$second", second) in readme
    }


def documented(source: str) -> Facts:
    """The forms that a module's docstrings call for."""
    meanings = {function: _meaning(doc) for function, doc in _DOCUMENTED.findall(source)}
    return {
        form_key(site.signature, site.kind): meanings[site.function][site.kind]
        for site in flaws.patches(source)
        if site.kind in meanings.get(site.function, ())
    }


@functools.lru_cache(maxsize=4096)
def _meaning(doc: str) -> dict[str, int]:
    return {
        variant.bug.kind: variant.bug.form
        for subject in SUBJECTS
        for each in idioms.readings(subject, f'"""{doc}"""')
        for variant in idioms.variants(subject, each.idiom)
        if each.line in variant.lines and variant.bug
        if variant.bug.kind not in (*flaws.CONVENTIONAL, *flaws.SLIPS)
    }
