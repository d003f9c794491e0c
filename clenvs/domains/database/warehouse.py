"""Runs the numeric id's SQL in this process. We compile it ourselves, so it needs no sandbox."""

import os
import re
import threading

import duckdb

from clenvs.domains.database import tables
from clenvs.domains.database.world import Layout
from clenvs.domains.parts.sql import engine
from clenvs.domains.parts.sql.protocol import QUERY_MEGABYTES
from clenvs.domains.parts.sql.recent import Recent
from clenvs.domains.parts.sql.result import Result

OPEN_WAREHOUSES = 64


class _Warehouse:
    """A layout in DuckDB. A table is loaded when a query first needs it."""

    def __init__(self, layout: Layout) -> None:
        self._process = os.getpid()
        self._connection = engine.connect(QUERY_MEGABYTES)
        self._waiting = tables.builders(layout)
        self._lock = threading.Lock()

    def run(self, sql: str) -> Result:
        with self._lock:
            needed = list(self._waiting) if "duckdb_" in sql else re.findall(r"\w+", sql)
            for name in needed:
                if name in self._waiting:
                    engine.load(self._connection, name, self._waiting[name]())
                    del self._waiting[name]
            try:
                return engine.fetch(self._connection, sql)
            except (duckdb.CatalogException, duckdb.BinderException, duckdb.DataError) as error:
                # The later lines suggest names, which would depend on what has been loaded.
                return Result.failed(str(error).partition("\n")[0])

    def __del__(self) -> None:
        if os is not None and os.getpid() != self._process:
            _INHERITED.append(self._connection)


_OPEN: Recent[_Warehouse] = Recent(OPEN_WAREHOUSES)
_RESULTS: Recent[Result] = Recent(60_000)  # rows, of about a kilobyte with their SQL
# Closing a connection that came through a fork can crash, so the child keeps them, unused.
_INHERITED: list[engine.Connection] = []


def run(layout: Layout, sql: str) -> Result:
    """The result of a query on a layout's warehouse."""
    result = _RESULTS.get((layout.key, sql))
    if result is None:
        warehouse = _OPEN.get(layout.key)
        if warehouse is None:
            _OPEN.put(layout.key, warehouse := _Warehouse(layout))
        result = warehouse.run(sql)
        _RESULTS.put((layout.key, sql), result, 1 + len(result.rows) // 2)
    return result
