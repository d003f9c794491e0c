"""``CL/DatabaseText-v0``: the agent writes its own SQL."""

import functools
from typing import Any

import numpy as np

from clenvs.core.config import checks
from clenvs.core.env.domain import Outcome
from clenvs.core.env.text.domain import NotUnderstoodError, TextDomain
from clenvs.domains.database import answers, rules, tables
from clenvs.domains.database.instance import Inquiry
from clenvs.domains.parts.sql import commands, sandbox
from clenvs.domains.parts.sql.result import MAX_ROWS

INSTRUCTIONS = f"""\
You answer questions about a company's data warehouse, which runs on DuckDB. Nobody has documented \
it: find your way around by querying. The same warehouse serves many questions, but it may be \
migrated without notice.

Each reply is either one SQL statement that only reads (SELECT, DESCRIBE, SHOW TABLES, SUMMARIZE), \
bare or in a code fence, or your final answer: ANSWER and a value, as in "ANSWER 1049.50" or \
"ANSWER Lisbon". A result shows at most {MAX_ROWS} rows.

Questions are about the company's current records: each counts once, and a deleted one doesn't \
count. Give money in dollars, to the cent. Dates are in UTC.

You have {rules.BUDGET} queries a question, and one that fails counts too. A right answer earns \
1 - (queries used) / {rules.BUDGET}, and a wrong one 0. The last query of the budget ends the \
question with 0. You are then told the true answer."""


class DatabaseText(Inquiry, TextDomain):
    """A reply is one SQL statement or ``ANSWER value``. A query may take ``query_seconds``."""

    revision = 2
    reader = commands.READER
    exposed = ("tools",)
    instructions = INSTRUCTIONS
    default_reply = "ANSWER unknown"
    max_worlds = 8  # in a blend each has two databases, and the worker must hold them all

    def __init__(self, query_seconds: float = sandbox.SECONDS) -> None:
        super().__init__(rules.BUDGET)
        self.sandbox = sandbox.Sandbox(checks.number("query_seconds", query_seconds, 0.01, 3600))

    def begin(self, parameters: dict[str, Any], rng: np.random.Generator) -> str:
        self.ask(rng)
        return self.standing

    def respond(self, reply: str) -> Outcome:
        try:
            tool, arguments = self.reader.read(reply)
            if tool == commands.QUERY.name:
                return self._query(arguments["sql"])
            given = answers.read_value(arguments["value"], self.question, self.subject)
        except NotUnderstoodError as error:
            raise NotUnderstoodError(f"{error}\n\n{self.standing}") from None
        return self._finish(given, "")

    def close(self) -> None:
        self.sandbox.close()

    def _query(self, sql: str) -> Outcome:
        layout = self.layout
        result = self.sandbox.query(sql, layout.key, functools.partial(tables.all_tables, layout))
        if self.spend(sql, result):
            return self._finish(None, f"{result.text}\n\n")
        return Outcome(f"{result.text}\n\n{self.standing}", 0.0, False)

    def _finish(self, given: float | None, opening: str) -> Outcome:
        reward = self.judge(given)
        text = f"{opening}{self.standing}\n{self.verdict} Reward: {reward:.3f}"
        return Outcome(text, reward, True, target=f"ANSWER {self.written_answer}")
