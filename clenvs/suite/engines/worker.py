"""A process that runs tasks one after another, and that can be stopped whatever it is doing."""

import faulthandler
import math
import multiprocessing
import os
import pickle
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psutil

from clenvs.core.agent import scratch
from clenvs.core.agent.pulse import Pulse
from clenvs.core.config import notices
from clenvs.suite.engines import exported, one_thread, watchdog
from clenvs.suite.job import Event

#: Seconds that an interrupted worker has to close its environment and report what it paid.
GRACE = 5.0
#: Seconds between two looks at a worker that sends nothing.
LOOK = 0.25

Task = Callable[[], Iterator[Event]]


class Worker:
    """A spawned process at the other end of ``pipe``."""

    def __init__(self) -> None:
        context = multiprocessing.get_context("spawn")  # a fork would inherit the store's lock
        self.pipe, pipe = context.Pipe()
        self._stacks, stacks = context.Pipe(duplex=False)
        self._pulse: Any = context.RawValue(Pulse)
        self._process: Any = context.Process(target=_serve, args=(pipe, stacks, self._pulse))
        with exported(one_thread()), _ignoring_interrupts():
            self._process.start()
        pipe.close()
        stacks.close()
        self.is_closed = self._is_busy = self._is_waiting = False
        #: Once it is interrupted: the processes that it had started.
        self._offspring: list[psutil.Process] | None = None
        #: Once it has passed a limit: which, and when it is to be killed.
        self._passed, self._deadline = "", math.inf

    def start(self, task: Task, name: str, time_limit: float | None) -> None:
        """Begin a task. ``name`` is for the message if it passes the limit."""
        self._name, self._is_busy = name, True
        self._watchdog = watchdog.Watchdog(self._pulse, time_limit)
        with suppress(OSError):  # a dead worker shows in `news`
            self.pipe.send((task, time_limit is not None))

    def news(self) -> Event:
        """The event that it has sent, or else how it stands. It waits until told to ``go_on``."""
        if self._passed:
            return self._give_up()
        try:
            if self.pipe.poll():
                event: Event = self.pipe.recv()
                self._is_busy = self._is_waiting = event.kind == "progress"
                event.doing = self._watchdog.doing
                return event
        except (EOFError, OSError):
            return Event("lost", f"its worker died with status {self.close()}")
        if passed := self._watchdog.look():
            self._passed, self._deadline = passed, time.monotonic() + GRACE
            self.interrupt()
        return Event("progress", doing=self._watchdog.doing, silent=self._watchdog.silent)

    def go_on(self) -> None:
        """Say that its last event has been dealt with."""
        if self._is_waiting:
            self._is_waiting = False
            self._watchdog.reset()
            with suppress(OSError):
                self.pipe.send(None)

    def follow(self, interval: float = math.inf) -> Iterator[Event]:
        """Its task's events to the end, and how it stands once in ``interval`` seconds."""
        due = 0.0
        while self._is_busy:
            self.pipe.poll(LOOK)
            event = self.news()
            if self._is_waiting or not self._is_busy or time.monotonic() >= due:
                yield event
                due = time.monotonic() + interval
            self.go_on()

    def interrupt(self) -> None:
        """Raise ``KeyboardInterrupt`` in its task."""
        if self._offspring is None:
            self._offspring = []
            with suppress(psutil.Error):
                self._offspring = psutil.Process(self._process.pid).children(recursive=True)
            self._process.terminate()

    def close(self) -> int:
        """End it, and return its exit status. If it was interrupted, what it started ends too."""
        if not self.is_closed:
            if self._is_busy:
                self.interrupt()
            self.is_closed, self._is_busy, self._is_waiting = True, False, False
            self.pipe.close()
            self._process.join(GRACE)
            self._process.kill()
            self._process.join()
            self._stacks.close()
            if self._offspring is not None:
                self._kill_offspring(self._offspring)
            if self._process.exitcode:
                scratch.sweep()
        return int(self._process.exitcode)

    def _give_up(self) -> Event:
        """Only its account is kept: an agent may catch the interrupt, and play on differently."""
        account = None
        with suppress(EOFError, OSError, pickle.UnpicklingError):
            if self.pipe.poll():
                account = self.pipe.recv().account
            elif time.monotonic() < self._deadline:
                return Event("progress", doing="being stopped", silent=self._watchdog.silent)
        has_dumped = os.name == "posix" and self._stacks.poll()
        dump = os.read(self._stacks.fileno(), 2**16) if has_dumped else b""
        self._process.kill()
        self.close()
        text = watchdog.with_stack(f"{self._name} {self._passed}", dump.decode(errors="replace"))
        return Event("failed", text, account=account)

    def _kill_offspring(self, offspring: list[psutil.Process]) -> None:
        for process in offspring:
            with suppress(psutil.Error):
                process.kill()
        if os.name == "posix":  # its group also has those whose parents have ended
            with suppress(OSError):
                os.killpg(self._process.pid, signal.SIGKILL)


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


def _serve(pipe: Any, stacks: Any, pulse: Pulse) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if os.name == "posix":  # this needs no GIL, so it also shows a hang in C code
        faulthandler.register(signal.SIGTERM, stacks.fileno(), all_threads=False, chain=True)
    threading.Thread(target=_follow_parent, daemon=True).start()
    watchdog.share(pulse)
    notices.leave_to_the_command()
    with suppress(EOFError, OSError, KeyboardInterrupt):
        while True:
            task, is_limited = pipe.recv()
            if is_limited and os.name == "posix":
                os.setpgid(0, 0)
            for event in task():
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
