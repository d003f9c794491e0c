"""The reference agents of ``CL/Database-v0``."""

from typing import Any

from gymnasium import Space

from clenvs.agents.scripted.database import analysts
from clenvs.core.agent.base import Agent, Step
from clenvs.core.batches import Array, Info
from clenvs.domains.database.observation import decode


class Heuristic(Agent):
    """Explores as little as each question needs, and starts from nothing every time."""

    kind: type[analysts.Analyst] = analysts.Analyst

    def __init__(
        self, observation_space: Space[Any], action_space: Space[Any], seed: int = 0
    ) -> None:
        super().__init__(observation_space, action_space, seed)
        self.analyst = self.kind()

    def act(self, observation: Array, info: Info) -> int:
        return self.analyst.act(decode(observation))

    def learn(self, step: Step) -> None:
        if step.done:
            self.analyst.conclude(step.reward > 0)


class Adaptive(Heuristic):
    """Keeps notes on every schema, notices a migration and recognises a rollback."""

    kind = analysts.Recaller


class Stubborn(Heuristic):
    """Keeps its first notes for ever."""

    kind = analysts.Believer


class Forgetful(Heuristic):
    """Keeps the notes of the last few instances."""

    kind = analysts.Forgetter


class Oracle(Agent):
    """Is told the layout, and so runs one query."""

    privileged = True

    def act(self, observation: Array, info: Info) -> int:
        return analysts.informed(decode(observation), self.told)
