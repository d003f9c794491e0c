"""A process's temporary folder, which another process deletes if this one is killed.

The owner holds a lock on it. The system releases that however the owner ends, whereas a process id
can't tell whether a process in another container lives.
"""

import os
import socket
import sys
import tempfile
import weakref
import zlib
from contextlib import ExitStack, suppress
from pathlib import Path

from clenvs.core.agent import files

if sys.platform != "win32":
    import fcntl

# By process id, as a forked child must not use its parent's, and by temporary directory.
_current: "weakref.WeakValueDictionary[tuple[int, str], Scratch]" = weakref.WeakValueDictionary()
_swept: set[str] = set()


class Scratch:
    """The folder lasts as long as this object."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="clenvs-"))
        if (lock := _lock(self.path)) is not None:  # only now may a sweep find it
            self.path = self.path.rename(self.path.with_name(self.path.name + _suffix()))
        weakref.finalize(self, _delete, self.path, lock, os.getpid())


def scratch() -> Scratch:
    """This process's. Keep it for as long as anything in it is needed."""
    directory = tempfile.gettempdir()
    if directory not in _swept:
        sweep()
    return _current.get(key := (os.getpid(), directory)) or _current.setdefault(key, Scratch())


def sweep() -> None:
    """Delete the folders that killed processes have left."""
    _swept.add(directory := tempfile.gettempdir())
    for path in Path(directory).glob(f"clenvs-*{_suffix()}"):
        if (lock := _lock(path)) is not None:
            with suppress(OSError):
                _delete(path, lock, os.getpid())


def _suffix() -> str:
    """A lock on a network's disk may not reach other hosts, so each sweeps only its own."""
    return f".{zlib.crc32(socket.gethostname().encode()):08x}"


def _lock(path: Path) -> int | None:
    """A descriptor that holds the lock, unless it is taken or the system has no such locks."""
    if sys.platform == "win32":
        return None
    with suppress(OSError), ExitStack() as failing:
        descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        failing.callback(os.close, descriptor)
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        failing.pop_all()
        return descriptor
    return None


def _delete(path: Path, lock: int | None, owner: int) -> None:
    try:
        if os.getpid() == owner:
            files.delete(path)
    finally:
        if lock is not None:
            os.close(lock)
