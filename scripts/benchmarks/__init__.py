"""The parts of ``scripts/benchmark.py``. Each module here has a ``run`` that yields ``Row``s."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple
from unittest.mock import patch

import psutil


class Row(NamedTuple):
    """One measurement. With a peer, the value is ``ours / peer``."""

    name: str
    ours: float
    unit: str
    peer_name: str = ""
    peer: float | None = None
    #: What the value should reach, or stay under.
    at_least: float | None = None
    at_most: float | None = None

    @property
    def value(self) -> float:
        return self.ours if self.peer is None else self.ours / self.peer

    @property
    def met(self) -> bool:
        too_low = self.at_least is not None and self.value < self.at_least
        return not too_low and (self.at_most is None or self.value <= self.at_most)


def duration(work: Callable[[], object], clock: Callable[[], float] = time.perf_counter) -> float:
    """The seconds that one call takes, by the wall clock unless another is given."""
    start = clock()
    work()
    return clock() - start


def rates(
    *works: Callable[[], float],
    seconds: float = 0.4,
    rounds: int = 5,
    clock: Callable[[], float] = time.process_time,
) -> list[float]:
    """For each function, the units of work (its return value) that it does in a second.

    The functions take turns, so that a busy moment slows them alike, and each gets its median
    round. The default clock is this process's CPU time, which suits work on one core.
    """
    for work in works:
        work()  # compiles, and warms caches
    measured: list[list[float]] = [[] for _ in works]
    for _ in range(rounds):
        for work, own in zip(works, measured, strict=True):
            units, start = 0.0, clock()
            while (elapsed := clock() - start) < seconds:
                units += work()
            own.append(units / elapsed)
    return [statistics.median(own) for own in measured]


@contextmanager
def timed(owner: Any, *methods: str) -> Iterator[list[float]]:
    """A list that gets the CPU time of each call to these methods of a class or an object."""
    spent: list[float] = []

    def timing(method: Any) -> Any:
        def call(*args: Any, **kwargs: Any) -> Any:
            start = time.process_time()
            result = method(*args, **kwargs)
            spent.append(time.process_time() - start)
            return result

        return call

    with patch.multiple(owner, **{name: timing(getattr(owner, name)) for name in methods}):
        yield spent


def peak_memory(*arguments: Any) -> float:
    """The megabytes that a new Python with these arguments holds at its peak, children included."""
    with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL) as process:
        family, peak = psutil.Process(process.pid), 0
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                members = [family, *family.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in members))
            time.sleep(0.05)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return peak / 1e6
