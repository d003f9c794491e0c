"""Runs an agent's SQL in a process that can be killed, on tables that it can only read."""

import contextlib
import os
import subprocess
import sys
import threading
import weakref
from collections.abc import Callable, Hashable, Mapping
from typing import Any, TypeAlias

from clenvs.core.config import checks
from clenvs.core.config.escapes import encodable
from clenvs.domains.parts.sql import protocol
from clenvs.domains.parts.sql.protocol import TIMED_OUT, Signal
from clenvs.domains.parts.sql.recent import Recent
from clenvs.domains.parts.sql.result import Result

#: Tables by name, each with its columns by name: arrays of numbers, booleans, strings or dates.
Tables: TypeAlias = Mapping[str, Mapping[str, Any]]

SECONDS = 3.0

_MODULE = "clenvs.domains.parts.sql.worker"
# The package's own __init__ would import Gymnasium, which the worker has no use or time for.
_START = f"""
import importlib.util, runpy, sys
sys.modules["clenvs"] = importlib.util.module_from_spec(importlib.util.find_spec("clenvs"))
runpy.run_module("{_MODULE}", run_name="__main__")
"""
_RESULTS: Recent[Result] = Recent(32 << 20)  # weighed in bytes, roughly


class Sandbox:
    """One environment's use of the worker, which all sandboxes of a process share.

    The worker starts at the first query, and ends when the last sandbox that used it is closed or
    collected. A sandbox holds no handle, so it can be pickled and copied, and used after ``close``.
    """

    def __init__(self, seconds: float = SECONDS) -> None:
        self.seconds = checks.number("the time limit of a query", seconds, 0.01, 3600)

    def query(self, sql: str, key: Hashable, tables: Callable[[], Tables]) -> Result:
        """Run one statement. Whatever is wrong with it comes back as the result's ``error``.

        ``key`` names the tables' content, and is plain data: equal keys must mean equal tables, in
        every domain. ``tables`` is called only if the worker doesn't hold them yet.
        """
        sql = encodable(sql)  # DuckDB can't take a lone surrogate
        request = key, sql, self.seconds
        result = _RESULTS.get(request)
        if result is None:
            try:
                result = _worker.ask(self, request, tables)
            except _StoppedError as stopped:  # not kept: another try may fare better
                return Result.failed(f"The query was stopped: {stopped}.")
            cells = sum(60 + len(cell) for row in (result.columns, *result.rows) for cell in row)
            _RESULTS.put(request, result, 500 + len(sql) + len(result.error or "") + cells)
        return result

    def close(self) -> None:
        """End the worker, unless another sandbox is using it."""
        _worker.release(id(self))


class _StoppedError(Exception):
    """A query took its worker down."""


class _Worker:
    """The parent's end of the worker process."""

    def __init__(self) -> None:
        self.process: subprocess.Popen[bytes] | None = None
        self._users: dict[int, weakref.finalize[Any, Sandbox]] = {}
        self._lock = threading.RLock()  # the collector may release a user in the middle of a query

    def ask(self, user: Sandbox, request: tuple[Any, ...], tables: Callable[[], Tables]) -> Result:
        with self._lock:
            if id(user) not in self._users:
                self._users[id(user)] = weakref.finalize(user, self.release, id(user))
            try:
                return self._converse(request, tables)
            except BaseException:  # Ctrl-C too: an unread answer would go to the next query
                self.stop()
                raise

    def release(self, user: int) -> None:
        with self._lock:
            if finalizer := self._users.pop(user, None):
                finalizer.detach()
            if not self._users:
                self.stop()

    def stop(self) -> None:
        process, self.process = self.process, None
        if process is not None:
            with contextlib.suppress(OSError), process:  # leaving closes the pipes, and waits
                process.kill()

    def disown(self) -> None:
        """In a forked child: leave the worker to the parent, and don't hold its input open."""
        process, self.process = self.process, None
        self._lock, self._users = threading.RLock(), {}
        if process is not None and process.stdin and process.stdout:
            process.stdin.close()
            process.stdout.close()
            process.returncode = 0  # it is not this process's to wait for

    def _start(self) -> None:
        self.stop()
        # `subprocess`, since the daemons of AsyncVectorEnv may not use `multiprocessing`.
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-c", _START],
            bufsize=0,  # a fork must find no buffer to flush, and no buffer's lock
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd="/",  # which one of DuckDB's settings tells
            env={
                **os.environ,
                "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
                "OPENBLAS_NUM_THREADS": "1",
            },
        )

        if self._exchange() is not Signal.READY:
            raise RuntimeError(f"the SQL worker didn't start: try {sys.executable} -m {_MODULE}")

    def _converse(self, request: tuple[Any, ...], tables: Callable[[], Tables]) -> Result:
        if self.process is None or self.process.poll() is not None:
            self._start()
        assert self.process is not None
        reply = self._exchange(request)
        if reply is Signal.SEND_TABLES:
            content = {name: dict(columns) for name, columns in tables().items()}
            if (reply := self._exchange(content)) is not Signal.READY:
                raise RuntimeError(f"the SQL worker can't load the tables: {reply or 'it ended'}")
            reply = self._exchange()
        if isinstance(reply, Result):
            return reply
        if reply is None and self.process.wait() == TIMED_OUT:
            raise _StoppedError(f"it ran past the time limit of {request[-1]:g} s")
        if reply is Signal.OUT_OF_MEMORY:
            raise _StoppedError("it ran past the memory limit")
        raise _StoppedError("it ran past the memory limit, or made the database fail")

    def _exchange(self, message: Any = None) -> Any:
        """Send a message, if there is one, and wait for the next. None if the worker has ended."""
        assert self.process is not None
        try:
            if message is not None:
                protocol.send(self.process.stdin, message)
            return protocol.receive(self.process.stdout)
        except (EOFError, BrokenPipeError):
            return None


_worker = _Worker()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_worker.disown)
