"""Codebase: how soon a world is ready, what a run of tests costs, and an evaluation's memory.

Times are by the wall clock, since most of the work is in another process.
"""

import itertools
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import gymnasium as gym

from benchmarks import Row, duration, peak_memory
from clenvs.domains.codebase.hard.commands import READ, SEARCH, TEST, WRITE

TEXT, HARD = "clenvs:CL/CodebaseText-v0", "clenvs:CL/CodebaseHard-v0"


def seconds(work: Callable[[], object], times: int = 50) -> float:
    """The median time of a call."""
    return statistics.median(duration(work) for _ in range(times))


def pytest_seconds(files: dict[str, str]) -> float:
    """The same tests, as pytest runs them from disk."""
    with tempfile.TemporaryDirectory() as folder:
        for path, text in files.items():
            Path(folder, path).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, path).write_text(text)
        command = [sys.executable, "-B", "-m", "pytest", "-q", "--tb=no"]
        environment = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        return seconds(
            lambda: subprocess.run(command, cwd=folder, env=environment, capture_output=True), 3
        )


def timings() -> Iterator[Row]:
    with gym.make(TEXT, split="train") as env:
        seeds, edits = itertools.count(), itertools.count()

        def new_world() -> None:
            env.reset(seed=next(seeds))

        def cold_start() -> None:
            env.close()
            new_world()

        def edit_and_test() -> None:
            env.reset(options={"instance": 0})
            env.step(f"edit {path} 1\n{first_line}  # unlike any edit before: {next(edits)}")
            env.step("test")

        def read() -> None:
            env.reset(options={"instance": 0})
            for _ in range(30):
                env.step(f"read {path}")

        new_world()
        where = env.unwrapped.containment()
        yield Row("a new world and its first bug", seconds(new_world), "s", at_most=0.5)
        yield Row(
            f"the same, starting the sandbox ({where})", seconds(cold_start, 9), "s", at_most=0.5
        )
        files, path = env.unwrapped.files(), env.unwrapped.truth()["bug_path"]
        first_line = files[path].partition("\n")[0]
        run = seconds(edit_and_test)
        yield Row("a run of all tests on edited code, uncached", run, "s", at_most=0.15)
        yield Row("the same, against pytest", run, "s", "pytest from disk", pytest_seconds(files))
        yield Row("a text step that reads a file", 1e3 * seconds(read) / 30, "ms", at_most=1.0)


def hard_timings() -> Iterator[Row]:
    with gym.make(HARD, split="train") as env:
        seeds, edits = itertools.count(), itertools.count()

        def new_world() -> None:
            env.close()
            env.reset(seed=next(seeds))
            env.step(str(TEST()))

        def edited() -> str:
            return f"{source}# unlike any edit before: {next(edits)}\n"

        def step_after_edit(call: object) -> float:
            env.reset(options={"instance": 0})
            env.step(str(WRITE(path=path, content=edited())))
            return duration(lambda: env.step(str(call)))

        def steps(call: object) -> float:
            return statistics.median(step_after_edit(call) for _ in range(50))

        ready = seconds(new_world, 9)
        yield Row("hard: a new world, the sandbox and a first run of tests", ready, "s", at_most=2)
        files, path = env.unwrapped.files(), env.unwrapped.truth()["path"]
        source, workspace = files[path], env.unwrapped.lanes.domain.members[0].workspace
        cases = [test.case for test in workspace.project.tests + workspace.task.visible]
        pairs = [  # in turns, so that a busy moment slows both
            (
                step_after_edit(TEST()),
                duration(lambda: workspace.project.call(cases, {path: edited()})),
            )
            for _ in range(50)
        ]
        step, bare = map(statistics.median, zip(*pairs, strict=True))
        name = "hard: a step that runs all visible tests"
        yield Row(name, step, "s", "the bare run in the sandbox", bare, at_most=1.25)
        yield Row(f"{name}, against pytest", step, "s", "pytest from disk", pytest_seconds(files))
        yield Row("hard: a step that searches", 1e3 * steps(SEARCH(pattern=r"def \w+_total")), "ms")
        yield Row("hard: a step that reads a file", 1e3 * steps(READ(path=path)), "ms", at_most=1.0)


def run() -> Iterator[Row]:
    yield from timings()
    yield from hard_timings()
    # Every phase of the default schedule, shortened: memory does not depend on their length.
    code = (
        "import clenvs; clenvs.evaluate('codebase', 'adaptive', 256, env_kwargs={'stretch': 0.03})"
    )
    gigabytes = peak_memory("-c", code) / 1000
    yield Row("peak memory while evaluating 256 worlds", gigabytes, "GB", at_most=2.0)
