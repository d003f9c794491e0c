"""How one who knows the healthy project works out a bug: by trying each, in the head."""

import functools
import json
import re
from collections.abc import Iterator
from types import CodeType, SimpleNamespace
from typing import Any, NamedTuple

from clenvs.agents.scripted.codebase.clues import Finds
from clenvs.agents.scripted.codebase.investigation import Move
from clenvs.agents.scripted.codebase.literacy import Report
from clenvs.domains.codebase import flaws, reading
from clenvs.domains.codebase.project import SLIP_WEIGHT, shown
from clenvs.domains.codebase.rules import BUDGET

_IMPORT = re.compile(r"^(?:from|import) .* (\w+)$", re.MULTILINE)


class Bug(NamedTuple):
    """A bug that would give the report."""

    path: str
    site: flaws.Site
    weight: float


class Deduction:
    """Restores the modules that may have the bug, after a search if there are more than two."""

    def __init__(self, report: Report, told: dict[str, Any], terms: tuple[str, ...]) -> None:
        command = list(told["commands"]).index(report.command)
        self.sources = dict(zip(told["paths"], told["sources"], strict=True))
        self.terms = terms
        self.bugs = list(_explanations(report, told, command, self.sources))

    def choose(self) -> Move:
        """The next move: ``write`` is to put a module back as it is when healthy."""
        weights: dict[str, float] = {}
        for bug in self.bugs:
            weights[bug.path] = weights.get(bug.path, 0) + bug.weight
        if not weights:
            return Move("submit")
        # A module is not worth its step if it is less likely than the step costs.
        paths = [path for path in weights if weights[path] * BUDGET > sum(weights.values())]
        if len(paths) > 2 and self.terms:
            lines = (bug.site.replacement.strip().lower() for bug in self.bugs)
            return Move("search", max((*self.terms, *lines), key=self._reach))
        self.bugs = [bug for bug in self.bugs if bug.path in paths[1:]]
        return Move("write", paths[0])

    def searched(self, term: str, text: str) -> None:
        """Keep the bugs with which the search would have gone as it did."""
        finds = Finds.read(term, text)

        def fits(bug: Bug, other: Bug) -> bool:
            place = other.path, other.site.line + 1
            is_here = place == (bug.path, bug.site.line + 1)
            line = bug.site.replacement if is_here else self._healthy(other)
            if place in finds.lines:
                return finds.lines[place] == line.strip()
            return term not in line.lower() or not finds.covers(other.path)

        kept = [bug for bug in self.bugs if all(fits(bug, other) for other in self.bugs)]
        if len(kept) == len(self.bugs):  # the next would tell no more
            self.terms = ()
        self.bugs = kept

    def _healthy(self, bug: Bug) -> str:
        return str(self.sources[bug.path].split("\n")[bug.site.line])

    def _reach(self, term: str) -> float:
        """The weight of the bugs whose module is known after a search."""
        seen, unseen = 0.0, {"": 0.0}
        for bug in self.bugs:
            if term in f"{bug.site.replacement}\n{self._healthy(bug)}".lower():
                seen += bug.weight
            else:
                unseen[bug.path] = unseen.get(bug.path, 0) + bug.weight
        return round(seen + (sum(unseen.values()) if len(unseen) <= 2 else 0), 9)


def _explanations(
    report: Report, told: dict[str, Any], command: int, sources: dict[str, str]
) -> Iterator[Bug]:
    handler = told["paths"][told["handlers"][command]]
    paths = [handler]
    for path in paths:
        paths += [each for each in reading.imported(path, sources[path]) if each not in paths]
    healthy = {path: sources[path] for path in paths}
    name = flaws.sites(sources[handler])[0].function
    # A report is of the first test that fails.
    samples, settings = told["samples"][: report.sample + 1], json.loads(told["settings"])
    outcomes = [*_outcomes(healthy, settings, name, samples[:-1]), report.outcome]
    for path, odds in zip(told["paths"], told["odds"][command].tolist(), strict=True):
        sites = flaws.sites(sources[path]) if odds else ()
        weights = [1 if site.kind in flaws.SWAPS else SLIP_WEIGHT for site in sites]
        for site, weight in zip(sites, weights, strict=True):
            faulty = healthy | {path: site.applied(sources[path])}
            if list(_outcomes(faulty, settings, name, samples)) == outcomes:
                yield Bug(path, site, odds * weight / sum(weights))


def _outcomes(
    sources: dict[str, str], settings: dict[str, Any], handler: str, samples: list[Any]
) -> Iterator[str]:
    """Runs the generator's own code, and never an agent's. One namespace stands for all modules."""
    scope = SimpleNamespace(**settings)
    names = vars(scope)
    for source in sources.values():
        for name in _IMPORT.findall(source):
            names.setdefault(name, scope)
        exec(_compiled(source), names)
    for sample in samples:
        try:
            yield f"returned {shown(names[handler](sample))}"
        except (TypeError, LookupError, ValueError, ArithmeticError) as error:
            yield f"raised {type(error).__name__}: {error}"


@functools.lru_cache(maxsize=4096)
def _compiled(source: str) -> CodeType:
    return compile(_IMPORT.sub("", source), "<project>", "exec")
