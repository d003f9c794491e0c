"""Reads a whole schema in one query, and writes SQL that needs to know nothing more."""

import functools
import re
from typing import NamedTuple

from clenvs.agents.scripted.database import reading
from clenvs.agents.scripted.database.analysts import Notes
from clenvs.domains.database import naming as slots
from clenvs.domains.database.drafts import Draft, to_sql
from clenvs.domains.database.naming import VARIANTS, Naming, column_slot, naming_of, table_slot
from clenvs.domains.database.questions import Question
from clenvs.domains.database.surveys import DESCRIBE, LISTING, Survey
from clenvs.domains.parts.sql.result import Result

#: A row a table: its name, its number of rows, and its columns with their types.
QUERY = """\
SELECT table_name, estimated_size,
  string_agg(column_name || ' ' || data_type, ', ' ORDER BY column_index) AS columns
FROM duckdb_tables() JOIN duckdb_columns() USING (table_name) GROUP BY ALL ORDER BY table_name"""

# Epoch seconds stay below this until the year 5138, and milliseconds passed it in 1973.
_LEAST_MILLISECONDS = 10**11


class Schema(NamedTuple):
    """What ``QUERY`` showed of a subject's warehouse."""

    subject: int
    style: int
    rows: tuple[tuple[str, ...], ...]

    @classmethod
    def read(cls, subject: int, result: Result) -> "Schema":
        """The schema in the result of ``QUERY``, or of a statement ``with_schema``."""
        rows = tuple(row[-3:] for row in result.rows)
        return cls(subject, reading.read_style(subject, Result(rows=rows)), rows)

    @property
    def naming(self) -> Naming:
        return naming_of(self.subject, self.style)

    def findings(self) -> Notes:
        """What listing and describing every table would find, once ``statement`` has decoded it."""
        return _findings(self)

    def statement(self, question: Question, draft: Draft) -> str:
        """A draft's SQL, over a fact whose times are dates and whose statuses are words.

        A schema shows neither the unit of an epoch time nor what a code means, so the statement
        finds those out as it runs.
        """
        naming = self.naming
        fact = naming.tables[table_slot(question.fact, draft["table"])]
        whole = {name for name, kind in _types(self)[fact].items() if "INT" in kind}
        decoded, source = [], f"main.{fact}"
        if "date" in draft and (date := _name(naming, slots.DATE, draft["date"])) in whole:
            milliseconds = f"if({date} < {_LEAST_MILLISECONDS}, 1000, 1) * {date}"
            decoded.append(f"epoch_ms({milliseconds}) AS {date}")
        if "status" in draft and (status := _name(naming, slots.STATUS, draft["status"])) in whole:
            codes = naming.tables[table_slot(question.fact, slots.CODES)]
            source += f" JOIN {codes} ON {status} = {naming.spell('code')}"
            decoded.append(f"{naming.spell('label')} AS {status}")
        sql = to_sql(question, draft, naming)
        if not decoded:
            return sql
        return (
            f"WITH {fact} AS (SELECT {fact}.* REPLACE ({', '.join(decoded)}) FROM {source})\n{sql}"
        )

    def explains(self, failed: str, assumed: "Schema") -> bool:
        """Whether this version of the warehouse lacks a column that a failed statement assumed."""
        words, types = set(re.findall(r"\w+", failed)), _types(self)
        return self.naming is assumed.naming and any(
            types.get(table, {}).get(name) != kind
            for table, columns in _types(assumed).items()
            for name, kind in columns.items()
            if {table, name} <= words
        )


def with_schema(statement: str) -> str:
    """A statement's value with the schema beside it: one query answers and shows a migration."""
    return f"SELECT ({statement}) AS result, *\nFROM ({QUERY}) ORDER BY table_name"


def _name(naming: Naming, kind: int, variant: int) -> str:
    return naming.columns[column_slot(kind, variant)]


@functools.lru_cache(256)
def _types(schema: Schema) -> dict[str, dict[str, str]]:
    return {table: dict(re.findall(r"(\w+) (\w+)", columns)) for table, _, columns in schema.rows}


@functools.lru_cache(256)
def _findings(schema: Schema) -> Notes:
    naming, types = schema.naming, _types(schema)
    decoded = {
        _name(naming, kind, variant): shown_as
        for kind, shown_as in ((slots.DATE, "DATE"), (slots.STATUS, "VARCHAR"))
        for variant in range(VARIANTS)
    }
    findings = {LISTING: LISTING.read(Result(rows=schema.rows), naming)}
    for slot, table in enumerate(naming.tables):
        rows = tuple((name, decoded.get(name, kind)) for name, kind in types.get(table, {}).items())
        survey = Survey(DESCRIBE, slot)
        findings[survey] = survey.read(Result(rows=rows), naming)
    return findings
