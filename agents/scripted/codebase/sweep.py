"""The search for one bug in text, where a search of the whole project shows many functions at once.

A project has one bug, and all its other code agrees with its docstrings and its conventions. So
what searches show, and fail to show, gives each possible bug a chance, by Bayes' rule.

Beyond what ``Clues`` finds, it remembers ``("choice", (function, choice))``: the form that a
function's docstring calls for.
"""

import functools
import itertools
import string
from collections import Counter
from typing import NamedTuple

import numpy as np

from clenvs.agents.scripted.codebase import idioms, searches
from clenvs.agents.scripted.codebase.clues import Clues, Function, Place, module_of
from clenvs.agents.scripted.codebase.idioms import Idiom
from clenvs.agents.scripted.codebase.investigation import Move
from clenvs.agents.scripted.codebase.literacy import Report
from clenvs.agents.scripted.codebase.memory import Facts, Memory, form_key
from clenvs.core.batches import Array
from clenvs.domains.codebase import flaws, templates, world
from clenvs.domains.codebase.vocabulary import Subject

#: A wrong fix loses nearly all, and one more search a fortieth.
_CONFIDENCE = 0.98
#: A bug that was found in a function adds this to its weight of 1.
_FAULT_WEIGHT = 0.5
#: So many functions where they were show that the project is in a remembered version.
_LANDMARKS = 8
#: The chance that a remembered convention has changed: before they are seen, and after.
_DRIFT = (0.05, 1e-4)
#: The weight of what is all but ruled out, and of what is.
_SLIM, _NIL = 1e-4, 1e-12
#: Two searches show each command's handler, and each handler's stages.
_SURVEY = {"handler": '": "', "select": "chosen"}
#: (16, 4): each way in which the conventions may be set.
_SETTINGS = np.array(list(itertools.product((0, 1), repeat=len(flaws.CONVENTIONAL))))


class Suspect(NamedTuple):
    """A function, and for each of its variants whether it may stand there."""

    function: Function
    place: Place | None
    possible: Array


class Sweep:
    """Searches until one fix is nearly sure, makes it, and submits untested."""

    def __init__(self, report: Report, memory: Memory, terms: tuple[str, ...]) -> None:
        self.report, self.subject, self.terms = report, report.subject, terms
        self.clues = Clues(self.subject)
        self.clues.facts |= report.facts | {("package", None): report.package}
        self.memory, self.remembered = memory, memory.belief({}).facts
        #: Whether the memory was of another project, and has been put aside.
        self.is_stranger = False
        #: The function that was edited, the place of the line, and its new text.
        self.fix: tuple[Function, Place, str] | None = None

    def choose(self) -> Move:
        """The next move. The caller adds what it showed to ``clues``."""
        if self.fix is not None:
            return Move("submit")
        self._recognise()
        facts = self.remembered | self.clues.facts
        asked = {finds.term for finds in self.clues.searches}
        if self.remembered:  # the project has come up twice, so a map of it should pay
            handler = facts.get(("handler", self.report.command))
            for key in (("handler", self.report.command), ("select", handler)):
                if key not in facts and _SURVEY[key[0]] not in asked:
                    return Move("search", _SURVEY[key[0]])
        version = self.memory.belief(self.clues.facts).current
        is_verified = len(self.clues.places) >= _LANDMARKS
        sure = version if is_verified else self.clues.facts
        suspects = self._suspects(facts, sure)
        chances, settings = self._chances(suspects, facts, self._settings(version, is_verified))
        self.fix = self._sure_fix(suspects, chances, sure)
        if self.fix is not None:
            return Move("patch")
        return self._inquiry(suspects, chances, settings, asked)

    def lesson(self, is_solved: bool) -> tuple[Facts, Function | None]:
        """The instance's facts, and the function that had the bug if it was found."""
        facts = dict(self.clues.facts)
        if not is_solved or self.fix is None:
            return facts, None
        faulty, place, text = self.fix
        self.clues.lines[place] = text.strip()
        kinds = {name: kind for kind, name in flaws.CONVENTIONAL.items()}
        for function, start in self.clues.places.items():
            variants = idioms.variants(self.subject, function.idiom)
            possible = itertools.compress(variants, self.clues.possible(function.idiom, start))
            healthy = [set(variant.forms.items()) for variant in possible if variant.bug is None]
            for name, form in sorted(set.intersection(*healthy)) if healthy else ():
                key = form_key(0, kinds[name]) if name in kinds else ("choice", (function, name))
                facts[key] = form
        return facts, faulty

    def _recognise(self) -> None:
        """A refactoring moves modules, but only another project has them under other names."""
        alike = Counter(
            module_of(path) == module_of(self.remembered["place", function][0])
            for function, (path, _) in self.clues.places.items()
            if ("place", function) in self.remembered
        )
        package = self.remembered.get(("package", None), self.report.package)
        if package != self.report.package or alike[False] > alike[True] + 2:
            self.memory, self.remembered, self.is_stranger = Memory(), {}, True

    def _suspects(self, facts: Facts, sure: Facts) -> list[Suspect]:
        """The functions met so far, and one of each idiom that may not have been."""
        met = [function for kind, function in facts if kind == "place"]
        suspects = []
        for function in dict.fromkeys([*map(Function, idioms.IDIOMS), *met]):
            place = sure.get(("place", function))
            possible = self.clues.possible(function.idiom, place)
            for name in ("a", "b"):
                if (form := facts.get(("choice", (function, name)))) is not None:
                    possible = possible & _with_form(self.subject, function.idiom, name, form)
            suspects.append(Suspect(function, place, possible))
        return suspects

    def _settings(self, version: Facts, is_verified: bool) -> Array:
        """The weight of each setting of the conventions, before the code is looked at."""
        weights = np.ones(len(_SETTINGS))
        for kind, forms in zip(flaws.CONVENTIONAL, _SETTINGS.T, strict=True):
            if (key := form_key(0, kind)) in version:
                doubt = _NIL if key in self.clues.facts else _DRIFT[is_verified]
                weights[forms != version[key]] *= doubt
        return weights

    def _chances(
        self, suspects: list[Suspect], facts: Facts, settings: Array
    ) -> tuple[list[Array], Array]:
        """The chance of each suspect's each variant being the bug, and of each setting."""
        logs, ratios = np.log(settings), []
        called = self._called([suspect.function for suspect in suspects], facts)
        for function, _, possible in suspects:
            idiom = function.idiom
            is_healthy = searches.table(self.subject, idiom, self.terms).is_healthy
            unknown = sum(
                name in idioms.variants(self.subject, idiom)[0].forms
                and ("choice", (function, name)) not in facts
                for name in ("a", "b")
            )
            weights = possible[:, None] * _allowed(self.subject, idiom) / 2**unknown
            is_there = ("place", function) in facts or idiom.role in templates.HELPERS
            absent = _NIL if is_there else 1 if idiom.role == "handler" else 1 / 7
            healthy = weights[is_healthy].sum(0) + absent
            fragility = 1 + _FAULT_WEIGHT * self.memory.faults.get(function, 0)
            odds = called[function] * fragility * _odds(self.report, idiom)
            ratios.append(odds[:, None] * weights / healthy)
            logs += np.log(healthy)
        joint = np.concatenate(ratios) * np.exp(logs - logs.max())
        joint /= joint.sum() or 1
        return np.split(joint.sum(1), np.cumsum([len(each) for each in ratios[:-1]])), joint.sum(0)

    def _called(self, functions: list[Function], facts: Facts) -> dict[Function, float]:
        """The chance that the reported command calls each function."""
        module, handlers = facts.get(("handler", self.report.command)), self.report.handlers
        is_met = any(function.module == module for function in functions)
        called = {}
        for function in functions:
            idiom = function.idiom
            if idiom.role in world.STAGES:
                stage = facts.get((idiom.role, module))
                called[function] = 1 / 7 if stage is None else float(stage == idiom)
            elif idiom not in handlers:
                called[function] = 0.0
            elif not function.module:  # it stands for those not met, and has even odds of being
                called[function] = 0.0 if is_met else 2 / len(handlers)
            else:
                share = 1 / (1 + 2 * len(handlers))  # about two other commands have each idiom
                called[function] = share if module is None else float(function.module == module)
        for helper in templates.HELPERS:
            callers = (chance for each, chance in called.items() if _calls(each.idiom, helper))
            called[Function(Idiom(helper, 0))] = min(sum(callers), 1)
        return {function: max(chance, _SLIM) for function, chance in called.items()}

    def _sure_fix(
        self, suspects: list[Suspect], chances: list[Array], sure: Facts
    ) -> tuple[Function, Place, str] | None:
        (function, place, _), own = max(
            zip(suspects, chances, strict=True), key=lambda pair: pair[1].sum()
        )
        fixes: dict[tuple[int, str], float] = {}
        for variant, chance in zip(idioms.variants(self.subject, function.idiom), own, strict=True):
            if variant.bug:
                fix = variant.bug.line, variant.healthy[variant.bug.line]
                fixes[fix] = fixes.get(fix, 0) + chance
        offset, line = max(fixes, key=fixes.__getitem__)
        words = {word: name for (kind, word), name in sure.items() if kind == "word"}
        text = string.Template(line).safe_substitute(words)
        if place is None or fixes[offset, line] < _CONFIDENCE or "$" in text:
            return None
        return function, (place[0], place[1] + offset), text

    def _inquiry(
        self, suspects: list[Suspect], chances: list[Array], settings: Array, asked: set[str]
    ) -> Move:
        """The search, or else the file, that is likeliest to settle it."""
        files: dict[str, float] = {}
        missing = []
        for (function, place, possible), own in zip(suspects, chances, strict=True):
            table = searches.table(self.subject, function.idiom, self.terms)
            plausible = possible & (_allowed(self.subject, function.idiom) @ settings > 0.1)
            is_lost = place is None and ("place", function) not in self.remembered
            unknown = np.array(
                [
                    possible[table.mended],
                    (table.twin >= 0) & plausible[table.twin],
                    np.full(len(possible), is_lost),
                ]
            )
            missing.append(unknown[:, :, None] & ~table.shows)
            if place and place[0] not in self.clues.files:
                files[place[0]] = files.get(place[0], 0) + own.sum()
            own *= unknown.any(0)  # no search can add to the rest
        weights = np.concatenate(chances)
        fresh = [number for number, term in enumerate(self.terms) if term not in asked]
        if not fresh:
            return Move("submit")
        live = np.concatenate(missing, 1)[:, weights > 0][:, :, fresh]
        choice, chance = searches.best(weights[weights > 0], live)
        if files and max(files.values()) > chance + _SLIM:
            return Move("read", max(files, key=files.__getitem__))
        return Move("search", self.terms[fresh[choice]])


_calls = functools.cache(Idiom.calls)


@functools.lru_cache(maxsize=256)
def _odds(report: Report, idiom: Idiom) -> Array:
    bugs = (variant.bug for variant in idioms.variants(report.subject, idiom))
    return np.array([report.odds(idiom.role, bug) if bug else 0.0 for bug in bugs])


@functools.cache
def _with_form(subject: Subject, idiom: Idiom, name: str, form: int) -> Array:
    return np.array([v.forms.get(name, form) == form for v in idioms.variants(subject, idiom)])


@functools.cache
def _allowed(subject: Subject, idiom: Idiom) -> Array:
    """(variants, settings): whether a variant is of a project with those conventions."""
    names = flaws.CONVENTIONAL.values()
    return np.array(
        [
            np.all([_with_form(subject, idiom, *pair) for pair in zip(names, row, strict=True)], 0)
            for row in _SETTINGS.tolist()
        ]
    ).T
