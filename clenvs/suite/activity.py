"""What each running job is doing, in a line."""

import time
from dataclasses import dataclass
from datetime import timedelta

from clenvs.suite.job import Event, Job

#: A silence is shown from this many seconds on.
NOTABLE = 5.0


@dataclass
class _Status:
    doing: str
    began: float
    heard: float


class Activity:
    """The dispatcher writes it, and the display reads it from a thread of its own."""

    def __init__(self) -> None:
        self._jobs: dict[Job, _Status] = {}
        self._queued: set[Job] = set()

    def queue(self, job: Job) -> None:
        self._queued.add(job)

    def hear(self, job: Job, event: Event) -> None:
        """A job is running from its first event to its last."""
        now = time.monotonic()
        self._queued.discard(job)
        if event.kind != "progress":
            self._jobs.pop(job, None)
            return
        status = self._jobs.setdefault(job, _Status("playing", now, now))
        status.doing, status.heard = event.doing or status.doing, now - event.silent

    def lines(self) -> list[str]:
        """The longest silence comes first, and then the oldest job."""
        now, lines = time.monotonic(), []
        jobs = self._jobs.copy().items()
        for job, status in sorted(jobs, key=lambda each: min(each[1].heard, now - NOTABLE)):
            line = f"{job}: {status.doing}, running for {_clock(now - status.began)}"
            silent = now - status.heard
            lines.append(line + f", silent for {_clock(silent)}" * (silent >= NOTABLE))
        if count := len(self._queued):
            lines.append(f"{count:,} job{'s' * (count > 1)} waiting for a worker")
        return lines


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=int(seconds)))
