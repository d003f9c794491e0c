"""A locked-down DuckDB database in memory, filled from NumPy arrays."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import duckdb
import numpy as np

from clenvs.domains.parts.sql.result import MAX_ROWS, Result

Connection: TypeAlias = duckdb.DuckDBPyConnection

_SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "allow_community_extensions": False,
    "python_enable_replacements": False,  # or SQL could read the calling frame's variables
    "threads": 1,  # with more, sums of floats and the order of rows vary
    "async_threads": 0,  # they serve files, and their stacks take 64 MB a database
    "temp_directory": "",
    "secret_directory": "/",  # a query can read a setting, and this would name the user's home
    "enable_external_access": False,
}


def connect(megabytes: int) -> Connection:
    """An empty database that reaches no file, network or Python variable, whatever it is told."""
    connection = duckdb.connect(config={**_SETTINGS, "memory_limit": f"{megabytes}MB"})
    connection.execute("SET GLOBAL TimeZone = 'UTC'; SET GLOBAL Calendar = 'gregorian'")
    connection.execute("SET lock_configuration = true")
    return connection


def load(connection: Connection, name: str, columns: Mapping[str, Any]) -> None:
    """Create a table. A masked value, a NaN or a None becomes NULL."""
    arrays, selected = {}, []
    for number, (column, values) in enumerate(columns.items()):
        array, cast = np.asanyarray(values), ""
        if array.dtype.kind in "UO":
            array, cast = array.astype(object, copy=False), "::VARCHAR"
        elif array.dtype.kind == "M":
            cast = "::DATE" if array.dtype == "M8[D]" else "::TIMESTAMP"
            array = array.astype("M8[us]")
        arrays[f"c{number}"] = array if array.flags.c_contiguous else array.copy()
        selected.append(f'c{number}{cast} AS "{column}"')
    connection.register("arrays", arrays)
    try:
        connection.execute(f"CREATE TABLE {name} AS SELECT {', '.join(selected)} FROM arrays")
    finally:
        connection.unregister("arrays")


def fetch(connection: Connection, sql: str | duckdb.Statement) -> Result:
    """Run a statement and cap its result. Raises what DuckDB raises."""
    columns = [column[0] for column in connection.execute(sql).description]
    return Result.capped(columns, connection.fetchmany(MAX_ROWS + 1))
