"""The work on one ticket: find the bug, look up what is not known, patch, and submit."""

from collections.abc import Sequence

from clenvs.agents.scripted.codebase.hard import changes, landmarks
from clenvs.agents.scripted.codebase.hard.diagnosis import Comparison, Fix, Trial
from clenvs.agents.scripted.codebase.hard.landmarks import Atlas, Landmark
from clenvs.agents.scripted.codebase.hard.tickets import Ticket
from clenvs.core.env.text.tools import Call
from clenvs.domains.codebase.hard.commands import PATCH, RUN, SEARCH, SUBMIT


class Job:
    """Makes a change in the ``chosen`` conventions. It adds what it finds to ``atlas``.

    Given the ``healthy`` files, it searches for nothing.
    """

    def __init__(
        self,
        ticket: Ticket,
        chosen: Sequence[str],
        atlas: Atlas,
        healthy: dict[str, str] | None = None,
    ) -> None:
        self.ticket, self.chosen, self.atlas, self.healthy = ticket, chosen, atlas, healthy
        self.fix: Fix | None = None
        self.calls: list[Call] = []

    def next_call(self, output: str) -> Call:
        """What to do after the output of the latest call."""
        self.calls.append(self._decide(self.calls[-1].name if self.calls else "", output))
        return self.calls[-1]

    def _decide(self, latest: str, output: str) -> Call:
        ticket = self.ticket
        if latest in ("patch", "submit"):
            return SUBMIT()
        if not (ticket.feature or self.fix):
            diagnosis = Comparison(ticket, self.healthy) if self.healthy else Trial(ticket)
            if not latest:
                return RUN(code=diagnosis.snippet)
            if not (fix := diagnosis.fix(output)):
                return SUBMIT()
            self.fix = fix
        needed, lines = self.needed(), landmarks.shown(output) if latest == "search" else []
        if self.healthy:
            lines = [line for each in needed for line in landmarks.in_files(each, self.healthy)]
        self.atlas |= landmarks.located([each for each in needed if each not in self.atlas], lines)
        if missing := [each for each in needed if each not in self.atlas]:
            scope = missing[0].scope
            pattern = landmarks.pattern_of(each for each in missing if each.scope == scope)
            search = SEARCH(pattern=pattern, path=None if scope == "." else scope)
            return SUBMIT() if search in self.calls else search
        found = {each.word: self.atlas[each] for each in needed}
        return PATCH(diff=changes.diff(ticket, self.fix, self.chosen, found))

    def needed(self) -> list[Landmark]:
        """The landmarks that the change is written from."""
        terms = self.ticket.terms
        module = self.fix.path if self.fix else terms["path"]
        needed = [landmarks.of_convention(key, module) for key in self.chosen if key != "comment"]
        if "function" in terms:
            needed.append(Landmark("callee", rf"def {terms['function']}\b"))
        return needed if self.fix else [*needed, landmarks.SETTINGS]
