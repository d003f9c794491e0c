"""Suites: two workers against one, the price of storing, and the report on a large store.

These are wall times, so they need two idle cores.
"""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks import Row, duration, peak_memory
from clenvs.evaluation.play.arm_run import play_arm
from clenvs.evaluation.stats.arm import Arm
from clenvs.suite import admission, tables
from clenvs.suite.engines.local import LocalEngine
from clenvs.suite.job import Job
from clenvs.suite.plan import make_plan
from clenvs.suite.runner import run_suite
from clenvs.suite.spec import Suite, read_suite
from clenvs.suite.stamps import Stamp
from clenvs.suite.store import Store, job_name

SUITE = """
envs = ["poker", "spectrum", "sales", "cohort"]
agents = ["random", "heuristic", "adaptive", "stubborn", "forgetful", "oracle"]
"""
SEEDS = 160  # enough for a minute on one worker
ROUNDS = 3
ROWS = 50_000_000


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "suite.toml").write_text(SUITE)
        one_round(read_suite(folder / "suite.toml", 1), folder / "warm")  # compiles
        suite = read_suite(folder / "suite.toml", SEEDS)
        rounds = [one_round(suite, folder / str(turn)) for turn in range(ROUNDS)]
        bare, one, two = np.median(rounds, axis=0)
        yield Row("one worker", one, "s", "two workers", two, at_least=1.7)
        yield Row("one worker and a store", one, "s", "the same arms unstored", bare, at_most=1.15)

        per_seed = sum(2 * len(pair.config.terms.schedule) for pair in make_plan(suite).pairs)
        fill(read_suite(folder / "suite.toml", -(-ROWS // per_seed)), Store(folder / "large"))
        start = time.perf_counter()
        peak = peak_memory("-m", "clenvs", "report", folder / "large")
        yield Row("report on 50 million rows", time.perf_counter() - start, "s", at_most=60)
        yield Row("its peak memory", peak, "MB", at_most=2000)


def one_round(suite: Suite, folder: Path) -> tuple[float, float, float]:
    """The seconds without a store, and with one on one worker and on two.

    The first two take turns job by job: a shared machine's speed drifts by more within a minute
    than storing costs.
    """
    pairs = {pair.key: pair for pair in make_plan(suite).pairs}
    submit, unstored = LocalEngine.submit, []

    def play_then_submit(engine: LocalEngine, job: Job) -> None:
        pair, stateful = pairs[job.key], job.arm == "stateful"
        unstored.append(duration(lambda: play_arm(pair.config, pair.factory, job.seeds, stateful)))
        submit(engine, job)

    with patch.object(LocalEngine, "submit", play_then_submit):
        both = duration(lambda: run_suite(suite, folder / "one", workers=1, progress=False))
    two = duration(lambda: run_suite(suite, folder / "two", workers=2, progress=False))
    return sum(unstored), both - sum(unstored), two


def fill(suite: Suite, store: Store) -> None:
    """Store made-up rewards: the report's time depends on their number alone."""
    rng, pairs = np.random.default_rng(0), make_plan(suite).pairs
    admission.admit(store, pairs, set())
    for pair in pairs:
        terms, level = pair.config.terms, {"oracle": 2, "heuristic": 0}.get(pair.label, 1)
        for arm in pair.arms:
            for seeds in pair.chunks():
                rewards = rng.normal(
                    level * (arm == "stateful"), 1, (len(seeds), len(terms.schedule))
                )
                costs = {
                    name: rng.random(len(seeds)) for name in ("seconds", "steps", "memory_bytes")
                }
                labels = {"env": pair.env.label, "agent": pair.label, "arm": arm}
                stamp = Stamp(store.identity(pair.key))
                files = tables.encode(labels, terms, seeds, Arm(rewards, costs=costs), [], stamp)
                store.commit(pair.key, job_name(arm, seeds), files)
