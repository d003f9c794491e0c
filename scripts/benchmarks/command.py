"""What a whole ``clenvs run`` takes by the wall clock, with the kernels cached."""

import statistics
import subprocess
import sys
from collections.abc import Iterator

from benchmarks import Row, duration

COMMAND = "run poker --agent adaptive --seeds 512"


def run() -> Iterator[Row]:
    _seconds(1)  # compiles
    rounds = [(_seconds(1), _seconds(2)) for _ in range(5)]
    one, two = map(statistics.median, zip(*rounds, strict=True))
    yield Row(f"clenvs {COMMAND}, on two cores", two, "s", at_most=6)
    yield Row("the same on one core", one, "s", "two cores", two)


def _seconds(workers: int) -> float:
    command = [sys.executable, "-m", "clenvs", *COMMAND.split(), f"--workers={workers}"]
    return duration(lambda: subprocess.run(command, check=True, capture_output=True))
