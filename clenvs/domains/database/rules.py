"""An instance of the numeric id: which actions are legal, and which query each one asks for."""

import itertools

from clenvs.domains.database import answers, questions
from clenvs.domains.database import naming as slots
from clenvs.domains.database.drafts import CHOICES, choices_for, column_kind, to_sql
from clenvs.domains.database.naming import VARIANTS, Naming, column_slot, table_slot
from clenvs.domains.database.questions import NONE, Question
from clenvs.domains.database.surveys import DESCRIBE, LIST, VERBS, Finding, Survey, surveys_for
from clenvs.domains.parts.sql.result import Result

BUDGET = 15

#: The actions: the surveys' verbs, every choice's options, and these two.
*_firsts, RUN = itertools.accumulate(CHOICES.values(), initial=len(VERBS))
ANSWER = RUN + 1
ACTIONS = ANSWER + 1
#: The action of each choice's option 0.
FIRST = dict(zip(CHOICES, _firsts, strict=True))
#: The actions that compose a query, and so are free.
OPTIONS = range(len(VERBS), RUN)

#: What came of the last run: an error; no row, NULL or 0; or a value.
FAILED, EMPTY, FOUND = range(3)


def reward(right: bool, used: int) -> float:
    """1 minus the share of the budget used, for a right answer."""
    return 1 - used / BUDGET if right else 0.0


class Desk:
    """A question, the draft of its query, and all that has been seen. It holds nothing hidden."""

    def __init__(self, question: Question) -> None:
        self.question = question
        self.findings: dict[Survey, Finding] = {}
        self.used = 0
        self.outcome = NONE
        #: The last run's result, as an answer.
        self.value: float | None = None
        self._choices = choices_for(question)
        self.draft: dict[str, int] = {}
        self._move_on()

    def legal(self) -> list[int]:
        """The legal actions. Options that this instance's findings rule out are not among them."""
        if self.choice is None:
            return [RUN]
        actions = [verb for verb, survey in self.surveys.items() if survey not in self.findings]
        options = self._options(self.choice) or range(CHOICES[self.choice])
        actions += [FIRST[self.choice] + option for option in options]
        return actions + [ANSWER] * (self.choice == "table" and self.outcome != NONE)

    def choose(self, action: int) -> None:
        """Play an action that is one of the present choice's options."""
        assert self.choice is not None
        self.draft[self.choice] = action - FIRST[self.choice]
        self._move_on()

    def sql(self, action: int, naming: Naming) -> str:
        """The query that ``RUN`` or a survey's verb runs."""
        if action == RUN:
            return to_sql(self.question, self.draft, naming)
        return self.surveys[action].sql(naming)

    def record(self, action: int, result: Result, naming: Naming) -> None:
        """Take the result of an action's query. After a run, a new draft begins."""
        self.used += 1
        if action != RUN:
            self.findings[self.surveys[action]] = self.surveys[action].read(result, naming)
            return
        cell = result.rows[0][0] if result.rows else "NULL"
        self.value = answers.read_answer(cell, self.question, naming.subject)
        self.outcome = FAILED if result.error else EMPTY if cell in ("NULL", "0") else FOUND
        self.draft = {}
        self._move_on()

    def _move_on(self) -> None:
        made = len(self.draft)
        #: The choice to be made now, or None when the draft is ready to run.
        self.choice = self._choices[made] if made < len(self._choices) else None
        self.surveys = surveys_for(self.choice, self.question, self.draft)

    def _options(self, choice: str) -> list[int]:
        question = self.question
        if choice == "aggregate":  # those that give the kind of answer that is wanted
            if question.aggregate >= questions.MOST:
                return [questions.MOST, questions.LEAST]
            if question.measure == NONE:
                return [questions.COUNT, questions.DISTINCT]
            return [*range(questions.TOTAL, questions.MOST)]

        seen = {verb: self.findings.get(survey) for verb, survey in self.surveys.items()}
        tables, columns = seen.get(LIST), seen.get(DESCRIBE)
        if not (tables or columns) or choice in ("unit", "clock", "code"):
            return []
        first = column_slot(column_kind(choice, question), 0)
        named = [not columns or columns[first + variant] != 0 for variant in range(VARIANTS)]

        def listed(slot: int) -> bool:
            return not tables or tables[slot] > 0

        if choice == "table":
            possible = [listed(table_slot(question.fact, variant)) for variant in range(VARIANTS)]
        elif choice == "join":
            possible = [any(named), True, listed(slots.LOOKUP + question.attribute)]
        elif choice == "details":
            possible = [any(named), listed(table_slot(question.fact, slots.DETAILS))]
        else:
            possible = [True, *named] if choice == "deleted" else named
        return [option for option, is_possible in enumerate(possible) if is_possible]
