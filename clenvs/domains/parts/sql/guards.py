"""Lets one statement read a database, and leave no trace in it.

A database in memory can't be opened read-only. So a statement runs on a cursor of its own, which
takes any temporary object with it, in a read-only transaction that is never committed.
"""

import functools
import re

from duckdb import Statement

from clenvs.domains.parts.sql import engine, names, samples
from clenvs.domains.parts.sql.engine import Connection
from clenvs.domains.parts.sql.result import Result
from clenvs.domains.parts.sql.tokens import bare

_RANDOM = "random", "sample", "uuid", "reservoir", "u&"
_PRAGMA = re.compile(r"\s*pragma\s+(table_info|show|show_tables(_expanded)?)\b", re.I)


class RefusedError(Exception):
    """A statement that is not run. The message says why."""


class Guarded:
    """A database, with a cursor that is ready for one statement."""

    def __init__(self, database: Connection) -> None:
        self.database, self._cursor = database, database.cursor().execute(_begin())

    def run(self, sql: str) -> Result:
        """The statement's result. Raises ``RefusedError`` and DuckDB's errors. ``renew`` next."""
        statement = _only_statement(self._cursor, sql)
        if reason := names.refusal(self._cursor, sql):
            raise RefusedError(reason)
        if "sample" in sql.lower():
            sql = samples.seeded(sql)
            statement = _only_statement(self._cursor, sql)
        result = self._fetch(statement, sql)
        spans = ["INTERVAL" in str(column[1]) for column in self._cursor.description]
        if any(spans):  # Python's timedelta would show a year as 360 days
            self.renew()
            columns = ", ".join(f"#{n}{'::VARCHAR' * span}" for n, span in enumerate(spans, 1))
            worded = self._fetch(f"SELECT {columns} FROM ({bare(sql)})", sql)
            result = worded._replace(columns=result.columns)
        return result

    def renew(self) -> None:
        """Drop the cursor with all that it holds, and open the next."""
        self._cursor.close()
        self._cursor = self.database.cursor().execute(_begin())

    def _fetch(self, statement: Statement | str, sql: str) -> Result:
        if any(map(sql.lower().__contains__, _RANDOM)):
            self._cursor.execute("SELECT setseed(0)").fetchall()
        return engine.fetch(self._cursor, statement)


@functools.cache
def _begin() -> Statement:
    with engine.connect(64) as connection:
        return connection.extract_statements("BEGIN TRANSACTION READ ONLY")[0]


def _only_statement(cursor: Connection, sql: str) -> Statement:
    if "\0" in sql:  # DuckDB would read up to it, and these checks past it
        raise RefusedError("A statement can't hold a NUL character.")
    statements = cursor.extract_statements(sql)
    if len(statements) != 1:
        raise RefusedError(f"Send exactly one statement at a time, not {len(statements)}.")
    kind, words = statements[0].type.name, sql.lower()
    reads = (
        kind == "SELECT"
        or (kind == "MULTI" and "pivot" in words)
        or (kind == "EXPLAIN" and not re.search("analy[sz]e|u&", words))
        or (kind == "PRAGMA" and _PRAGMA.match(sql))
    )
    if not reads:
        raise RefusedError(
            "The database is read-only. Use SELECT, DESCRIBE, SHOW, SUMMARIZE or a plain EXPLAIN."
        )
    return statements[0]
