"""Runs lifetimes on the image streams in several processes, and logs each as it ends."""

import argparse
import json
import multiprocessing
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import clenvs
from clenvs.core.agent.factory import AgentFactory
from clenvs.core.config import checks
from clenvs.evaluation.certificates.examination import Claim, Examination, Lifetime
from clenvs.evaluation.stats.intervals import Estimate


class Job(NamedTuple):
    """A method on a stream, in the worlds 0 to ``seeds - 1``."""

    id: str
    agent: str
    seeds: int
    env_kwargs: dict[str, Any]
    agent_kwargs: dict[str, Any]

    def key(self, seed: int) -> str:
        return json.dumps([self.id, self.agent, seed, self.env_kwargs, self.agent_kwargs])


def parser(about: str | None, seeds: int, workers: bool = True) -> argparse.ArgumentParser:
    """The options that all these scripts have."""
    options = argparse.ArgumentParser(description=about)
    options.add_argument("--seeds", type=int, default=seeds, help=f"worlds (default: {seeds})")
    if workers:
        options.add_argument("--workers", type=int, default=1, help="processes, of one thread each")
    options.add_argument("--device", default="auto")
    options.add_argument("--stretch", type=float, default=1, help="below 1 for a quick trial")
    options.add_argument("--log", type=Path, help="keep each lifetime here, and resume from it")
    return options


def run(jobs: Iterable[Job], args: argparse.Namespace) -> list[Examination]:
    """Each job's examination. All jobs get one world before any gets a second."""
    jobs = [job._replace(env_kwargs={**job.env_kwargs, "stretch": args.stretch}) for job in jobs]
    checks.whole("seeds", args.seeds, 1)
    done = read(args.log) if args.log and args.log.exists() else {}
    seeds = range(max((job.seeds for job in jobs), default=0))
    keys = [job.key(seed) for seed in seeds for job in jobs if seed < job.seeds]
    waiting = [(key, args.device) for key in keys if key not in done]
    for key, life, seconds in _lifetimes(waiting, checks.whole("workers", args.workers, 1)):
        done[key] = life
        print(f"{key}: {life.accuracy:.4f} in {seconds:.0f} s", file=sys.stderr, flush=True)
        if args.log:
            with args.log.open("a") as log:
                print(json.dumps([key, life]), file=log)
    return [
        Examination(job.agent, "method", [done[job.key(seed)] for seed in range(job.seeds)])
        for job in jobs
    ]


def read(log: Path) -> dict[str, Lifetime]:
    """The lifetimes in a log, by their keys."""
    lives = {key: Lifetime(*life) for key, life in map(json.loads, log.read_text().splitlines())}
    return {k: v._replace(claims=[Claim(*each) for each in v.claims]) for k, v in lives.items()}


def tune(grids: dict[str, list[Job]], args: argparse.Namespace) -> None:
    """Print each grid's best setting, and all. Of those within 0.1 points the first listed wins."""
    results = iter(run([job for grid in grids.values() for job in grid], args))
    for label, grid in grids.items():
        found = [next(results).accuracy for _ in grid]
        means = np.array([accuracy.mean for accuracy in found])
        print(f"{label}: {grid[np.argmax(means >= means.max() - 0.001)].agent_kwargs}")
        for job, accuracy in zip(grid, found, strict=True):
            print(f"    {job.agent_kwargs}: {percent(accuracy)}")


def percent(accuracy: Estimate) -> str:
    """In percent, with half of the 95% interval."""
    margin = "" if accuracy.high is None else f" ± {100 * (accuracy.high - accuracy.mean):.1f}"
    return f"{100 * accuracy.mean:.1f}{margin}"


def finish(main: Callable[[], int | None]) -> None:
    """Run a script, and report a mistake in one line."""
    try:
        sys.exit(main())
    except clenvs.ConfigError as error:
        print(error, file=sys.stderr)
        sys.exit(2)


def only_probed(method: type) -> type:
    """A method that doesn't predict training batches, on which no result here depends."""

    def act(self: Any, observation: Any, info: Any) -> Any:
        if observation["progress"][0]:
            return np.zeros(self.action_space.shape, np.int64)
        return method.act(self, observation, info)

    return type(method.__name__, (method,), {"act": act})


def _lifetimes(tasks: list[tuple[str, str]], workers: int) -> Iterator[tuple[str, Lifetime, float]]:
    if workers == 1:
        yield from map(_lifetime, tasks)
        return
    with multiprocessing.get_context("spawn").Pool(workers) as pool:
        yield from pool.imap_unordered(_lifetime, tasks)


def _lifetime(task: tuple[str, str]) -> tuple[str, Lifetime, float]:
    import torch

    torch.set_num_threads(1)
    torch.set_flush_denormal(True)  # Adam's moments of idle weights decay into slow denormals
    key, device = task
    id, agent, seed, env_kwargs, agent_kwargs = json.loads(key)
    factory = AgentFactory(agent, id, {**agent_kwargs, "device": device})
    start = time.perf_counter()
    (life,) = clenvs.examine(
        id,
        only_probed(factory.cls),
        [seed],
        env_kwargs=env_kwargs,
        agent_kwargs=factory.keywords,
        progress=False,
    ).lifetimes
    return key, life, time.perf_counter() - start
