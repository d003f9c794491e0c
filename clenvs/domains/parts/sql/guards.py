"""Lets one statement read a database, and leave no trace in it.

A database in memory can't be opened read-only. So a statement runs on a cursor of its own, which
takes any temporary object with it, in a read-only transaction that is never committed.
"""

import functools
import re

from duckdb import Statement

from clenvs.domains.parts.sql import engine
from clenvs.domains.parts.sql.engine import Connection
from clenvs.domains.parts.sql.result import Result

# Every other table function is refused: some switch logging on, take pointers or run a string as
# SQL. Those that read files are left for the locked configuration to refuse, in DuckDB's words.
_HARMLESS = re.compile(
    r"range|generate_series|unnest|repeat(_row)?|json_(each|tree)|summary|"
    r"duckdb_(tables|columns|constraints|indexes|keywords)|pragma_(table_info|show)|glob|read_\w+"
)
# These tell the time or count earlier queries, so an instance would not repeat.
_UNREPEATABLE = (
    r"uuidv7|transaction_timestamp|txid_current|write_log|local(time|timestamp)|"
    r"(get_)?current_(date|time|timestamp|localtime|localtimestamp|\w+_id)|pg_(?!typeof|sleep)\w+|"
    r"pragma_database_list"
)
_CLOCK = "now|today|ago|age"  # these are also likely names of columns
_BARE_CLOCK = r'"column_names":\["((?:current_|local)(?:date|time|timestamp))"\]'
#: An ordinary aggregate has the name of a table function that reads any view which a string names.
_TABLE_HISTOGRAM = re.compile(r'"function":\{[^{}]*"function_name":"histogram"')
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
        _check_names(self._cursor, sql)
        if any(map(sql.lower().__contains__, _RANDOM)):
            self._cursor.execute("SELECT setseed(0)").fetchall()
        return engine.fetch(self._cursor, statement)

    def renew(self) -> None:
        """Drop the cursor with all that it holds, and open the next."""
        self._cursor.close()
        self._cursor = self.database.cursor().execute(_begin())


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


def _check_names(cursor: Connection, sql: str) -> None:
    if "&" not in sql and not any(map(_is_suspect, re.findall(r"\w+", sql, re.ASCII))):
        return
    names = refused_names()
    # U&"..." spells a name in escapes.
    found = re.search(rf"\b(?:({names})\b|({_CLOCK})(?=\"?\s*[(/-])|(u&)[\"'])", sql, re.I)
    if not found:
        return
    # The word may be a column's name, or stand in a comment or a string: the parse tree knows.
    [(tree,)] = cursor.execute("SELECT json_serialize_sql(?)", [sql]).fetchall()
    if tree.startswith('{"error":false'):
        used = rf'"(?:function|table)_name":"({names})"|"function_name":"({_CLOCK})"|{_BARE_CLOCK}'
        if not _TABLE_HISTOGRAM.search(tree):
            tree = tree.replace('"function_name":"histogram"', "")
        found = re.search(used, tree, re.I)
    if found:
        raise RefusedError(
            f"{next(filter(None, found.groups()))} is not available: a query sees the tables, "
            "and neither the clock nor the state of the server."
        )


@functools.lru_cache(4096)
def _is_suspect(word: str) -> bool:
    """Words recur, so this is several times faster than searching each statement for them all."""
    return bool(re.fullmatch(f"{refused_names()}|{_CLOCK}", word, re.I))


@functools.cache
def refused_names() -> str:
    """A pattern for the functions and views that no statement may use."""
    with engine.connect(64) as connection:
        functions = connection.execute(
            "SELECT DISTINCT function_name FROM duckdb_functions() "
            "WHERE function_type IN ('table', 'table_macro') ORDER BY 1"
        ).fetchall()
    return "|".join(
        [_UNREPEATABLE, *(name for (name,) in functions if not _HARMLESS.fullmatch(name))]
    )
