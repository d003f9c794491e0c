"""Runs jobs in this process, one at a time, with a client of ``clenvs serve`` as the agent."""

import json
from collections.abc import Generator, Iterator
from dataclasses import asdict
from typing import cast

from clenvs.core.config.errors import RunStoppedError
from clenvs.serve.client_agent import LIFETIME, Bookmark, Lifetime
from clenvs.serve.seat import Seat
from clenvs.suite.job import Event, Job, raise_traceback, work
from clenvs.suite.store import Key, Store, job_name

_BOOKMARKS = "places"  # the checkpoint that holds the open instance of each unfinished job


class SeatedEngine:
    """Seats the client in the jobs of ``key``. The others are the baselines'."""

    slots = 1

    def __init__(self, seat: Seat, store: Store, key: Key) -> None:
        self._seat, self._store, self._key = seat, store, key
        saved = json.loads(store.checkpoint(key, _BOOKMARKS) or "{}")
        self._bookmarks = {name: Bookmark(**fields) for name, fields in saved.items()}
        self._running: list[tuple[Job, Generator[Event, None, None]]] = []

    def submit(self, job: Job) -> None:
        if job.key == self._key:
            bookmark = self._bookmarks.setdefault(job_name(job.arm, job.seeds), Bookmark())
            LIFETIME.set(Lifetime(self._seat, job.arm == "stateful", bookmark, self._save))
        self._running = [(job, cast("Generator[Event, None, None]", work(job)))]

    def events(self) -> Iterator[tuple[Job, Event]]:
        ((job, events),) = self._running
        event = next(events)
        if event.kind != "progress":
            events.close()
        yield job, event
        # The dispatcher would go on with the baselines of worlds that nobody is going to play.
        if event.kind == "stopped" and event.message == "interrupted":
            raise KeyboardInterrupt
        if event.kind == "stopped":
            raise RunStoppedError(f"{event.message}; the same command goes on from here")
        if event.kind not in ("progress", "done"):
            raise_traceback(event.message)
        if job.key == self._key and event.kind == "progress":
            LIFETIME.get().end_instance()
        if job.key == self._key and event.kind == "done":
            del self._bookmarks[job_name(job.arm, job.seeds)]
            self._save()

    def stop(self) -> Iterator[tuple[Job, Event]]:
        for _, events in self._running:
            events.close()
        return iter(())

    def _save(self) -> None:
        bookmarks = {name: asdict(bookmark) for name, bookmark in self._bookmarks.items()}
        self._store.save_checkpoint(self._key, _BOOKMARKS, json.dumps(bookmarks).encode())
