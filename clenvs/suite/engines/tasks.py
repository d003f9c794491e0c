"""Jobs as Ray tasks that stream their events back."""

from collections.abc import Iterator
from contextlib import closing
from functools import partial
from typing import Any

import ray
from rich.text import Text

from clenvs.suite.engines.worker import Worker
from clenvs.suite.job import Event, Job, work

#: Seconds between two reports of how a job stands.
HEARTBEAT = 2.0


class Tasks:
    """The running tasks, by the numbers that the engine gives them."""

    def __init__(self) -> None:
        # The store resumes a lost job from its checkpoint, so Ray itself must not retry.
        options: Any = {"max_retries": 0, "_generator_backpressure_num_objects": 1}
        self._on_cpu = ray.remote(**options)(play)
        # A process gives a GPU's memory back only by ending.
        self._on_gpu = ray.remote(**options, num_gpus=1, max_calls=1)(play_once)
        self._numbers: dict[Any, int] = {}

    def submit(self, number: int, job: Job, gpus: int) -> None:
        self._numbers[(self._on_gpu if gpus else self._on_cpu).remote(job)] = number

    def events(self) -> list[tuple[int, Event]]:
        """The next event of each task that has one."""
        streams, events = list(self._numbers), []
        ray.wait(streams, timeout=1.0)
        stream: Any
        for stream in ray.wait(streams, num_returns=len(streams), timeout=0)[0]:
            try:
                event = ray.get(next(stream))
            except (ray.exceptions.RayError, StopIteration) as error:
                said = Text.from_ansi(str(error)).plain  # Ray colours it
                event = Event("lost", f"its worker was lost: {said:.300}")
            events.append((self._numbers[stream], event))
            if event.kind != "progress":
                del self._numbers[stream]
        return events


def play(job: Job) -> Iterator[Event]:
    """Under a time limit the job has a process of its own, which this one watches."""
    if job.time_limit is None:
        yield Event("progress")  # it no longer waits for a worker
        yield from work(job)
        return
    with closing(Worker()) as worker:
        worker.start(partial(work, job), f"{job},", job.time_limit)
        for event in worker.follow(HEARTBEAT):
            if event.kind != "progress":
                worker.close()  # Ray may end this process once the last event is out
            yield event


def play_once(job: Job) -> Iterator[Event]:
    """Ray keeps ``max_calls`` by a function's name, so this needs a name of its own."""
    yield from play(job)
