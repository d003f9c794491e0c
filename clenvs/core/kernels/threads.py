"""Spreads the rows of a batch over threads, for kernels that release the GIL."""

import os
import threading
from collections.abc import Callable
from queue import SimpleQueue

from clenvs.core.config import checks

#: The fewest rows that are worth waking a thread for, if a row takes a microsecond or much less.
HEAVY, LIGHT = 32, 384
MAX_THREADS = 256

Work = Callable[[slice], object]
_Task = tuple[Work, slice, "SimpleQueue[BaseException | None]"]

# The workers belong to the process, so environments copy and pickle freely, and a forked child
# starts its own. A ThreadPoolExecutor takes over twice as long to hand work over and back.
_inboxes: list["SimpleQueue[_Task]"] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_inboxes.clear)


class Threads:
    """How many threads a batch may use, the caller's among them."""

    def __init__(self, count: int = 1) -> None:
        self.count = checks.whole("threads", count, 1, MAX_THREADS)

    def spread(self, work: Work, rows: int, least: int = HEAVY) -> None:
        """Call ``work`` on slices that together cover ``rows``, and wait for all of them."""
        if self.count == 1 or (parts := min(self.count, rows // least)) < 2:
            work(slice(0, rows))
            return
        while len(_inboxes) < parts - 1:
            inbox: SimpleQueue[_Task] = SimpleQueue()
            threading.Thread(target=_serve, args=[inbox], name="clenvs", daemon=True).start()
            _inboxes.append(inbox)
        reports: SimpleQueue[BaseException | None] = SimpleQueue()
        for part, inbox in enumerate(_inboxes[: parts - 1]):
            inbox.put((work, slice(rows * part // parts, rows * (part + 1) // parts), reports))
        try:
            work(slice(rows * (parts - 1) // parts, rows))
        finally:
            errors = [reports.get() for _ in range(parts - 1)]
        for error in filter(None, errors):
            raise error


ONE_THREAD = Threads()


def _serve(inbox: "SimpleQueue[_Task]") -> None:
    while True:
        _attempt(*inbox.get())


def _attempt(work: Work, rows: slice, reports: "SimpleQueue[BaseException | None]") -> None:
    try:
        work(rows)
    except BaseException as error:
        reports.put(error)
    else:
        reports.put(None)
