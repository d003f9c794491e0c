"""The ways of remembering that set the reference agents apart, for both ids."""

import functools
from abc import abstractmethod
from collections.abc import Hashable
from typing import Any, Protocol

from clenvs.agents.scripted.codebase.investigation import Move
from clenvs.agents.scripted.codebase.memory import Facts, FixedMemory, Memory, form_key
from clenvs.core.agent.base import Agent, Step
from clenvs.domains.codebase import flaws, reading


class Case(Protocol):
    """The search for one bug."""

    def lesson(self, is_solved: bool) -> tuple[Facts, Any]:
        """The instance's facts, and what had the bug if it was found."""


class Maintainer(Agent):
    """Investigates each bug with no memory. A subclass reads and writes one id."""

    investigation: Case | None = None
    #: The move whose result the next observation holds.
    move = Move("submit")

    def recall(self, command: Hashable) -> Memory:
        """What is known of the project as a bug is reported."""
        return Memory()

    @abstractmethod
    def names(self, parameters: dict[str, Any]) -> tuple[tuple[Hashable, ...], ...]:
        """What this id calls each command and each slot."""


class Learner(Maintainer):
    """Remembers where code is, how it reads when healthy, and where bugs have been."""

    memory = Memory()

    def recall(self, command: Hashable) -> Memory:
        return self.memory

    def learn(self, step: Step) -> None:
        if step.done and self.investigation is not None:
            self.remember(*self.investigation.lesson(step.reward > 0))
            self.investigation = None

    def remember(self, facts: Facts, fault: Any) -> None:
        """Take in an instance."""
        self.memory = self.memory.after(facts)
        if fault is not None:
            self.memory = self.memory.with_fault(fault)


class StubbornLearner(Learner):
    """Never revises a fact."""

    memory = FixedMemory()


class ForgetfulLearner(Learner):
    """Remembers the last ``SPAN`` instances."""

    SPAN = 3
    lessons: tuple[tuple[Facts, Any], ...] = ()

    def remember(self, facts: Facts, fault: Any) -> None:
        self.lessons, self.memory = (*self.lessons, (facts, fault))[-self.SPAN :], Memory()
        for lesson in self.lessons:
            super().remember(*lesson)


class Author(Maintainer):
    """Told the healthy project, and the odds of a command's bug being in each module."""

    privileged = True

    def recall(self, command: Hashable) -> Memory:
        told, (commands, files) = self.told, self.names(self.told)
        facts = _facts(tuple(told["paths"]), tuple(told["sources"]), files)
        number = commands.index(command)
        # So many faults outweigh the prior that the sites of a file give it.
        faults = {
            facts["holds", file]: 1e3 * odds
            for file, odds in zip(files, told["odds"][number].tolist(), strict=True)
            if odds
        }
        handler = {("handler", command): files[told["handlers"][number]]}
        return FixedMemory(faults=faults, certain=facts | handler)


@functools.lru_cache(maxsize=128)
def _facts(paths: tuple[str, ...], sources: tuple[str, ...], files: tuple[Hashable, ...]) -> Facts:
    facts: Facts = {}
    for path, source, file in zip(paths, sources, files, strict=True):
        if path:
            sites = flaws.patches(source)
            imports = reading.imported(path, source)
            facts["imports", file] = tuple(sorted(files[paths.index(each)] for each in imports))  # type: ignore[type-var]
            facts["holds", file] = tuple((site.signature, site.kind) for site in sites)
            facts |= {form_key(site.signature, site.kind): site.form for site in sites}
    return facts
