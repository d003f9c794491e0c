"""How an evaluation's time and memory grow at ten times the worlds, or the instances."""

import time
import tracemalloc
from collections.abc import Iterator
from typing import Any

import clenvs
from benchmarks import Row
from clenvs.evaluation.result import Result

#: By domain: the worlds of the small run, which are also the most that are held at once.
WORLDS = {"Poker": 64, "Spectrum": 64, "Sales": 32, "Cohort": 32}


def run() -> Iterator[Row]:
    for name, worlds in WORLDS.items():
        small = name, worlds, 1
        _evaluate(name, 2, 1)  # compiles
        for what, large in (("worlds", (name, 10 * worlds, 1)), ("instances", (name, worlds, 10))):
            label = f"{name}, ten times the {what}"
            # The small run is timed on both sides of the large, since a machine's speed wanders.
            before, long, after = (_seconds(*sizes) for sizes in (small, large, small))
            yield Row(label, long, "s", "the small run", (before + after) / 2, at_most=11)
            (low, few), (high, many) = _memory(*small), _memory(*large)
            # Joining the chunks' rewards holds one arm twice for a moment.
            yield Row(f"{label}, memory", high - low, "MB", "the results'", many - few, at_most=1.5)


def _evaluate(name: str, worlds: int, stretch: int) -> Result:
    keywords = {"schedule": "short", "stretch": stretch}
    return clenvs.evaluate(
        name, "adaptive", worlds, env_kwargs=keywords, batch_size=WORLDS[name], progress=False
    )


def _seconds(*sizes: Any) -> float:
    start = time.process_time()
    _evaluate(*sizes)
    return time.process_time() - start


def _memory(*sizes: Any) -> tuple[float, float]:
    """The megabytes of Python's and NumPy's allocations at their peak, and of the four arms."""
    tracemalloc.start()
    result = _evaluate(*sizes)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak / 1e6, 4 * result.stateful.nbytes / 1e6
