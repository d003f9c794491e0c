"""``CL/DatabaseHard-v0``: the agent writes SQL, and learns the policies by being corrected."""

import functools
from typing import Any

import numpy as np

from clenvs.core.batches import Array
from clenvs.core.config import checks
from clenvs.core.env.domain import Outcome
from clenvs.core.env.text.domain import NotUnderstoodError, ToolDomain
from clenvs.core.env.text.tools import Call
from clenvs.domains.database.hard import answers, grammar, remarks, tables, wording
from clenvs.domains.database.hard.books import Answer, Books
from clenvs.domains.database.hard.diagnosis import SLIPS, Attempt
from clenvs.domains.database.hard.excerpts import MAX_CHARACTERS, excerpt
from clenvs.domains.database.hard.picking import pick
from clenvs.domains.database.hard.records import company_of, current_lines
from clenvs.domains.database.hard.world import Concept, concept_of
from clenvs.domains.database.subjects import SUBJECTS
from clenvs.domains.parts.sql import commands, sandbox
from clenvs.domains.parts.sql.result import MAX_CELL, MAX_ROWS, Result

BUDGET = 20
#: A right answer earns 1, less this for each query.
QUERY_COST = 0.025

INSTRUCTIONS = f"""\
You are the new analyst at a company, and answer questions from its data warehouse, which runs on \
DuckDB. Nobody has documented it. It has 60 or more tables, and most don't matter. Some are copies \
or come from systems that are no longer loaded, and the live ones are not clean.

The company also has its own terms, and policies on what counts in a figure. No table records \
them, and they need not be the usual ones. After a wrong answer you are told the true one, and a \
colleague remarks on one thing that you seem to have missed; there may be others. The same company \
asks many questions. Without notice, its warehouse may be migrated or policies changed, and either \
may be undone later. A remark tells what holds now.

Each reply is either one SQL statement that only reads (SELECT, DESCRIBE, SHOW TABLES, SUMMARIZE), \
bare or in a code fence, or your final answer: ANSWER and a value, as in "ANSWER 1049.50" or \
"ANSWER Lisbon, Oslo, Rome". "ANSWER {answers.UNKNOWN}" gives up. A result shows at most \
{MAX_ROWS} rows, {MAX_CELL} characters of a cell, and {MAX_CHARACTERS:,} characters in all.

In every question:
- Each record counts once, and a deleted one doesn't count.
- Attributes have their current values, even for past sales. Letter case and stray spaces don't \
make another value.
- A line and its adjustments belong to the date of their sale, in UTC. All money in a question or \
an answer is in dollars.
- The sentences after the first narrow the sales, before anything is summed, ranked or averaged.
- A sale counts once in each selection or group that any of its lines is in.
- A sentence that picks buyers by what they did in some period looks at all the sales that count \
by the company's policies, whatever the other sentences leave out.

You have {BUDGET} queries a question, and one that fails counts too. After the last you must \
answer. A right answer earns 1 - {QUERY_COST} * (queries used), and a wrong one 0. A number is \
right if it is less than 0.01 from the truth, so round only at the end."""


class DatabaseHard(ToolDomain):
    """A reply is one SQL statement or ``ANSWER value``. A query may take ``query_seconds``.

    It holds no rows and no connection, so it copies cheaply.
    """

    instructions = INSTRUCTIONS
    reader = commands.READER
    default_reply = f"ANSWER {answers.UNKNOWN}"
    phase_length = 24
    short_length = 60
    window = 8
    max_worlds = 8  # in a blend each has two databases, and the worker must hold them all
    lane_bytes = 1_000_000
    audit_worlds = 16
    audit_fresh_instances = 12

    def __init__(self, query_seconds: float = sandbox.SECONDS) -> None:
        super().__init__(BUDGET + 1)
        self.sandbox = sandbox.Sandbox(checks.number("query_seconds", query_seconds, 0.01, 3600))

    @property
    def concept(self) -> Concept:
        return concept_of(int(self.cursor["world"]), int(self.cursor["concept"]))

    @property
    def books(self) -> Books:
        concept = self.concept
        return Books(company_of(concept.world), current_lines(concept.world), concept.policies)

    def parameters(self) -> dict[str, Any]:
        return {"layout": self.concept.layout, "policies": self.concept.policies}

    def begin(self, parameters: dict[str, Any], rng: np.random.Generator) -> str:
        is_training = bool(self.cursor["world"] & 1)  # the last bit of a world's key is its split
        self.rng, self.subject = rng, SUBJECTS[parameters["layout"].subject]
        self.question, self.truth = grammar.draw_question(self.books, rng)
        self.wording = wording.phrase(self.question, self.subject, is_training, rng)
        self.queries: list[tuple[str, Result]] = []
        self.verdict = self.remark = ""
        return f"{wording.introduction(self.subject)}\n\n{self._standing}"

    def execute(self, call: Call) -> Outcome:
        if call.name == commands.ANSWER.name:
            value = call.arguments["value"]
            return self._judge(answers.read_answer(value, self.question, self.subject))
        if len(self.queries) == BUDGET:
            raise NotUnderstoodError("No queries are left. Reply with ANSWER and a value.")
        sql, concept = call.arguments["sql"], self.concept
        result = self.sandbox.query(sql, concept.key, functools.partial(tables.all_tables, concept))
        self.queries.append((sql, result))
        return Outcome(f"{excerpt(result)}\n\n{self._standing}", 0.0, False)

    def luck(self) -> dict[str, Any]:
        return {"question": self.wording, "answer": self._written_truth}

    def describe(self) -> str:
        last = [text for sql, result in self.queries[-1:] for text in (sql, excerpt(result))]
        return "\n\n".join(filter(None, [self._standing, *last, self.verdict, self.remark]))

    def picture(self) -> Array:
        from clenvs.domains.database.hard import drawing

        queries = [sql for sql, _ in self.queries]
        return drawing.picture(
            self.concept, self.wording, queries, BUDGET, self.verdict, self.remark
        )

    def close(self) -> None:
        self.sandbox.close()

    @property
    def _standing(self) -> str:
        return (
            f"Question: {self.wording}\n{wording.answer_format(self.question)}\n"
            f"Queries used: {len(self.queries)} of {BUDGET}."
        )

    @property
    def _written_truth(self) -> str:
        return answers.write_answer(self.truth, self.question, self.subject)

    def _judge(self, given: Answer | None) -> Outcome:
        is_right = answers.is_right(given, self.truth, self.question.unit)
        reward = is_right * (1 - QUERY_COST * len(self.queries))
        truth = self._written_truth
        self.verdict = f"{'Right' if is_right else 'Wrong'}. The true answer is {truth}."
        text = f"{self._standing}\n{self.verdict} Reward: {reward:.3f}"
        if not is_right:
            self.remark = self._remark(given)
            text += f"\nA colleague remarks: {self.remark}"
        return Outcome(text, reward, True, target=f"ANSWER {truth}")

    def _remark(self, given: Answer | None) -> str:
        concept = self.concept
        ran = [sql for sql, result in self.queries if result.error is None]
        attempt = Attempt(concept, self.books, self.question, self.truth, given, ran)
        missed = attempt.missed(int(self.cursor["instance"]))
        if missed in SLIPS:
            ways = remarks.on_slip(missed, concept.layout)
        else:
            ways = remarks.on_policy(missed, getattr(concept.policies, missed), self.subject)
        return pick(ways, self.rng)
