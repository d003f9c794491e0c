"""Runs inside the sandbox, beside the project: makes one call of a test, or runs a snippet.

It imports nothing of clenvs, and holds no expected value and no house rule. It only reports what
happened, so code that tampers with it gains nothing.
"""

from __future__ import annotations

import functools
import io
import marshal
import sys
from importlib import import_module

TYPE_CHECKING = False  # importing typing would cost each run several milliseconds
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

    Tables = dict[str, list[dict[str, Any]]]

SNIPPET_CHARACTERS = 4000


def run(job: str, arguments: tuple[Any, ...]) -> Any:
    """The entry point that the worker calls."""
    return _snippet(*arguments) if job == "snippet" else _call(*arguments)


def changes(before: Tables, after: Tables) -> dict[str, Any]:
    """For each table that differs, the ids of the rows that are gone, and the rows that are new."""
    found: dict[str, Any] = {}
    for table, rows in after.items():
        if rows != before[table]:
            gone = [row["id"] for row in before[table] if row not in rows]
            new = sorted((r for r in rows if r not in before[table]), key=lambda row: row["id"])
            found |= {table: [gone, new]} if gone or new else {}
    return found


@functools.cache
def _import_failure(app: str) -> tuple[Exception, Any] | None:
    """Import the project, once: if that fails, a try for each test would run out of time."""
    try:
        import_module(app).catalogues()
    except Exception as error:
        return error, error.__traceback__
    return None


def _call(
    data: int, command: str, arguments: dict[str, Any], settings: dict[str, int], is_traced: bool
) -> list[Any]:
    """The answer; on hidden data, the ``changes``; and if traced, the conventions used."""
    fixture = import_module("_fixture")
    if failure := _import_failure(fixture.APP):
        raise failure[0].with_traceback(failure[1])
    app = sys.modules[fixture.APP]
    tables = fixture.TABLES[data]
    loaded: Tables = {}
    used: set[str] = set()

    def load(table: str) -> Any:
        return loaded.setdefault(table, marshal.loads(tables[table]))

    def witness(frame: FrameType, event: str, argument: object) -> None:
        if key := fixture.WITNESSES.get((frame.f_code.co_filename, frame.f_code.co_name)):
            used.add(key)

    if is_traced:
        used.update(key for key, catalogue in app.catalogues().items() if command in catalogue)
        sys.setprofile(witness)
    try:
        answer = app.dispatch(app.connect(load, settings), command, **arguments)
    finally:
        sys.setprofile(None)
    before = {table: marshal.loads(tables[table]) for table in loaded if data}
    return [answer, changes(before, loaded) if data else {}, sorted(used)]


def _snippet(code: str) -> str:
    """What the code prints, and its traceback."""
    sys.stdout = sys.stderr = printed = io.StringIO()
    try:
        exec(compile(code, "<snippet>", "exec"), {"__name__": "__main__"})
    except SystemExit:
        pass
    except BaseException as error:
        import traceback  # slow to import, and seldom needed

        frames = traceback.extract_tb(error.__traceback__)[1:]
        own = [frame for frame in frames if not frame.filename.startswith(("/", "<frozen"))]
        printed.writelines(traceback.format_list(own[-4:]) + traceback.format_exception_only(error))
    return printed.getvalue()[: SNIPPET_CHARACTERS + 1]
