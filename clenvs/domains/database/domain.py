"""``CL/Database-v0``: structured actions that compile to SQL."""

from typing import Any

import numpy as np
from gymnasium import spaces

from clenvs.core.batches import Array
from clenvs.core.env.domain import Outcome
from clenvs.domains.database import observation, rules, warehouse
from clenvs.domains.database.drafts import CHOICES
from clenvs.domains.database.instance import Inquiry


class Database(Inquiry):
    """Survey the warehouse, draft a query choice by choice, run it and hand in its result."""

    max_steps = rules.BUDGET * (len(CHOICES) + 1)

    def __init__(self) -> None:
        self.observation_space = spaces.Box(-1.0, 1.0, (observation.SIZE,), np.float32)
        self.action_space = spaces.Discrete(rules.ACTIONS)

    def begin(self, parameters: dict[str, Any], rng: np.random.Generator) -> Array:
        self.ask(rng)
        self.desk = rules.Desk(self.question)
        return self._look()

    def step(self, action: int) -> Outcome:
        desk = self.desk
        if action == rules.ANSWER:
            return self._finish(desk.value)
        if action in rules.OPTIONS:
            desk.choose(action)
            return Outcome(self._look(), 0.0, False)
        layout = self.layout
        sql = desk.sql(action, layout.naming)
        result = warehouse.run(layout, sql)
        desk.record(action, result, layout.naming)
        return self._finish(None) if self.spend(sql, result) else Outcome(self._look(), 0.0, False)

    def action_mask(self) -> Array:
        return self._mask

    def _look(self) -> Array:
        self._mask = np.zeros(rules.ACTIONS, np.int8)
        self._mask[self.desk.legal()] = 1
        return observation.encode(self.desk)

    def _finish(self, given: float | None) -> Outcome:
        reward = self.judge(given)
        return Outcome(observation.with_feedback(self.desk, reward > 0, self.answer), reward, True)
