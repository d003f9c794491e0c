"""What the numeric id and the text id share: the same worlds, questions and pace."""

from typing import Any

import numpy as np

from clenvs.core.batches import Array
from clenvs.core.env.domain import Domain
from clenvs.domains.database import answers, questions, rules, wording
from clenvs.domains.database.world import Layout, layout_of
from clenvs.domains.parts.sql.result import Result


class Inquiry(Domain):
    """One question about a warehouse. It holds no rows and no connection, so it copies cheaply."""

    phase_length = 30
    short_length = 40
    window = 10
    max_worlds, lane_bytes = 16, 250_000
    audit_worlds = 16
    audit_fresh_instances = 20

    def parameters(self) -> dict[str, Any]:
        return self.layout.parameters()

    @property
    def layout(self) -> Layout:
        return layout_of(int(self.cursor["world"]), int(self.cursor["concept"]))

    def ask(self, rng: np.random.Generator) -> None:
        """Draw the instance's question."""
        layout = self.layout
        self.subject = layout.naming.subject
        self.question, self.answer = questions.draw_question(layout.world, rng)
        self.wording = wording.phrase(self.question, self.subject, rng)
        self.used = 0
        self.last: tuple[str, Result] | None = None
        self.verdict = ""

    def spend(self, sql: str, result: Result) -> bool:
        """Count a query, and tell whether it was the budget's last."""
        self.used += 1
        self.last = sql, result
        return self.used == rules.BUDGET

    def judge(self, given: float | None) -> float:
        """End the instance with an answer or with none, and give its reward."""
        right = answers.is_right(given, self.answer)
        opening = "Right" if right else "Out of queries" if self.used == rules.BUDGET else "Wrong"
        self.verdict = f"{opening}. The true answer is {self.written_answer}."
        return rules.reward(right, self.used)

    @property
    def written_answer(self) -> str:
        return answers.write_answer(self.answer, self.question, self.subject)

    @property
    def standing(self) -> str:
        """The question, and how much of the budget is gone."""
        return f"Question: {self.wording}\nQueries used: {self.used} of {rules.BUDGET}."

    def luck(self) -> dict[str, Any]:
        return {"question": self.wording, "answer": self.written_answer}

    def describe(self) -> str:
        query = [self.last[0], self.last[1].text] if self.last else []
        return "\n\n".join(filter(None, [self.standing, *query, self.verdict]))

    def picture(self) -> Array:
        from clenvs.domains.database import drawing

        return drawing.picture(self.layout, self.wording, self.used, self.last, self.verdict)
