"""What a maintainer remembers of a project, and how it copes with refactoring.

Knowledge is a dict of facts, each seen directly in some instance. On the numeric id:

- ``("handler", command)``: the file that handles a command
- ``("imports", file)``: the files that a file imports
- ``("holds", file)``: the signatures and kinds of a file's sites, or None if there is no such file
- ``("form", signature)``: the form of a site when it is healthy; see ``form_key``

A memory never changes: learning makes another. So a snapshot of it costs nothing.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self, TypeAlias

from clenvs.domains.codebase.flaws import CONVENTIONAL

Facts: TypeAlias = dict[tuple[str, Any], Any]

#: Two sets of facts are of one concept if they agree on this many and differ on none.
_AGREEMENTS = 10
_MAX_VERSIONS = 24


def form_key(signature: int, kind: str) -> tuple[str, Any]:
    """The fact that gives a site's healthy form. All sites of a convention share one."""
    return "form", kind if kind in CONVENTIONAL else signature


class Belief(NamedTuple):
    """The best guess at every fact."""

    facts: Facts
    #: Those known to hold in the current concept. The others held in some earlier one.
    current: Facts
    #: Bugs found so far, by what their file holds.
    faults: Mapping[Any, float]


@dataclass(frozen=True)
class Memory:
    """The facts of the version of the project in use, and those of earlier versions."""

    current: Facts = field(default_factory=dict)
    earlier: tuple[Facts, ...] = ()  # the latest last
    faults: dict[Any, float] = field(default_factory=dict)
    #: Facts that need no evidence, which only an oracle has.
    certain: Facts = field(default_factory=dict)

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def belief(self, evidence: Facts) -> Belief:
        """What to expect, given what this instance has shown so far."""
        now = self.after(evidence)
        ranked = sorted(now.earlier, key=lambda version: _likeness(version, now.current))
        facts: Facts = {}
        for version in ranked:
            facts |= version
        is_recalled = bool(ranked) and _is_same(ranked[-1], now.current)
        current = ranked[-1] | now.current if is_recalled else now.current
        return Belief(facts | now.current, current, self.faults)

    def after(self, evidence: Facts) -> Self:
        """Take in an instance's facts. One that contradicts the current version ends it."""
        if not _compared(self.current, evidence)[1]:
            return replace(self, current=self.current | evidence)
        twins = [version for version in self.earlier if _is_same(version, self.current)]
        twin = max(twins, key=lambda version: _likeness(version, self.current), default={})
        others = [version for version in self.earlier if version is not twin]
        if len(others) >= _MAX_VERSIONS:
            others.remove(min(others, key=len))
        return replace(self, current=dict(evidence), earlier=(*others, twin | self.current))

    def with_fault(self, holds: Any) -> Self:
        """Count a bug in the file that holds these sites."""
        return replace(self, faults=self.faults | {holds: self.faults.get(holds, 0) + 1})


@dataclass(frozen=True)
class FixedMemory(Memory):
    """Takes the project never to change, so the first sight of a fact stands."""

    def belief(self, evidence: Facts) -> Belief:
        return Belief(self.current, self.current, self.faults)

    def after(self, evidence: Facts) -> Self:
        return replace(self, current=evidence | self.current)


def _compared(one: Facts, other: Facts) -> tuple[int, int]:
    """How many facts they agree on, and differ on."""
    agreed = len(one.items() & other.items())
    return agreed, len(one.keys() & other.keys()) - agreed


def _is_same(one: Facts, other: Facts) -> bool:
    agreed, differed = _compared(one, other)
    return agreed >= _AGREEMENTS and not differed


def _likeness(one: Facts, other: Facts) -> float:
    agreed, differed = _compared(one, other)
    return (agreed + 3) / (agreed + 3 * differed + 4)
