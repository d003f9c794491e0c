"""Runs jobs in processes on this machine."""

import multiprocessing
import os
import pickle
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import wait
from typing import Any

from clenvs.suite.engines import exported, one_thread
from clenvs.suite.job import Event, Job, work

#: Seconds that an interrupted worker has to close its environment and report what it paid.
GRACE = 5.0


class LocalEngine:
    """A pool of spawned workers, each at the other end of a pipe."""

    def __init__(self, workers: int) -> None:
        self.slots = workers
        self._processes: dict[Any, Any] = {}  # by pipe
        self._jobs: dict[Any, Job] = {}
        self._idle: list[Any] = []

    def submit(self, job: Job) -> None:
        pipe = self._idle.pop() if self._idle else self._spawn()
        self._jobs[pipe] = job
        with suppress(OSError):  # a dead worker shows in `events`
            pipe.send(job)

    def events(self, timeout: float | None = None) -> Iterator[tuple[Job, Event]]:
        pipe: Any
        for pipe in wait(list(self._jobs), timeout):
            job = self._jobs[pipe]
            try:
                event = pipe.recv()
            except (EOFError, OSError):
                event = Event("lost", f"its worker died with status {self._retire(pipe)}")
            if event.kind != "progress":
                del self._jobs[pipe]
                self._idle += [pipe] if pipe in self._processes else []
            yield job, event
            if event.kind == "progress":
                with suppress(OSError):
                    pipe.send(None)
            else:
                return  # so that the next job goes to this worker, whose caches suit its domain

    def stop(self) -> Iterator[tuple[Job, Event]]:
        try:
            for pipe in self._jobs:
                self._processes[pipe].terminate()
            deadline = time.monotonic() + GRACE
            while self._jobs and (left := deadline - time.monotonic()) > 0:
                with suppress(pickle.UnpicklingError):  # Ctrl-C may have cut a message in two
                    yield from self.events(left)
        finally:
            for pipe in self._processes:
                pipe.close()
            for pipe in list(self._processes):
                self._retire(pipe)

    def _spawn(self) -> Any:
        context = multiprocessing.get_context("spawn")  # a fork would inherit the store's lock
        ours, theirs = context.Pipe()
        process = context.Process(target=_serve, args=(theirs,))
        with exported(one_thread()), _ignoring_interrupts():
            process.start()
        theirs.close()
        self._processes[ours] = process
        return ours

    def _retire(self, pipe: Any) -> int:
        process = self._processes.pop(pipe)
        pipe.close()
        process.join(GRACE)
        process.kill()
        process.join()
        return int(process.exitcode)


@contextmanager
def _ignoring_interrupts() -> Iterator[None]:
    """A process started within this ignores Ctrl-C, which is the command's to deal with."""
    on_main = threading.current_thread() is threading.main_thread()
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN) if on_main else None
    try:
        yield
    finally:
        if on_main:
            signal.signal(signal.SIGINT, handler)


def _serve(pipe: Any) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    threading.Thread(target=_follow_parent, daemon=True).start()
    with suppress(EOFError, OSError, KeyboardInterrupt):
        while True:
            for event in work(pipe.recv()):
                pipe.send(event)
                if event.kind == "progress":
                    pipe.recv()


def _follow_parent() -> None:
    """End when the command is killed, rather than go on paying for answers that nobody keeps."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(GRACE)
    os._exit(1)
