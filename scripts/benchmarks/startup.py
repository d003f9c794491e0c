"""What a new process waits for: by the wall clock with the kernels cached, and to compile them."""

import os
import statistics
import subprocess
import sys
import tempfile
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
#: Prints the CPU time that ``clenvs run poker`` spends compiling. The peer is the same kernels,
#: with Numba's own pipeline for every function, as under a release of it that we don't know.
FIRST_RUN = """
import sys, time, numba
if sys.argv[1] == "peer":
    numba.version_info = numba.version_info._replace(short=(0, 0))
import clenvs
from clenvs.core.kernels.jit import processor_time
clenvs.evaluate("poker", "adaptive", seeds=2, env_kwargs={"schedule": "short"})
print(time.process_time() - processor_time())
"""


def run() -> Iterator[Row]:
    rounds = [{name: _seconds(each) for name, each in COMMANDS.items()} for _ in range(8)]
    median = {name: statistics.median(own[name] for own in rounds[1:]) for name in COMMANDS}
    peer = median["gymnasium"]
    for name in ("import clenvs", "clenvs --help"):
        yield Row(f"{name}, beyond Gymnasium's {peer:.2f} s", median[name] - peer, "s", at_most=0.2)
    yield Row("from Python's start to the first poker step", median["step"], "s", at_most=1.5)
    turns = [(_compiling("ours"), _compiling("peer")) for _ in range(3)]
    ours, peer = map(statistics.median, zip(*turns, strict=True))
    yield Row("compiling for poker's first run", ours, "s", "Numba's pipeline", peer, at_most=0.5)


def _compiling(side: str) -> float:
    with tempfile.TemporaryDirectory() as empty:
        command, cache = [sys.executable, "-c", FIRST_RUN, side], {"NUMBA_CACHE_DIR": empty}
        done = subprocess.run(command, env=os.environ | cache, check=True, capture_output=True)
    return float(done.stdout)


def _seconds(arguments: list[str]) -> float:
    command = [sys.executable, *arguments]
    return duration(lambda: subprocess.run(command, check=True, capture_output=True))
