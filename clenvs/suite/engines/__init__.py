"""Engines run jobs somewhere, and bring back their events."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from clenvs import moved
from clenvs.suite.job import Event, Job

THREAD_SETTINGS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "NUMBA_NUM_THREADS",
)


class Engine(Protocol):
    @property
    def slots(self) -> int:
        """How many jobs to run at once."""

    def submit(self, job: Job) -> None:
        """Start a job."""

    def events(self) -> Iterator[tuple[Job, Event]]:
        """Wait for news. A job goes on only once the event that it sent has been dealt with."""

    def stop(self) -> Iterator[tuple[Job, Event]]:
        """Interrupt all jobs and release the workers, passing on any last news."""


def one_thread() -> dict[str, str]:
    """A worker's environment. One thread each keeps rows the same for any number of workers."""
    return dict.fromkeys(THREAD_SETTINGS, "1")


@contextmanager
def exported(variables: dict[str, str]) -> Iterator[None]:
    """Set environment variables for the processes that are started within this."""
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(before)


__getattr__ = moved.forwarding(__name__)
