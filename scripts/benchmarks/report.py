"""The report of a sweep: 120 agents on two environments, in processor time."""

import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

import clenvs
from benchmarks import Row, duration
from clenvs.suite.report.leaderboard import make_boards
from clenvs.suite.report.writer import write_report

ENVS = ("spectrum", "sales")
AGENTS, SEEDS = 120, 32


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        fill(folder := Path(scratch))
        boards = duration(lambda: make_boards(clenvs.load(folder)), time.process_time)
        whole = duration(lambda: write_report(folder), time.process_time)
        yield Row(f"reading and ranking {AGENTS} agents", boards, "s")
        yield Row("their whole report", whole, "s")
        yield Row("its page", (folder / "report.html").stat().st_size / 1e6, "MB")


def fill(folder: Path) -> None:
    """Save made-up agents, between the heuristic and the oracle: only their number matters."""
    rng = np.random.default_rng(0)
    for env in ENVS:
        real = clenvs.evaluate(env, "adaptive", SEEDS, probes=1, progress=False)
        for number in range(AGENTS):
            skill, luck = rng.random(), rng.normal(0, 0.05, real.stateful.shape)
            made_up = replace(
                real,
                stateful=skill * real.stateful + (1 - skill) * real.stateless + luck,
                costs={**real.costs, "seconds": np.full(SEEDS, rng.lognormal())},
                logs={"loss": np.abs(luck) / skill},
            )
            made_up.save(folder, f"sweep[rate={number / AGENTS:.3f}]")
