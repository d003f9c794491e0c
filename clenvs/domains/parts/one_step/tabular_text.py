"""Text forms whose data can be queried in SQL, and whose answer is a table of numbers."""

import functools
from abc import abstractmethod
from collections.abc import Sequence

from clenvs.core.batches import Array
from clenvs.core.env.domain import Outcome
from clenvs.core.env.text.domain import NotUnderstoodError, TextForm
from clenvs.core.env.text.reader import NoMoveError
from clenvs.core.env.text.tools import Call
from clenvs.core.kernels.jit import Record
from clenvs.domains.parts.one_step.base import OneStepDomain
from clenvs.domains.parts.one_step.rows import RowReader
from clenvs.domains.parts.sql.replies import QUERY
from clenvs.domains.parts.sql.sandbox import Sandbox, Tables

QUERIES = 5


class TabularText(TextForm):
    """Up to ``QUERIES`` SQL statements, which cost nothing, and then the answer."""

    rules: OneStepDomain
    reader: RowReader
    exposed = ("tools",)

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
        call = _read(self.reader, reply)
        if call.name != QUERY.name:
            return super().respond(reply)
        if not self._queries_left:
            raise NotUnderstoodError("No queries are left: give your answer.")
        self._queries_left -= 1
        key = type(self).__qualname__, self.rules.views[0].tobytes()
        result = self._sandbox.query(call.arguments["sql"], key, self.tables)
        return Outcome(f"{result.text}\nQueries left: {self._queries_left}", 0.0, False)

    def rows_in(self, reply: str) -> Array:
        """The numbers that a reply gives, names by columns; NaN for none."""
        call = _read(self.reader, reply)
        if call.name == QUERY.name:
            raise NotUnderstoodError("That is a query, and no answer.")
        return self.reader.table(call)

    def close(self) -> None:
        self._sandbox.close()


def read_rows(reply: str, names: Sequence[str], counts: Sequence[int]) -> Array:
    """The numbers that a reply gives for each name, as a ``RowReader`` reads them; NaN for none."""
    reader = RowReader(names, counts, "", "", shares=True)
    try:
        call = reader.read(reply)
    except NoMoveError:
        call = reader.answer(rows=[])
    return reader.table(call if call.name != QUERY.name else reader.answer(rows=[]))


def write_rows(names: Sequence[str], table: Array) -> str:
    """An answer that ``read_rows`` reads back, to the precision of float32."""
    rows = (" ".join(f"{value:.8g}" for value in row) for row in table.tolist())
    return "\n".join(["ANSWER", *(f"{name}: {row}" for name, row in zip(names, rows, strict=True))])


@functools.lru_cache(maxsize=1)  # `respond` and `parse` both need it
def _read(reader: RowReader, reply: str) -> Call:
    return reader.read(reply)
