"""What a new process waits for, with the kernels cached. The clock is the wall's."""

import statistics
import subprocess
import sys
from collections.abc import Iterator

from benchmarks import Row, duration

FIRST_STEP = "import gymnasium as g; e = g.make('clenvs:CL/Poker-v0'); e.reset(seed=0); e.step(1)"
COMMANDS = {
    "gymnasium": ["-c", "import gymnasium"],
    "import clenvs": ["-c", "import clenvs"],
    "clenvs --help": ["-m", "clenvs", "--help"],
    # Without the interpreter's shutdown, which comes after the step.
    "step": ["-c", f"{FIRST_STEP}; import os; os._exit(0)"],
}


def run() -> Iterator[Row]:
    rounds = [{name: _seconds(each) for name, each in COMMANDS.items()} for _ in range(8)]
    median = {name: statistics.median(own[name] for own in rounds[1:]) for name in COMMANDS}
    peer = median["gymnasium"]
    for name in ("import clenvs", "clenvs --help"):
        yield Row(f"{name}, beyond Gymnasium's {peer:.2f} s", median[name] - peer, "s", at_most=0.2)
    yield Row("from Python's start to the first poker step", median["step"], "s", at_most=1.5)


def _seconds(arguments: list[str]) -> float:
    command = [sys.executable, *arguments]
    return duration(lambda: subprocess.run(command, check=True, capture_output=True))
