"""Text forms whose data can be queried in SQL, and whose answer is a table of numbers."""

import re
from abc import abstractmethod
from collections.abc import Sequence

import numpy as np

from clenvs.core.batches import Array
from clenvs.core.env.domain import Outcome
from clenvs.core.env.text.domain import NotUnderstoodError, TextForm
from clenvs.core.kernels.jit import Record
from clenvs.domains.parts.one_step.base import OneStepDomain
from clenvs.domains.parts.sql.replies import find_sql
from clenvs.domains.parts.sql.sandbox import Sandbox, Tables

QUERIES = 5

_NUMBER = re.compile(r"(-?(?:\d+(?:\.\d+)?|\.\d+)(?:e[-+]?\d{1,3})?)( ?%)?", re.IGNORECASE)
#: What follows a row's name, up to the next word or empty line.
_ROW = re.compile(r"(?:[^\w\n]|\d|(?<=\d)[eE](?=[-+]?\d)|\n(?![ \t]*\n))*")
#: A lone number inside a sentence: "P03 20% up".
_IN_PASSING = re.compile(r" +[\d.%]+ +")
_KEYWORD = re.compile(r"^[ >*#]*answer\b", re.IGNORECASE | re.MULTILINE)
_ANSWER = re.compile(r"^[\s>*|#-]{0,8}(?:answer\b|[{\[]?\s?\"?[a-z]\d\d\"?\** ?[:|])", re.I | re.M)


class TabularText(TextForm):
    """Up to ``QUERIES`` SQL statements, which cost nothing, and then the answer."""

    rules: OneStepDomain

    def __init__(self, rules: OneStepDomain) -> None:
        super().__init__(rules, QUERIES)
        self._sandbox = Sandbox()
        self._queries_left = QUERIES

    @abstractmethod
    def tables(self) -> Tables:
        """The instance's data. It holds nothing that the numeric observation doesn't."""

    def enter(self, cursor: Record) -> str:
        self._queries_left = QUERIES
        return super().enter(cursor)

    def respond(self, reply: str) -> Outcome:
        # An answer may begin with prose that opens like SQL: "With these prices, ..."
        sql = None if _ANSWER.search(reply) else find_sql(reply)
        if sql is None:
            return super().respond(reply)
        if not self._queries_left:
            raise NotUnderstoodError("No queries are left: give your answer.")
        self._queries_left -= 1
        key = type(self).__qualname__, self.rules.views[0].tobytes()
        result = self._sandbox.query(sql, key, self.tables)
        return Outcome(f"{result.text}\nQueries left: {self._queries_left}", 0.0, False)

    def close(self) -> None:
        self._sandbox.close()


def read_rows(reply: str, names: Sequence[str], counts: Sequence[int]) -> Array:
    """The numbers that a reply gives for each name, as lines, a table or JSON; NaN for none.

    Names are a letter and a number. A row has one of ``counts`` numbers, and a single number fills
    its row. ``rest`` stands for every name that has no row. Of two rows, the later one holds,
    and what comes before a line that opens with ``ANSWER`` is ignored.
    """
    table = np.full((len(names) + 1, max(counts)), np.nan)
    name, complaints = rf"(?:{names[0][0]}(\d{{1,4}})|rest)", {}
    # JSON's other keys, and remarks in brackets, may stand between a name and its numbers.
    asides = rf'"(?!{name}")\w+" ?:|\((?=[^()\n]*[a-z]{{2}})[^()\n]*\)'
    reply = re.sub(asides, " ", _KEYWORD.split(reply)[-1], flags=re.IGNORECASE)
    for found in re.finditer(rf"\b{name}\b", reply, re.IGNORECASE):
        row = int(found[1] or len(names) + 1) - 1
        text = next(_ROW.finditer(reply, found.end()))[0]
        line, whole = _numbers(text.split("\n")[0]), _numbers(text)
        numbers = line if len(line) in counts and len(whole) != max(counts) else whole
        if not numbers or _IN_PASSING.fullmatch(text):
            continue  # only a mention
        if found[1] and not 0 <= row < len(names):
            raise NotUnderstoodError(f"There is no {found[0]}: use {names[0]} to {names[-1]}.")
        if len(numbers) in counts:
            table[row] = numbers
        else:
            complaints[row] = f"{found[0]} needs {max(counts)} numbers, not {len(numbers)}."
    for row, complaint in complaints.items():
        if np.isnan(table[row, 0]):
            raise NotUnderstoodError(complaint)
    return np.where(np.isnan(table[:-1]), table[-1], table[:-1])


def write_rows(names: Sequence[str], table: Array) -> str:
    """An answer that ``read_rows`` reads back, to the precision of float32."""
    rows = (" ".join(f"{value:.8g}" for value in row) for row in table.tolist())
    return "\n".join(["ANSWER", *(f"{name}: {row}" for name, row in zip(names, rows, strict=True))])


def _numbers(text: str) -> list[float]:
    return [float(number) / (100 if percent else 1) for number, percent in _NUMBER.findall(text)]
