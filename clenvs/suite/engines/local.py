"""Runs jobs in processes on this machine."""

import pickle
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from multiprocessing.connection import wait

from clenvs.suite.engines.worker import GRACE, LOOK, Worker
from clenvs.suite.job import Event, Job, work


class LocalEngine:
    """A pool of workers."""

    def __init__(self, workers: int) -> None:
        self.slots = workers
        self._jobs: dict[Worker, Job] = {}
        self._idle: list[Worker] = []

    def submit(self, job: Job) -> None:
        worker = self._idle.pop() if self._idle else Worker()
        self._jobs[worker] = job
        worker.start(partial(work, job), f"{job},", job.time_limit)

    def events(self, timeout: float | None = LOOK) -> Iterator[tuple[Job, Event]]:
        wait([worker.pipe for worker in self._jobs], timeout)
        for worker in list(self._jobs):
            event, job = worker.news(), self._jobs.pop(worker)
            if event.kind != "progress":
                self._idle += [] if worker.is_closed else [worker]
                yield job, event
                return  # so that the next job goes to this worker, whose caches suit its domain
            self._jobs[worker] = job  # at the end, so that each has its turn
            yield job, event
            worker.go_on()

    def stop(self) -> Iterator[tuple[Job, Event]]:
        workers, deadline = [*self._jobs, *self._idle], time.monotonic() + GRACE
        try:
            for worker in self._jobs:
                worker.interrupt()
            while self._jobs and time.monotonic() < deadline:
                with suppress(pickle.UnpicklingError):  # Ctrl-C may have cut a message in two
                    yield from self.events()
        finally:
            for worker in workers:
                worker.pipe.close()  # so that they end side by side
            for worker in workers:
                worker.close()
