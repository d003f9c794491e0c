"""The reference agents of ``CL/DatabaseText-v0``. They read the text alone, and write SQL."""

from abc import abstractmethod
from typing import Any

from gymnasium import Space

from clenvs.agents.scripted.database import analysts, reading
from clenvs.core.agent.base import Agent, Step
from clenvs.core.batches import Info
from clenvs.domains.database import answers, rules
from clenvs.domains.database.naming import naming_of
from clenvs.domains.database.observation import View, decode, encode
from clenvs.domains.database.surveys import LIST
from clenvs.domains.parts.sql.result import Result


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
        if not shown:
            self.subject, question = reading.read_question(standing.partition("\n")[0])
            self.desk = rules.Desk(question)
        else:
            result = Result.read(shown.removesuffix("\n\n"))
            if self._asked == LIST:
                self.style = reading.read_style(self.subject, result)
            self.desk.record(self._asked, result, naming_of(self.subject, self.style))

        desk = self.desk
        while (action := self.choose(decode(encode(desk)))) in rules.OPTIONS:
            desk.choose(action)
        naming = naming_of(self.subject, self.style)
        if action != rules.ANSWER:
            self._asked = action
            return desk.sql(action, naming)
        if desk.value is None:
            return "ANSWER unknown"
        return f"ANSWER {answers.write_answer(desk.value, desk.question, naming.subject)}"


class Random(_Scribe):
    """Uniform over the numeric id's legal actions. It spells names right once it has a list."""

    def choose(self, view: View) -> int:
        if view.used == 0:
            self.style = 0
        legal = sorted(self.desk.legal())
        return legal[int(self.rng.random() * len(legal))]


class Heuristic(_Scribe):
    """Explores as little as each question needs, and starts from nothing every time."""

    kind: type[analysts.Analyst] = analysts.Analyst

    def __init__(
        self, observation_space: Space[Any], action_space: Space[Any], seed: int = 0
    ) -> None:
        super().__init__(observation_space, action_space, seed)
        self.analyst = self.kind()

    def choose(self, view: View) -> int:
        return self.analyst.act(view)

    def learn(self, step: Step) -> None:
        if step.done:
            self.analyst.conclude("\nRight." in step.next_observation)


class Adaptive(Heuristic):
    """Keeps notes on every schema, notices a migration and recognises a rollback."""

    kind = analysts.Recaller


class Oracle(_Scribe):
    """Is told the layout, and so runs one query."""

    privileged = True

    def choose(self, view: View) -> int:
        self.style = self.told["style"]
        return analysts.informed(view, self.told)
