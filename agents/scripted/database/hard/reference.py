"""The six ways to play."""

from abc import abstractmethod
from collections import Counter
from dataclasses import replace
from typing import Any

from gymnasium import Space

from clenvs.agents.scripted.database.hard import reading, survey
from clenvs.agents.scripted.database.hard.statements import statement
from clenvs.core.agent.base import Agent, Step
from clenvs.core.batches import Info
from clenvs.domains.database.hard import answers
from clenvs.domains.database.hard.policies import OPTIONS, USUAL, Activity, FiscalYear
from clenvs.domains.database.hard.questions import PLACES, Question
from clenvs.domains.database.hard.world import Layout
from clenvs.domains.database.subjects import SUBJECTS
from clenvs.domains.parts.sql.commands import ANSWER, QUERY
from clenvs.domains.parts.sql.result import Result

#: No option is likelier than another, so this takes ones that lie close to many others.
BEST_GUESS = replace(
    USUAL,
    internal=OPTIONS["internal"][0],
    statuses=(0, 1),
    fiscal=FiscalYear(6, is_named_by_end=True),
    active=Activity(orders=2, months=9),
)
#: The instances that ``Forgetful`` remembers.
SPAN = 6


class _UnaskedError(Exception):
    """A statement has yet to be run."""


class _Analyst(Agent):
    """``solve`` starts over at every step, and stops at the first result that it lacks.

    So it reads as one procedure, and yet the agent can be copied between any two steps.
    """

    subject: int
    question: Question

    @abstractmethod
    def solve(self) -> str:
        """The answer, from the results of ``ask``."""

    def ask(self, sql: str) -> Result:
        """A statement's result. It costs a query once in an instance."""
        if sql not in self.results:
            raise _UnaskedError(sql)
        return self.results[sql]

    def act(self, observation: str, info: Info) -> str:
        if observation.startswith("Company: "):
            self.subject, self.question = reading.read_opening(observation)
            self.results: dict[str, Result] = {}
        else:
            self.results[self._asked] = Result.read(observation.rpartition("\n\nQuestion: ")[0])
        try:
            return str(ANSWER(value=self.solve()))
        except _UnaskedError as unasked:
            self._asked: str = unasked.args[0]
            return str(QUERY(sql=self._asked))

    def value(self, result: Result) -> str:
        """The answer in a result. Wrong policies can leave none, or too few names."""
        value = result.rows[0][0] if result.rows else "NULL"
        is_short = self.question.attribute is not None and value.count(",") < PLACES - 1
        return answers.UNKNOWN if is_short or value in ("NULL", "nan", "inf") else value


class Random(_Analyst):
    """Answers blind: with names in any order, or with a number of any size."""

    def solve(self) -> str:
        if self.question.attribute is None:
            return str(int(10 ** self.rng.uniform(1, 3)))
        values = SUBJECTS[self.subject].values[self.question.attribute]
        return ", ".join(self.rng.permutation(values)[:PLACES])


class Heuristic(_Analyst):
    """Finds the layout, and guesses the policies."""

    def solve(self) -> str:
        _, sizes = survey.list_ledgers(self.subject, self.ask)
        layout = survey.find_layout(self.subject, sizes, self.ask)
        return self.value(self.ask(statement(self.question, layout, BEST_GUESS)))


class Adaptive(_Analyst):
    """Keeps every layout and every set of policies that has served, and heeds each remark.

    Its query also returns a checksum of the catalogue, which shows a migration or a rollback.
    """

    def __init__(
        self, observation_space: Space[Any], action_space: Space[Any], seed: int = 0
    ) -> None:
        super().__init__(observation_space, action_space, seed)
        #: The layouts that it has seen, by their checksums, and the latest checksum.
        self.layouts: dict[str, Layout] = {}
        self.checksum = ""
        #: The policies that it believes to hold, by name. For the others it assumes the usual.
        self.notes: dict[str, Any] = {}
        #: How often it has been right with each checksum and set of notes.
        self.successes: Counter[tuple[str, frozenset[tuple[str, Any]]]] = Counter()

    def solve(self) -> str:
        while True:
            layout = self.layouts.get(self.checksum)
            if layout and layout.subject == self.subject:
                result = self.work_out(layout)
                checksum = result.rows[0][1] if result.rows else None
                if checksum == self.checksum:
                    return self.value(result)
                if checksum in self.layouts:
                    self._enter(checksum)
                    continue
            checksum, sizes = survey.list_ledgers(self.subject, self.ask)
            if checksum == self.checksum:  # the layout is right, so the query ran out of time
                return answers.UNKNOWN
            if checksum not in self.layouts:
                self.layouts[checksum] = survey.find_layout(self.subject, sizes, self.ask)
            self._enter(checksum)

    def work_out(self, layout: Layout) -> Result:
        """The answer by its notes, and the checksum."""
        policies = replace(USUAL, **self.notes)
        return self.ask(
            statement(self.question, layout, policies, f"{survey.CHECKSUM} AS checksum")
        )

    def learn(self, step: Step) -> None:
        if step.reward > 0:
            self.successes[self.checksum, frozenset(self.notes.items())] += 1
        elif step.done:
            self.heed(reading.read_remark(step.next_observation, self.subject))

    def heed(self, told: dict[str, Any]) -> None:
        """Note a policy. If it has held before, the others are likely to be as they were then."""
        if any(self.notes.get(name, option) != option for name, option in told.items()):
            self.notes |= next((dict(n) for _, n in self._proven() if told.items() <= n), {})
        self.notes |= told

    def memory_text(self) -> str:
        return "\n".join(f"{name}: {option}" for name, option in sorted(self.notes.items()))

    def _enter(self, checksum: str) -> None:
        self.checksum = checksum
        self.notes |= next((dict(notes) for seen, notes in self._proven() if seen == checksum), {})

    def _proven(self) -> list[tuple[str, frozenset[tuple[str, Any]]]]:
        return [each for each, _ in self.successes.most_common()]


class Stubborn(Adaptive):
    """Keeps to the first layout that it finds, and to the first that it hears of each policy."""

    def solve(self) -> str:
        if not self.layouts:
            return super().solve()
        return self.value(self.work_out(self.layouts[self.checksum]))

    def heed(self, told: dict[str, Any]) -> None:
        self.notes = told | self.notes


class Forgetful(Adaptive):
    """Keeps the latest layout, and the remarks of the last few instances."""

    heard: tuple[dict[str, Any], ...] = ()

    def learn(self, step: Step) -> None:
        if step.done:
            told = reading.read_remark(step.next_observation, self.subject)
            self.heard = (*self.heard, told)[-SPAN:]
            self.notes = {name: option for each in self.heard for name, option in each.items()}
            self.layouts = {self.checksum: self.layouts[self.checksum]}


class Oracle(_Analyst):
    """Is told the layout and the policies, and so runs one query."""

    privileged = True

    def solve(self) -> str:
        sql = statement(self.question, self.told["layout"], self.told["policies"])
        return self.value(self.ask(sql))
