"""Tells from a worker's pulse whether it has passed its time limit, and says where it hung."""

import re
import sys
import time
from pathlib import Path
from typing import Any

from numba.core import event

from clenvs.core.agent import pulse

#: The seconds that starting a worker, or compiling, may take under any limit.
START_UP = 600.0
#: A longer gap between two looks counts as this many seconds: both processes may have been stopped.
LONGEST_GAP = 2.0

STARTING, COMPILING = "starting its worker", "compiling"


class Watchdog:
    """Kept by the process that watches, for one task."""

    def __init__(self, shared: pulse.Pulse, limit: float | None) -> None:
        self._pulse, self._limit = shared, limit
        self._pulse.stage = STARTING.encode()
        self.reset()

    @property
    def doing(self) -> str:
        return COMPILING if self._pulse.compilers else str(self._pulse.stage.decode())

    @property
    def silent(self) -> float:
        """The seconds since the last beat."""
        return self._counted + self._excused

    def reset(self) -> None:
        self._beats, self._looked = self._pulse.beats, time.monotonic()
        self._counted = self._excused = 0.0

    def look(self) -> str | None:
        """The limit that the worker has passed, if any."""
        if self._pulse.beats != self._beats:
            self.reset()
        now, doing = time.monotonic(), self.doing
        gap, self._looked = min(now - self._looked, LONGEST_GAP), now
        if doing in (STARTING, COMPILING):
            self._excused += gap
        else:
            self._counted += gap
        if self._limit is not None and self._counted > self._limit:
            return f"passed the time limit of {self._limit:g} s (--time-limit) while {doing}"
        if self._limit is not None and self._excused > (allowed := max(self._limit, START_UP)):
            return f"passed the {allowed:g} s that --time-limit allows for {doing}"
        return None


def share(shared: pulse.Pulse) -> None:
    """In the worker: beat where the watchdog looks."""
    pulse.current = shared
    event.register("numba:compiler_lock", _Compiling())
    sys.meta_path.insert(0, _Importing())


def with_stack(line: str, dump: str) -> str:
    """A failure's text: the frames of ``faulthandler``'s dump, and a line that names a place.

    That is the innermost frame outside Python and its libraries, if there is one.
    """
    frames = re.findall(r'File "(.*)", line (\d+) in (.*)', dump.partition("\nStack")[0])
    if not frames:
        return f"{line}\n"
    libraries = (sys.prefix, sys.base_prefix, "<", str(Path(__file__).parents[2]))
    own = (frame for frame in frames if not frame[0].startswith(libraries))
    file, number, function = next(own, frames[0])
    stack = "".join('  File "{}", line {}, in {}\n'.format(*frame) for frame in reversed(frames))
    place = f"{Path(file).name}:{number} in {function}"
    return f"Stack (most recent call last):\n{stack}{line}, at {place}\n"


class _Compiling(event.Listener):
    def on_start(self, event: Any) -> None:
        pulse.current.compilers += 1

    def on_end(self, event: Any) -> None:
        pulse.current.compilers -= 1


class _Importing:
    """Each new module is a beat, since a library such as PyTorch can take a minute to import."""

    def __init__(self) -> None:
        self._seen: set[str] = set()  # a loop may try the same missing one for ever

    def find_spec(self, name: str, *where: Any) -> None:
        if name not in self._seen:
            self._seen.add(name)
            pulse.beat()
