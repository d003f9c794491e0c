"""Measures lifetimes with the task given: accuracy, forgetting, time and each task's report."""

import argparse
import json
import sys
import time
import warnings
from collections.abc import Iterable
from contextlib import closing
from typing import Any, NamedTuple

import jobs
import numpy as np
import torch

from clenvs.agents.neural.structure.capacity import CapacityWarning
from clenvs.core.agent.factory import AgentFactory
from clenvs.core.config import checks
from clenvs.evaluation.play.arm_run import ArmRun
from clenvs.evaluation.play.env_config import EnvConfig
from clenvs.evaluation.play.probes import probe


class Measured(NamedTuple):
    """One lifetime."""

    #: Each task's held-out accuracy just after it, and after the last.
    learned: list[float]
    final: list[float]
    #: CPU seconds of training, with the drawing of batches and without predicting them.
    seconds: float
    reports: list[dict[str, Any]]

    @property
    def accuracy(self) -> float:
        return float(np.mean(self.final))

    @property
    def forgetting(self) -> float:
        return float(np.mean(np.subtract(self.learned, self.final)[:-1]))


def run(listed: Iterable[jobs.Job], args: argparse.Namespace) -> list[list[Measured]]:
    """Each job's lifetimes. All jobs get one world before any gets a second."""
    listed = [
        job._replace(env_kwargs={**job.env_kwargs, "stretch": args.stretch}) for job in listed
    ]
    lines = args.log.read_text().splitlines() if args.log and args.log.exists() else []
    done = {key: Measured(*life) for key, life in map(json.loads, lines)}
    for seed in range(checks.whole("seeds", args.seeds, 1)):
        for job in listed:
            if (key := job.key(seed)) not in done:
                done[key] = life = measure(job, seed, args.device)
                print(f"{key}: {life.accuracy:.4f} in {life.seconds:.0f} s", file=sys.stderr)
                if args.log:
                    with args.log.open("a") as log:
                        print(json.dumps([key, life]), file=log)
    return [[done[job.key(seed)] for seed in range(args.seeds)] for job in listed]


def measure(job: jobs.Job, seed: int, device: str) -> Measured:
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    config = EnvConfig(job.id, {**job.env_kwargs, "scenario": "task"})
    named = AgentFactory(job.agent, config.id, {**job.agent_kwargs, "device": device})
    factory = AgentFactory(jobs.only_probed(named.cls), config.id, named.keywords)
    schedule, learned, seconds = config.terms.schedule, [], 0.0
    with closing(ArmRun(config, factory, np.array([seed]), stateful=True)) as arm:

        def accuracies(tasks: list[int]) -> list[float]:
            return probe(arm.player, tasks, config.prototype.default_probes, 0)[0][0].tolist()

        for phase, end in zip(schedule.phases, schedule.starts[1:], strict=True):
            start = time.process_time()
            with warnings.catch_warnings(action="ignore", category=CapacityWarning):  # see reports
                while arm.played < end:
                    arm.advance()
            seconds += time.process_time() - start
            learned += accuracies([phase.concept])
        reports = arm.player.snapshot()[0][0]["reports"]
        return Measured(learned, accuracies(schedule.concepts), seconds, reports)
