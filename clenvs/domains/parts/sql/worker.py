"""The process in which an agent's SQL runs. It ends with its input, and so with its parent.

DuckDB's own limits on time and memory are soft: some functions never look at them. These are hard.
"""

import contextlib
import faulthandler
import io
import os
import re
import signal
import sys
import threading
import time
from pathlib import Path
from typing import Any

import duckdb

from clenvs.domains.parts.sql import engine, guards, names
from clenvs.domains.parts.sql.protocol import (
    OPEN_DATABASES,
    PROCESS_MEGABYTES,
    QUERY_MEGABYTES,
    Signal,
    receive,
    send,
)
from clenvs.domains.parts.sql.recent import Recent
from clenvs.domains.parts.sql.result import Result


def serve(requests: Any, replies: Any) -> None:
    """Answer each request, ``(key, sql, seconds)``, with a ``Result`` or a ``Signal``."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C means
    if sys.platform != "win32":  # the alarm must end the process, whatever the parent did with it
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM])
    threading.Thread(target=_follow, args=[os.getppid()], daemon=True).start()
    names.refused_views()  # found once, and not on a query's time
    _limit_memory()
    databases: Recent[guards.Guarded] = Recent(OPEN_DATABASES)
    send(replies, Signal.READY)
    while True:
        key, sql, seconds = receive(requests)
        guarded = databases.get(key)
        if guarded is None:
            send(replies, Signal.SEND_TABLES)
            database = engine.connect(QUERY_MEGABYTES)
            try:
                for name, columns in receive(requests).items():
                    engine.load(database, f'"{name}"', columns)
            except duckdb.Error as error:
                return send(replies, str(error))
            for dropped in databases.put(key, guarded := guards.Guarded(database)):
                dropped.database.close()
            send(replies, Signal.READY)
        send(replies, _answer(guarded, sql, seconds))
        guarded.renew()  # while the agent reads the answer


def _answer(guarded: guards.Guarded, sql: str, seconds: float) -> Result | Signal:
    _end_in(seconds)
    try:
        return guarded.run(sql)
    except (duckdb.OutOfMemoryException, MemoryError):
        return Signal.OUT_OF_MEMORY
    except (duckdb.InternalException, duckdb.FatalException):
        return Signal.BROKEN
    except Exception as error:  # whatever the statement caused is the agent's to read
        message = str(error)
        exhausted = re.match(r"[\w ]*Error: (std::bad_alloc|Allocation failure)", message)
        return Signal.OUT_OF_MEMORY if exhausted else Result.failed(message)
    finally:
        _end_in(0)


def _end_in(seconds: float) -> None:
    """End the process after this long, whatever a query is doing then. 0 calls that off."""
    if sys.platform != "win32":
        signal.setitimer(signal.ITIMER_REAL, seconds)
    elif seconds:  # it starts a thread each time, which takes far longer
        faulthandler.dump_traceback_later(seconds, exit=True)
    else:
        faulthandler.cancel_dump_traceback_later()


def _follow(parent: int) -> None:
    """End with the parent even in the middle of a query, when nothing reads the input."""
    while os.getppid() == parent:
        time.sleep(0.25)
    os._exit(0)


def _limit_memory() -> None:
    """Cap what the process may allocate from here on. Only Linux enforces such a cap."""
    if sys.platform != "linux":
        return
    import resource

    used = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
    limit, ceiling = used + (PROCESS_MEGABYTES << 20), resource.getrlimit(resource.RLIMIT_DATA)[1]
    if ceiling == resource.RLIM_INFINITY or limit < ceiling:
        resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


if __name__ == "__main__":
    with contextlib.suppress(EOFError, BrokenPipeError):
        pipes = io.FileIO(0), io.FileIO(os.dup(1), "w")
        os.dup2(2, 1)  # whatever DuckDB prints must not be taken for a reply
        serve(*pipes)
