"""Runs inside the sandbox, beside the project: makes one call of a test, or runs a snippet.

It imports nothing of clenvs, and holds no expected value and no house rule. It only reports what
happened, so code that tampers with it gains nothing.
"""

import io
import marshal
import sys
from importlib import import_module
from types import FrameType
from typing import Any

SNIPPET_CHARACTERS = 4000


def run(job: str, arguments: tuple[Any, ...]) -> Any:
    """The entry point that the worker calls."""
    return _snippet(*arguments) if job == "snippet" else _call(*arguments)


def _call(
    data: int, command: str, arguments: dict[str, Any], settings: dict[str, int], is_traced: bool
) -> list[Any]:
    """The answer, the tables that changed, and for a traced call the conventions that it used."""
    fixture = import_module("_fixture")
    app, tables = import_module(fixture.APP), fixture.TABLES[data]
    loaded: dict[str, Any] = {}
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
    changes: dict[str, Any] = {}
    for table, rows in loaded.items() if data else ():  # a visible test checks the answer alone
        if rows != (before := marshal.loads(tables[table])):
            gone = [row["id"] for row in before if row not in rows]
            new = sorted((row for row in rows if row not in before), key=lambda row: row["id"])
            changes |= {table: [gone, new]} if gone or new else {}
    return [answer, changes, sorted(used)]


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
