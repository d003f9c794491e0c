"""The functions, keywords and views that no statement may use, and finding them in one."""

import functools
import json
import re
from collections.abc import Iterator
from typing import Any

from clenvs.domains.parts.sql import engine
from clenvs.domains.parts.sql.engine import Connection
from clenvs.domains.parts.sql.tokens import enclosed, tokens_of

# Every other table function is refused: some switch logging on, take pointers or run a string as
# SQL. Those that read files are left for the locked configuration to refuse, in DuckDB's words.
_HARMLESS = re.compile(
    r"range|generate_series|unnest|repeat(_row)?|json_(each|tree)|summary|"
    r"duckdb_(tables|columns|constraints|indexes|keywords)|pragma_(table_info|show)|glob|read_\w+"
)
#: These tell the time without brackets.
_KEYWORDS = r"current_(?:date|time|timestamp)|local(?:time|timestamp)"
# These tell the time or count earlier queries, so an instance would not repeat.
_UNREPEATABLE = (
    rf"{_KEYWORDS}|now|today|ago|age|uuidv7|transaction_timestamp|txid_current|write_log|"
    r"get_current_\w+|current_(?:localtime|localtimestamp|\w+_id)|"
    r"pg_(?!typeof|sleep|size_pretty)\w+|pragma_database_list"
)
#: What may stand before a function's name. Anything else is its first argument: ``a.age(b)``.
_SCHEMAS = ("", "main", "system", "memory", "temp", "pg_catalog", "information_schema")
_WHY = "a query sees the tables, and neither the clock nor the state of the server."
_OVERLOADS = {
    "age": "age with one argument is not available: it counts up to today. Give it two dates.",
    "histogram": "histogram is not available here: use the aggregate, in a plain SELECT.",
}


def refusal(cursor: Connection, sql: str) -> str | None:
    """Why a valid statement may not run, if it uses one of these names."""
    # U&"..." spells a name in escapes.
    if "&" not in sql and not any(map(_is_refused, re.findall(r"\w+", sql.lower(), re.ASCII))):
        return None
    name = next(_suspects(sql), None)
    if name is not None:
        # It may be the name of a column or of a WITH query. A tree knows, but EXPLAIN and most
        # PIVOTs have none.
        [(text,)] = cursor.execute("SELECT json_serialize_sql(?)", [sql]).fetchall()
        if not (tree := json.loads(text))["error"]:
            name = next(_uses(tree), None)
    return name and _OVERLOADS.get(name, f"{name} is not available: {_WHY}")


@functools.cache
def refused_names() -> str:
    """A pattern for the functions and views that no statement may use."""
    functions = _listed("function_name", "functions() WHERE function_type LIKE 'table%'")
    return "|".join([_UNREPEATABLE, *(name for name in functions if not _HARMLESS.fullmatch(name))])


@functools.cache
def refused_views() -> frozenset[str]:
    """Those of the names that mean something after ``FROM`` without brackets."""
    return frozenset(filter(_is_refused, _listed("view_name", "views()")))


def _listed(column: str, catalog: str) -> list[str]:
    with engine.connect(64) as connection:
        rows = connection.execute(f"SELECT DISTINCT {column} FROM duckdb_{catalog}").fetchall()
    return sorted(name for (name,) in rows)


@functools.lru_cache(4096)
def _is_refused(word: str) -> bool:
    """Words recur, so this is several times faster than searching each statement for them all."""
    return bool(re.fullmatch(refused_names(), word))


def _is_refused_call(name: str, qualifier: str, arguments: int) -> bool:
    between_dates = name == "age" and arguments + (qualifier not in _SCHEMAS) >= 2
    return _is_refused(name) and not between_dates


def _suspects(sql: str) -> Iterator[str]:
    """Every refused name that the statement may use, going by its tokens."""
    tokens = tokens_of(sql)
    for at, (text, _) in enumerate(tokens[:-1]):
        name, before, after = text.strip("\"'"), tokens[at - 1].text, tokens[at + 1].text
        if after == "(":
            qualifier = tokens[at - 2].text.strip('"') if before == "." else ""
            if _is_refused_call(name, qualifier, enclosed(tokens, at + 1)[0]):
                yield name
        elif before not in (".", "as") and re.fullmatch(_KEYWORDS, text.strip('"')):
            yield name
        elif text == "u" and re.search(r"u&[\"']", sql, re.IGNORECASE):
            yield "U&"
        yield from sorted(refused_views().intersection(re.findall(r"\w+", text)))


def _uses(node: Any, is_table: bool = False) -> Iterator[str]:
    """Every refused name that a parse tree does use."""
    if isinstance(node, list):
        for child in node:
            yield from _uses(child)
    elif isinstance(node, dict):
        name, qualifier = node.get("function_name", "").lower(), node.get("schema", "").lower()
        is_aggregate = name == "histogram" and not is_table
        if not is_aggregate and _is_refused_call(name, qualifier, len(node.get("arguments", ()))):
            yield name
        if (table := node.get("table_name", "").lower()) in refused_views():
            yield table
        if re.fullmatch(_KEYWORDS, column := ".".join(node.get("column_names", ())).lower()):
            yield column
        for key, child in node.items():
            yield from _uses(child, key == "function")
