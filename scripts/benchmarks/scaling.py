"""How an evaluation's time and memory grow at ten times the worlds, or the instances."""

import tracemalloc
from collections.abc import Callable, Iterator

import clenvs
from benchmarks import Row, rates
from clenvs.evaluation.stats.result import Result

#: The worlds of the small run, which are also the most that are held at once.
WORLDS = 32
#: By domain: a stretch of ``short`` that makes about 24 instances.
STRETCH = {"Poker": 0.2, "Spectrum": 0.3, "Sales": 2, "Cohort": 1}


def run() -> Iterator[Row]:
    for name in STRETCH:
        small = _evaluation(name, 1, 1)
        for what, factors in (("worlds", (10, 1)), ("instances", (1, 10))):
            large, label = _evaluation(name, *factors), f"{name}, ten times the {what}"
            often, seldom = rates(_counted(small), _counted(large), rounds=7)
            yield Row(label, 1 / seldom, "s", "the small run", 1 / often, at_most=11)
            (low, few), (high, many) = _memory(small), _memory(large)
            yield Row(f"{label}, memory", high - low, "MB", "the results'", many - few, at_most=1.1)


def _evaluation(name: str, worlds: int, length: int) -> Callable[[], Result]:
    keywords = {"schedule": "short", "stretch": length * STRETCH[name]}
    return lambda: clenvs.evaluate(
        name, "adaptive", worlds * WORLDS, env_kwargs=keywords, batch_size=WORLDS, progress=False
    )


def _counted(evaluation: Callable[[], Result]) -> Callable[[], float]:
    def work() -> float:
        evaluation()
        return 1

    return work


def _memory(evaluation: Callable[[], Result]) -> tuple[float, float]:
    """The megabytes of Python's and NumPy's allocations at their peak, and of the four arms."""
    tracemalloc.start()
    result = evaluation()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak / 1e6, 4 * result.stateful.nbytes / 1e6
