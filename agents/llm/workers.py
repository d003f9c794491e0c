"""Threads that wait for a model's replies side by side."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any


class Workers:
    """Runs up to ``limit`` jobs at once. With a limit of 1 they run in the caller's thread."""

    def __init__(self, limit: int, stopping: threading.Event) -> None:
        """``stopping`` is set once a job has failed, so that the others don't wait for retries."""
        self.stopping = stopping
        self._pool = ThreadPoolExecutor(limit, "clenvs-llm") if limit > 1 else None

    def map(self, job: Callable[..., Any], *arguments: Iterable[Any]) -> list[Any]:
        """Each job's result, or the first error. Jobs under way end first: they are paid for."""
        if self._pool is None:
            return list(map(job, *arguments))
        errors: list[BaseException] = []

        def guarded(*own: Any) -> Any:
            try:
                return None if self.stopping.is_set() else job(*own)
            except BaseException as error:
                errors.append(error)
                self.stopping.set()

        self.stopping.clear()
        futures = []
        try:
            for own in zip(*arguments, strict=True):
                futures.append(self._pool.submit(guarded, *own))
            wait(futures)
        except KeyboardInterrupt:
            self.stopping.set()
            wait(futures)
            raise
        if errors:
            raise errors[0]
        return [future.result() for future in futures]

    def close(self) -> None:
        """End the threads."""
        if self._pool is not None:
            self._pool.shutdown(wait=False, cancel_futures=True)
