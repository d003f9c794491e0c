"""What the sandbox and its worker process agree on."""

import enum
import pickle
import signal
import sys
from typing import Any

#: DuckDB's own limit for a database with its running query, and the system's for the whole worker.
QUERY_MEGABYTES = 256
PROCESS_MEGABYTES = 1024
#: The worker keeps this many databases, and drops the one that was used longest ago.
OPEN_DATABASES = 24
#: The exit status of a worker whose query ran out of time.
TIMED_OUT = 1 if sys.platform == "win32" else -signal.SIGALRM


class Signal(enum.Enum):
    """What the worker sends besides results."""

    READY = enum.auto()
    SEND_TABLES = enum.auto()
    OUT_OF_MEMORY = enum.auto()
    BROKEN = enum.auto()


def send(pipe: Any, message: Any) -> None:
    """Write a message to an unbuffered pipe."""
    data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    left = memoryview(len(data).to_bytes(8) + data)
    while left:
        left = left[pipe.write(left) :]


def receive(pipe: Any) -> Any:
    """Read a message from an unbuffered pipe. Raises ``EOFError`` if the other end has gone."""
    return pickle.loads(_read(pipe, int.from_bytes(_read(pipe, 8))))


def _read(pipe: Any, size: int) -> bytearray:
    data = bytearray(size)
    left = memoryview(data)
    while left:
        count = pipe.readinto(left)
        if not count:
            raise EOFError
        left = left[count:]
    return data
