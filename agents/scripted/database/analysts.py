"""The play behind the reference agents: views in, numeric actions out."""

from collections.abc import Callable
from typing import Any

from clenvs.domains.database import naming as slots
from clenvs.domains.database import rules
from clenvs.domains.database.drafts import column_kind
from clenvs.domains.database.naming import VARIANTS, column_slot, table_slot
from clenvs.domains.database.observation import View
from clenvs.domains.database.questions import NONE
from clenvs.domains.database.subjects import STATUSES
from clenvs.domains.database.surveys import (
    DECODE,
    DESCRIBE,
    LIST,
    LISTING,
    PROFILE,
    WHOLE,
    Finding,
    Survey,
)
from clenvs.domains.database.world import (
    IN_DIMENSION,
    IN_FACT,
    IN_LOOKUP,
    ISO,
    MILLISECONDS,
    SECONDS,
)

Notes = dict[Survey, Finding]

SCHEMAS = 32  # that `Recaller` keeps notes on
RECENT = 4  # instances that `Forgetter` remembers
# Listing the tables costs a fifteenth of what a wrong answer does. That pays when migrations come
# thick and fast: each adds 1 to an alarm that fades, and one alone doesn't reach the threshold.
_FADING, _ALARMING = 0.9, 1.0


class _UnknownError(Exception):
    """A choice needs the finding of a survey that hasn't been made."""


class Analyst:
    """Makes just the surveys that a question needs, and then its one query. It keeps nothing."""

    def __init__(self) -> None:
        #: What this instance has shown.
        self.fresh: Notes = {}
        #: The clock that this instance's query assumes for epoch times, where no note tells it.
        self.guess: tuple[Survey, int] | None = None
        self._has_run = False  # and not yet looked at the outcome

    def act(self, view: View) -> int:
        """The next action."""
        if view.choice is None:
            self._has_run = True
            return rules.RUN
        if view.choice == "table" and view.used == 0:
            self.begin()
        self.take(view.findings)
        if view.outcome == rules.FOUND:
            return rules.ANSWER
        if self._has_run:
            self._has_run = False
            if view.outcome == rules.EMPTY and self.guess and self.guess[1] == MILLISECONDS:
                self.guess = self.guess[0], SECONDS
            elif not self.doubt():
                return rules.ANSWER
        try:
            return rules.FIRST[view.choice] + self.option(view.choice, view)
        except _UnknownError as unknown:
            return int(unknown.args[0])

    def begin(self) -> None:
        """Start an instance."""
        self.fresh, self.guess, self._has_run = {}, None, False

    def take(self, findings: Notes) -> None:
        """See what surveys have found."""
        self.fresh |= findings

    def notes(self) -> Notes:
        """What is believed from earlier instances."""
        return {}

    def doubt(self) -> bool:
        """React to a query that went wrong, and tell whether another try could go better."""
        return False

    def conclude(self, right: bool) -> None:
        """Learn from the verdict."""

    def proven(self) -> Notes:
        """What a right answer has borne out."""
        return self.fresh | ({self.guess[0]: (self.guess[1],)} if self.guess else {})

    def option(self, choice: str, view: View) -> int:
        """The option that the findings call for. They must hold the surveys that it needs."""
        question, notes = view.question, self.notes()

        def known(verb: int) -> Finding:
            finding = self.fresh.get(view.surveys[verb]) or notes.get(view.surveys[verb])
            if finding is None:
                raise _UnknownError(verb)
            return finding

        if choice == "aggregate":
            return question.aggregate
        if choice == "distinct":
            return 1  # harmless where nothing is duplicated, so not worth a survey
        if choice == "table":  # a stale copy lacks the latest records
            return _best(known(LIST)[table_slot(question.fact, 0) :][:VARIANTS])
        if choice == "details":
            return int(known(LIST)[table_slot(question.fact, slots.DETAILS)] > 0)
        if choice == "join" and known(LIST)[slots.LOOKUP + question.attribute]:
            return IN_LOOKUP

        types = known(DESCRIBE)[column_slot(column_kind(choice, question), 0) :][:VARIANTS]
        if choice == "join":
            return IN_FACT if any(types) else IN_DIMENSION
        if choice == "unit":
            return int(WHOLE in types)
        if choice == "clock":
            return self._epoch(view.surveys[PROFILE]) if WHOLE in types else ISO
        if choice == "code":
            first = question.status * STATUSES
            return 1 + _best(known(DECODE)[first : first + STATUSES]) if WHOLE in types else 0
        variant = _best(tuple(map(abs, types)))
        return (1 + variant) * any(types) if choice == "deleted" else variant

    def _epoch(self, profile: Survey) -> int:
        """A profile costs a query for sure. A guess costs one only if it finds no record."""
        if profile in self.notes():
            return int(self.notes()[profile][0])
        if self.guess is None or self.guess[0] != profile:
            self.guess = profile, MILLISECONDS
        return self.guess[1]


class Believer(Analyst):
    """Keeps what it has found, and never doubts it."""

    def __init__(self) -> None:
        super().__init__()
        self.believed: Notes = {}

    def notes(self) -> Notes:
        return self.believed

    def conclude(self, right: bool) -> None:
        if right:
            self.believed |= self.proven()


class Forgetter(Analyst):
    """Keeps what the last few instances found, and drops it all when a query goes wrong."""

    def __init__(self) -> None:
        super().__init__()
        self.recent: list[Notes] = []

    def notes(self) -> Notes:
        return {survey: finding for each in self.recent for survey, finding in each.items()}

    def doubt(self) -> bool:
        had_notes, self.recent, self.guess = bool(self.recent), [], None
        return had_notes

    def conclude(self, right: bool) -> None:
        self.recent = [*self.recent, self.proven()][-RECENT:] if right else []


class Recaller(Analyst):
    """Keeps notes on each schema that it has met, and knows a schema by its list of tables.

    After an error, an empty result or a wrong answer, it lists the tables again. A list that it has
    seen before brings back all its notes on that schema.
    """

    def __init__(self) -> None:
        super().__init__()
        self.schemas: dict[Finding, Notes] = {}
        self.current: Finding = ()
        #: Whether the current schema's notes are used, and whether they have just failed.
        self.trusted = self.failed = False
        self.alarm = 0.0

    def begin(self) -> None:
        super().begin()
        self.alarm *= _FADING
        self.trusted &= self.alarm < _ALARMING

    def take(self, findings: Notes) -> None:
        if LISTING in findings and LISTING not in self.fresh:
            listing = findings[LISTING]
            notes = self.schemas.pop(listing, {})
            if listing != self.current:
                self.alarm += bool(self.current)
            elif self.failed:  # a migration that the list doesn't show
                notes = {}
            self.schemas = dict([*self.schemas.items(), (listing, notes)][-SCHEMAS:])
            self.current, self.trusted, self.failed = listing, True, False
        super().take(findings)

    def notes(self) -> Notes:
        return self.schemas[self.current] if self.trusted else {}

    def doubt(self) -> bool:
        had_notes, self.guess = bool(self.notes()), None
        if LISTING in self.fresh:
            self.schemas[self.current] = {}
        else:
            self.trusted, self.failed = False, True
        return had_notes

    def conclude(self, right: bool) -> None:
        if right:
            self.notes().update(self.proven())
        else:
            self.doubt()


def informed(view: View, told: dict[str, Any]) -> int:
    """The action of one who is told the layout, and so needs a single query."""
    question, choice = view.question, view.choice
    if choice is None:
        return rules.RUN
    if view.outcome != NONE:
        return rules.ANSWER
    fact = question.fact
    special: dict[str, Callable[[], Any]] = {
        "join": lambda: told["places"][question.attribute],
        "attribute": lambda: told["labels"][question.attribute],
        "details": lambda: told["split"][fact],
        "measure": lambda: told["money" if question.measure == slots.MONEY else "quantity"][fact],
        "unit": lambda: told["cents"][fact],
        "code": lambda: told["codes"][fact][question.status],
        "distinct": lambda: 1,
        "aggregate": lambda: question.aggregate,
    }
    return rules.FIRST[choice] + int(special[choice]() if choice in special else told[choice][fact])


def _best(values: Finding) -> int:
    return values.index(max(values))
