"""The reference agents of ``CL/DatabaseText-v0``. They read the text alone, and write SQL."""

from abc import abstractmethod
from typing import Any

from gymnasium import Space

from clenvs.agents.scripted.database import analysts, reading, schemas
from clenvs.agents.scripted.database.schemas import Schema
from clenvs.core.agent.base import Agent
from clenvs.core.batches import Info
from clenvs.domains.database import answers, rules
from clenvs.domains.database.naming import naming_of
from clenvs.domains.database.observation import View, decode, encode
from clenvs.domains.database.questions import Question
from clenvs.domains.database.subjects import SUBJECTS
from clenvs.domains.database.surveys import LIST
from clenvs.domains.parts.sql.result import Result

#: The earlier schemas that ``Adaptive`` tries after a failure. Asking costs as much as two.
_GUESSES = 2


class _Scribe(Agent):
    """Plays numeric actions at a desk of its own, and sends the SQL that they compile to."""

    desk: rules.Desk
    subject = 0
    #: How names are spelled: a guess, until the tables have been listed.
    style = 0
    #: The action whose result comes next.
    _asked = LIST

    @abstractmethod
    def choose(self, view: View) -> int:
        """A legal numeric action."""

    def act(self, observation: str, info: Info) -> str:
        shown, _, standing = observation.rpartition("Question: ")
        if shown:
            self._take(Result.read(shown.removesuffix("\n\n")))
        else:
            self._begin(*reading.read_question(standing.partition("\n")[0]))

        desk = self.desk
        while (action := self.choose(decode(encode(desk)))) in rules.OPTIONS:
            desk.choose(action)
        if action != rules.ANSWER:
            self._asked = action
            return self._sql(action)
        if desk.value is None:
            return "ANSWER unknown"
        return f"ANSWER {answers.write_answer(desk.value, desk.question, SUBJECTS[self.subject])}"

    def _begin(self, subject: int, question: Question) -> None:
        self.subject, self.desk = subject, rules.Desk(question)

    def _take(self, result: Result) -> None:
        if self._asked == LIST:
            self.style = reading.read_style(self.subject, result)
        self.desk.record(self._asked, result, naming_of(self.subject, self.style))

    def _sql(self, action: int) -> str:
        return self.desk.sql(action, naming_of(self.subject, self.style))


class Random(_Scribe):
    """Uniform over the numeric id's legal actions. It spells names right once it has a list."""

    def choose(self, view: View) -> int:
        if view.used == 0:
            self.style = 0
        legal = sorted(self.desk.legal())
        return legal[int(self.rng.random() * len(legal))]


class Heuristic(_Scribe):
    """Reads the whole schema in one query, and answers with a second."""

    revision = 2
    #: Who makes a draft's choices, from what the schema shows.
    kind: type[analysts.Analyst] = analysts.Analyst
    #: The schema that drafts are made for.
    schema: Schema | None = None
    #: The statement that ran last.
    _ran = ""

    def __init__(
        self, observation_space: Space[Any], action_space: Space[Any], seed: int = 0
    ) -> None:
        super().__init__(observation_space, action_space, seed)
        self.analyst = self.kind()

    def choose(self, view: View) -> int:
        if self.schema is None:
            return LIST
        if view.choice is not None:
            return rules.FIRST[view.choice] + self.analyst.option(view.choice, view)
        return rules.ANSWER if self._statement() == self._ran else rules.RUN

    def _begin(self, subject: int, question: Question) -> None:
        super()._begin(subject, question)
        self.schema, self._ran = None, ""

    def _take(self, result: Result) -> None:
        super()._take(result)
        if self._asked == LIST and result.error is None:
            self._assume(Schema.read(self.subject, result))

    def _sql(self, action: int) -> str:
        if action == LIST:
            return schemas.QUERY
        self._ran = self._statement()
        return self._ran

    def _statement(self) -> str:
        assert self.schema is not None
        return self.schema.statement(self.desk.question, self.desk.draft)

    def _assume(self, schema: Schema | None) -> None:
        self.schema = schema
        if schema is not None:
            self.style = schema.style
            self.analyst.take(schema.findings())


class Adaptive(Heuristic):
    """Answers from the latest schema, in a query that also shows whether that still holds.

    If it doesn't, and the new schema calls for another statement, that is run next. A query that
    fails shows no schema, so earlier ones that explain the failure are tried before asking.
    """

    revision = 2
    #: The schemas that it has seen, the latest last.
    known: tuple[Schema, ...] = ()
    #: Whether this instance has shown the schema.
    _is_confirmed = False
    #: The known schemas that explain every failure of this instance.
    _suspects: tuple[Schema, ...] = ()

    def _begin(self, subject: int, question: Question) -> None:
        super()._begin(subject, question)
        self._is_confirmed, self._suspects = False, self.known
        if self.known and self.known[-1].subject == subject:
            self._assume(self.known[-1])

    def _take(self, result: Result) -> None:
        super()._take(result)
        if self._is_confirmed:
            return
        if result.error is None:
            schema = Schema.read(self.subject, result)
            others = (each for each in self.known if each != schema)
            self.known, self._is_confirmed = (*others, schema)[-analysts.SCHEMAS :], True
            self._assume(schema)
        elif failed := self.schema:
            self._suspects = tuple(s for s in self._suspects if s.explains(self._ran, failed))
            may_guess = self._suspects and self.desk.used <= _GUESSES
            self._assume(self._suspects[-1] if may_guess else None)
            self._ran = ""

    def _sql(self, action: int) -> str:
        sql = super()._sql(action)
        return sql if action == LIST or self._is_confirmed else schemas.with_schema(sql)


class Oracle(_Scribe):
    """Is told the layout, and so runs one query."""

    privileged = True

    def choose(self, view: View) -> int:
        self.style = self.told["style"]
        return analysts.informed(view, self.told)
