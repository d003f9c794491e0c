"""The parts of ``scripts/benchmark.py``. Each module here has a ``run`` that yields ``Row``s."""

import statistics
import time
from collections.abc import Callable
from typing import NamedTuple


class Row(NamedTuple):
    """One measurement. With a peer, the figure is ``ours / peer``."""

    name: str
    ours: float
    unit: str
    peer_name: str = ""
    peer: float | None = None
    #: What the figure should reach, or stay under.
    at_least: float | None = None
    at_most: float | None = None

    @property
    def figure(self) -> float:
        return self.ours if self.peer is None else self.ours / self.peer

    @property
    def met(self) -> bool:
        too_low = self.at_least is not None and self.figure < self.at_least
        return not too_low and (self.at_most is None or self.figure <= self.at_most)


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
