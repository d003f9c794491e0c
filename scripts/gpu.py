"""Run every CUDA test and GPU benchmark, and print a table: ``python scripts/gpu.py``.

It takes at most ten minutes. The exit status is 1 if a test fails, if a part is cut short, or if a
measurement misses its target. What is skipped for want of a package is named.
"""

import contextlib
import importlib.util
import multiprocessing
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

import benchmarks
from benchmark import THREAD_SETTINGS, amount

ROOT = Path(__file__).parent.parent
#: In seconds from the start: when the tests are stopped, and when everything is.
TESTS_END, END = 330, 570
_MISSING = re.compile(r"(?:No module named|could not import) '([\w-]+)|(\w+) is missing: install")


def run_tests(seconds: float, *places: str, grace: float = 15) -> tuple[list[str], bool]:
    """Lines on the tests that are marked ``cuda``, and whether none failed or was cut short."""
    command = [sys.executable, "-m", "pytest", "-q", "-m", "cuda", *places]
    if importlib.util.find_spec("xdist") and not places:
        command += ["--numprocesses", "auto", "--maxprocesses", "12", "--dist", "worksteal"]
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "tests.xml")
        command += ["--continue-on-collection-errors", "--tb=short", f"--junitxml={report}"]
        with subprocess.Popen(command, cwd=ROOT, process_group=0) as process:
            try:
                process.wait(seconds)
            except subprocess.TimeoutExpired:
                process.send_signal(signal.SIGINT)  # it still writes its report, unless it hangs
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(grace)
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
        if not report.exists():
            return ["pytest wrote no report: it did not start, or it hung"], False
        outcomes, wanting = Counter(), defaultdict(set)
        for case in ElementTree.parse(report).iter("testcase"):
            tags = {"skipped": "skipped", "failure": "failed", "error": "failed"}
            problem = next((each for each in case if each.tag in tags), None)
            if problem is None:
                outcomes["passed"] += bool(case.get("name"))  # one that was cut short has none
            elif found := _MISSING.search(f"{problem.get('message')} {problem.text}"):
                wanting[found[1] or found[2]].add(case.get("classname") or case.get("name"))
            else:
                outcomes[tags[problem.tag]] += 1
    lines = [
        f"CUDA tests: {', '.join(f'{outcomes[k]} {k}' for k in ('passed', 'failed', 'skipped'))}"
    ]
    lines += [f"skipped for want of {k}: {', '.join(sorted(wanting[k]))}" for k in sorted(wanting)]
    if process.returncode not in (0, 1):
        return [*lines, "the tests were cut short"], False
    return lines, not outcomes["failed"]


def table(rows: list[benchmarks.Row]) -> Iterator[str]:
    yield "| what | on the GPU | on one core | ratio | target |"
    yield "| --- | --- | --- | --- | --- |"
    for row in rows:
        beside = (amount(row.peer), amount(row.value)) if row.peer else ("", "")
        target = f"{amount(row.at_least)}: {'met' if row.met else 'MISSED'}" if row.at_least else ""
        yield f"| {' | '.join([row.name, f'{amount(row.ours)} {row.unit}', *beside, target])} |"


def run_benchmarks(seconds: float, *arguments: object) -> tuple[list[benchmarks.Row], bool]:
    """The rows that are measured in time, and whether those are all."""
    context = multiprocessing.get_context("spawn")
    rows = context.SimpleQueue()
    process = context.Process(target=_measure, args=(rows, *arguments))
    process.start()
    process.join(seconds)
    process.kill()
    process.join()
    return [*iter(lambda: None if rows.empty() else rows.get(), None)], process.exitcode == 0


def _measure(rows: multiprocessing.SimpleQueue, *arguments: object) -> None:
    for row in importlib.import_module("benchmarks.gpu").run(*arguments):
        rows.put(row)


def main() -> int:
    start = time.monotonic()
    os.environ.update(dict.fromkeys(THREAD_SETTINGS, "1"))
    needed = "clenvs", "torch", "numba_cuda", "gymnasium", "pettingzoo", "pytest", "psutil"
    if missing := [name for name in needed if not importlib.util.find_spec(name)]:
        sys.exit(f"nothing can run for want of {', '.join(missing)}: pip install '.[dev]'")
    import torch

    if not torch.cuda.is_available():
        sys.exit("PyTorch finds no GPU")
    lines, have_passed = run_tests(TESTS_END)
    rows, are_all = run_benchmarks(END - (time.monotonic() - start))
    print(f"\n{torch.cuda.get_device_name()}, PyTorch {torch.__version__}", *lines, "", sep="\n")
    print(*table(rows), *["", "the benchmarks were cut short"] * (not are_all), sep="\n")
    return int(not (have_passed and are_all and all(row.met for row in rows)))


if __name__ == "__main__":
    sys.exit(main())
