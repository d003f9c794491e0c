"""Plays the arms of one evaluation side by side, in processes forked from this one.

A spawned worker would import and load kernels for about as long as a scripted run takes. A fork is
not safe for PyTorch, CUDA, connections or subprocesses, so those are left to a suite's workers.
"""

import math
import multiprocessing
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import islice
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any, NamedTuple

import numpy as np

from clenvs.core.agent.factory import AgentFactory
from clenvs.core.batches import Array
from clenvs.core.config.loading import is_ours
from clenvs.core.env.compiled_domain import CompiledDomain
from clenvs.evaluation.play.arm_run import ArmRun, play_arm
from clenvs.evaluation.play.env_config import EnvConfig
from clenvs.evaluation.play.progress import Report
from clenvs.evaluation.stats.arm import Arm

#: In a smaller batch, the fixed cost of a step is most of its time.
FEWEST_LANES = 128


class Part(NamedTuple):
    """An arm in some worlds: the arguments of ``play_arm``."""

    config: EnvConfig
    factory: AgentFactory
    seeds: Array
    stateful: bool = True
    probes: int = 0
    batch_size: int | None = None


def can_fork(config: EnvConfig, factory: AgentFactory) -> bool:
    """Whether the agent and the baselines are scripted ones of ours, on a compiled domain.

    A pool's process may have no children. A pool's thread might fork while another holds a lock.
    """
    domain = config.prototype
    factories = filter(None, [factory, config.baseline("oracle"), config.baseline("heuristic")])
    return (
        sys.platform == "linux"
        and not multiprocessing.current_process().daemon
        and threading.current_thread() is threading.main_thread()
        and isinstance(domain, CompiledDomain)
        and is_ours(type(domain))
        and not config.wrappers
        and all(each.cls.__module__.startswith("clenvs.agents.scripted.") for each in factories)
    )


class Forks:
    """Processes that each take the next part that no other has."""

    def __init__(self, arms: Sequence[Part], workers: int) -> None:
        seeds, lanes = arms[0].seeds, arms[0].config.terms.lanes
        most = min(len(seeds), max(1, len(seeds) * lanes // FEWEST_LANES))
        # The first arm, in which the agent learns, is about as much work as all the others.
        wanted = [workers, *[math.ceil(workers / 2)] * (len(arms) - 1)]
        self._arms, self._shares = arms, [min(each, most) for each in wanted]
        self._parts = [
            arm._replace(seeds=share)
            for arm, count in zip(arms, self._shares, strict=True)
            for share in np.array_split(seeds, count)
        ]
        self._workers = min(workers, len(self._parts))
        self._pipes: list[Connection] = []
        self._processes: list[BaseProcess] = []

    @contextmanager
    def running(self) -> Iterator[None]:
        """Enter this before a thread starts, such as a progress bar's: a fork copies its locks."""
        for arm in self._arms:  # so that the kernels are compiled or loaded once, for all
            with closing(ArmRun(arm.config, arm.factory, arm.seeds[:2], arm.stateful)) as run:
                run.advance()
        try:
            with suppress(OSError):  # at a limit of the system's, fewer will do, or none
                self._start()
            yield
        finally:
            for process in self._processes:
                process.kill()
                process.join()
            for pipe in self._pipes:
                pipe.close()

    def collect(self, report: Report) -> list[Arm]:
        """Wait for the arms. A part whose worker failed is played here, where its error shows."""
        found: dict[int, Arm] = {}
        waiting, name = list(self._pipes), self._arms[0].factory.name
        while waiting and len(found) < len(self._parts):
            pipe: Any
            for pipe in wait(waiting):
                try:
                    index, news = pipe.recv()
                except (EOFError, OSError):
                    waiting.remove(pipe)
                    continue
                if isinstance(news, Arm):
                    found[index] = news
                else:
                    report(news, name)  # each arm's own label would flicker
        played = (
            found.get(index) or play_arm(*part, report) for index, part in enumerate(self._parts)
        )
        return [Arm.join([*islice(played, count)]) for count in self._shares]

    def _start(self) -> None:
        context = multiprocessing.get_context("fork")
        taken = context.Value("i", 0)
        for _ in range(self._workers):
            ours, theirs = context.Pipe(duplex=False)
            self._pipes.append(ours)
            process = context.Process(target=self._work, args=(taken, theirs), daemon=True)
            with closing(theirs):
                process.start()
            self._processes.append(process)

    def _work(self, taken: Any, pipe: Connection) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to deal with
        for inherited in self._pipes:  # so that sending fails once the parent is gone
            inherited.close()

        def report(amount: float, label: str) -> None:
            pipe.send((index, amount))

        with suppress(Exception):
            while True:
                with taken.get_lock():
                    index, taken.value = taken.value, taken.value + 1
                if index >= len(self._parts):
                    return
                part: Part = self._parts[index]
                pipe.send((index, play_arm(*part, report)))
