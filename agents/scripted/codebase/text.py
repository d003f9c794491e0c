"""The reference agents of ``CL/CodebaseText-v0``. They read nothing but the text."""

import re
from collections.abc import Hashable
from typing import Any

from clenvs.agents.scripted.codebase import searches
from clenvs.agents.scripted.codebase.clues import Finds, numbered
from clenvs.agents.scripted.codebase.deduction import Deduction
from clenvs.agents.scripted.codebase.investigation import Move
from clenvs.agents.scripted.codebase.literacy import Report
from clenvs.agents.scripted.codebase.maintainers import Author, Learner, Maintainer
from clenvs.agents.scripted.codebase.memory import Memory
from clenvs.agents.scripted.codebase.sweep import Sweep
from clenvs.core.agent.base import Agent, Step
from clenvs.core.batches import Info
from clenvs.domains.codebase import flaws, reading


class Random(Agent):
    """Uniform over the commands that the latest text makes possible."""

    def act(self, observation: str, info: Info) -> str:
        replies = ["list", "test", "undo", "submit"]
        if report := Report.read(observation):
            replies.append(f"search {report.command}")
        replies += [f"list {path}" for path in re.findall(r"^\S+/$", observation, re.MULTILINE)]
        paths = re.findall(r"^[\w/]+\.py\b", observation, re.MULTILINE)
        hits = Finds.read("", observation).lines
        paths += filter(None, (reading.routed(path, line) for (path, _), line in hits.items()))
        if source := _source(observation):
            replies += [_edit(paths[0], site) for site in flaws.patches(source)]
            paths = list(reading.imported(paths[0], source))
        replies += [f"read {path}" for path in paths]
        return replies[self.rng.integers(len(replies))]


class Heuristic(Maintainer):
    """Searches the whole project for a line that its docstring, or the other code, contradicts."""

    revision = 2
    #: What it may search for.
    terms: tuple[str, ...] = searches.TERMS
    investigation: Sweep | None = None

    def names(self, parameters: dict[str, Any]) -> tuple[tuple[Hashable, ...], ...]:
        return tuple(parameters["commands"]), tuple(parameters["paths"])

    def act(self, observation: str, info: Info) -> str:
        if report := Report.read(observation):
            self.investigation = Sweep(report, self.recall(report.command), self.terms)
        elif self.investigation is None:
            return "submit"
        elif self.move.tool == "search":
            self.investigation.clues.searched(self.move.file, observation)
        elif self.move.tool == "read":
            self.investigation.clues.read(self.move.file, observation)
        self.move = self.investigation.choose()
        if self.move.tool == "patch" and self.investigation.fix:
            _, (path, number), line = self.investigation.fix
            return f"edit {path} {number}\n{line}"
        return _reply(self.move)


class Adaptive(Learner, Heuristic):
    """``Heuristic``, remembering the healthy code, what commands call, and where bugs have been."""

    revision = 2
    investigation: Sweep | None = None

    def learn(self, step: Step) -> None:
        # It edits only when it is sure, so a failure means that what it knew was false.
        if step.done and self.investigation and (self.investigation.is_stranger or not step.reward):
            self.memory = Memory()
        super().learn(step)


class Oracle(Author, Heuristic):
    """Knows the healthy project, and works out which bugs would give the reported value."""

    revision = 2
    deduction: Deduction | None = None

    def act(self, observation: str, info: Info) -> str:
        if report := Report.read(observation):
            self.deduction = Deduction(report, self.told, self.terms)
        elif self.deduction is None:
            return "submit"
        elif self.move.tool == "search":
            self.deduction.searched(self.move.file, observation)
        self.move = self.deduction.choose()
        if self.move.tool == "write":
            return f"write {self.move.file}\n{self.deduction.sources[self.move.file]}"
        return _reply(self.move)


def _reply(move: Move) -> str:
    return move.tool if move.file is None else f"{move.tool} '{move.file}'"


def _source(text: str) -> str:
    return "".join(f"{line}\n" for _, line in numbered(text))


def _edit(path: str, site: flaws.Site) -> str:
    return f"edit {path} {site.line + 1}\n{site.replacement}"
