"""The queries that explore a warehouse, and their results as numbers.

A finding is read from the result's text alone, so it holds nothing that the text id doesn't show.
"""

import math
from typing import NamedTuple

from clenvs.domains.database import naming as slots
from clenvs.domains.database.drafts import Draft, column_kind, holder
from clenvs.domains.database.naming import Naming, column_slot, table_slot
from clenvs.domains.database.questions import NONE, Question
from clenvs.domains.database.subjects import STATUSES
from clenvs.domains.parts.sql.result import Result

LIST, DESCRIBE, PROFILE, DECODE = VERBS = range(4)
#: The numbers in each verb's finding.
WIDTHS = (slots.TABLES, slots.COLUMNS, 3, STATUSES * STATUSES)
#: How ``DESCRIBE`` shows a column of whole numbers, and any other. 0 is a column that isn't there.
WHOLE, OTHER = -1.0, 1.0

Finding = tuple[float, ...]

_ROWS = 2**16  # more than any table has
_DIGITS = 13  # as many as epoch milliseconds have


class Survey(NamedTuple):
    """A query about the warehouse itself. A ``PROFILE`` without a column is of the table's key."""

    verb: int
    table: int = NONE
    column: int = NONE

    def sql(self, naming: Naming) -> str:
        """The statement."""
        table = naming.tables[self.table]
        if self.verb == LIST:
            return "SELECT table_name, estimated_size FROM duckdb_tables() ORDER BY table_name"
        if self.verb == DESCRIBE:
            return f"DESCRIBE {table}"
        if self.verb == DECODE:
            return f"SELECT * FROM {table}"
        if self.column == NONE:
            column = naming.fact_keys[self.table // table_slot(1, 0)]
        else:
            column = naming.columns[self.column]
        return f"SELECT max({column}), count(DISTINCT {column}), count(*) FROM {table}"

    def read(self, result: Result, naming: Naming) -> Finding:
        """The result in numbers from -1 to 1, which are all 0 after an error."""
        if result.error is not None:
            return (0.0,) * WIDTHS[self.verb]
        if self.verb == PROFILE:
            largest, distinct, count = result.rows[0]
            whole = largest.partition(".")[0]
            size = math.log10(1 + int(whole)) / _DIGITS if whole.isdigit() else 0.0
            return size, WHOLE if largest.isdigit() else OTHER, int(distinct) / int(count)
        cells = {row[0]: row[1] for row in result.rows}
        if self.verb == LIST:
            return tuple(int(cells.get(name, 0)) / _ROWS for name in naming.tables)
        if self.verb == DESCRIBE:
            types = (cells.get(name) for name in naming.columns)
            return tuple(0.0 if not each else WHOLE if "INT" in each else OTHER for each in types)
        return tuple(
            float(cells.get(str(code)) == status)
            for status in naming.subject.statuses
            for code in range(1, STATUSES + 1)
        )


LISTING = Survey(LIST)


def surveys_for(choice: str | None, question: Question, draft: Draft) -> dict[int, Survey]:
    """The surveys that bear on a choice, by verb."""
    if choice in (None, "aggregate"):
        return {}
    if choice == "table":
        return {LIST: LISTING}
    assert choice is not None
    table = holder(choice, question, draft)
    if choice == "distinct":
        return {PROFILE: Survey(PROFILE, table)}
    surveys = {DESCRIBE: Survey(DESCRIBE, table)}
    if choice in ("join", "details"):
        surveys[LIST] = LISTING
    elif choice in ("unit", "clock"):
        variant = draft["measure" if choice == "unit" else "date"]
        column = column_slot(column_kind(choice, question), variant)
        surveys[PROFILE] = Survey(PROFILE, table, column)
    elif choice == "code":
        surveys[DECODE] = Survey(DECODE, table_slot(question.fact, slots.CODES))
    return surveys
