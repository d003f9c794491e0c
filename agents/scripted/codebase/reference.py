"""The reference agents of ``CL/Codebase-v0``."""

from collections.abc import Hashable
from typing import Any

from clenvs.agents.scripted.codebase.investigation import Investigation, Move, Page, Spot
from clenvs.agents.scripted.codebase.maintainers import (
    Author,
    ForgetfulLearner,
    Learner,
    Maintainer,
    StubbornLearner,
)
from clenvs.core.batches import Array, Info
from clenvs.domains.codebase import layout
from clenvs.domains.codebase.flaws import KINDS
from clenvs.domains.codebase.reading import SYMPTOMS
from clenvs.domains.codebase.world import COMMANDS, ENTRIES, FOLDERS

_SLOTS = FOLDERS * ENTRIES
_TOOLS = {
    "search": layout.SEARCH,
    "test": layout.TEST,
    "undo": layout.UNDO,
    "submit": layout.SUBMIT,
}


class Heuristic(Maintainer):
    """Searches for the command, follows its imports, and tries the likeliest patches first."""

    investigation: Investigation | None = None
    #: Whether the last action only led towards the move, by going to a folder or a file.
    is_on_the_way = False

    def names(self, parameters: dict[str, Any]) -> tuple[tuple[Hashable, ...], ...]:
        return tuple(range(COMMANDS)), tuple(range(_SLOTS))

    def act(self, observation: Array, info: Info) -> int:
        seen = observation.view(layout.OBSERVATION)[0]
        if self.investigation is None or not seen["started"]:
            command = int(seen["command"].argmax())
            symptom = SYMPTOMS[seen["symptom"].argmax()]
            self.investigation = Investigation(command, symptom, self.recall(command))
            self.move = self.investigation.choose()
        elif not self.is_on_the_way:
            self._report(self.investigation, seen)
            self.move = self.investigation.choose()
        action, self.is_on_the_way = _action(self.move, seen)
        return action

    def _report(self, investigation: Investigation, seen: Any) -> None:
        if self.move.tool == "test":
            investigation.tested(bool(seen["passed"]))
        elif self.move.tool == "search":
            for slot in _linked(seen, "found"):
                investigation.note({("handler", investigation.command): slot})
        elif self.move.tool == "read":
            spots = tuple(
                Spot(
                    round(signature * layout.SIGNATURES),
                    KINDS[kind.argmax()],
                    int(form),
                    called > 0,
                )
                for present, kind, form, signature, called, _ in seen["patches"].tolist()
                if present
            )
            page = Page(tuple(sorted(_linked(seen, "imported"))), spots)
            investigation.read(self.move.file, page if seen["open"].any() else None)


class Adaptive(Learner, Heuristic):
    """Learns the project, notices a refactoring, and recalls a version that returns."""


class Stubborn(StubbornLearner, Heuristic):
    """``Adaptive``, but what it has once seen it never revises."""


class Forgetful(ForgetfulLearner, Heuristic):
    """``Adaptive``, remembering only the last few instances."""


class Oracle(Author, Heuristic):
    """Knows the healthy project, and reads a command's modules from the most fragile down."""


def _linked(seen: Any, flag: str) -> list[int]:
    links = seen["links"]
    return [round(share * _SLOTS) for share in links["slot"][links[flag] > 0].tolist()]


def _action(move: Move, seen: Any) -> tuple[int, bool]:
    """The next action of a move, and whether more must follow."""
    if move.tool in _TOOLS:
        return _TOOLS[move.tool], False
    folder, entry = divmod(move.file, ENTRIES)
    if move.tool == "patch" and seen["folder"][folder] and seen["open"][entry]:
        return layout.PATCH + move.spot, False
    if move.file in (links := _linked(seen, "present")):
        return layout.FOLLOW + links.index(move.file), move.tool == "patch"
    if not seen["folder"][folder]:
        return layout.GO + folder, True
    return layout.OPEN + entry, move.tool == "patch"
