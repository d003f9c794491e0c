"""Progress on standard error: a bar on a terminal, and a few lines now and then in a log."""

import sys
import textwrap
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

#: Takes how much more work is done, and what is being worked on.
Report = Callable[[float, str], None]
#: Gives a line for each thing that is running, those that matter most first.
Running = Callable[[], list[str]]

#: The most lines of what is running.
LINES = 8
#: A log's first entry comes after so many seconds. The gaps then double, up to the longest.
FIRST_GAP, LONGEST_GAP = 30.0, 600.0


@contextmanager
def progress_bar(
    total: float, shown: bool | None, running: Running = list, stage: str = ""
) -> Iterator[Report]:
    """Show progress while the block runs. With ``shown=None``, only on a terminal.

    ``stage`` names the part of a command that the percentage is of.
    """
    if not (sys.stderr.isatty() if shown is None else shown):
        yield lambda amount, label: None
        return
    from rich import progress
    from rich.console import Console
    from rich.text import Text

    class Bar(progress.Progress):
        def get_renderables(self) -> Iterator[Any]:
            yield from super().get_renderables()
            for line in _lines(running) if console.is_terminal else ():
                yield Text(textwrap.fill(line, console.width, subsequent_indent=" " * 6))

    if stage:
        print(f"clenvs: {stage}", file=sys.stderr, flush=True)
    console = Console(stderr=True)
    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
    )
    is_live = console.is_interactive or console.is_jupyter
    with Bar(
        *columns, console=console, transient=console.is_terminal, redirect_stdout=False
    ) as bar:
        task, over = bar.add_task("starting", total=total), threading.Event()
        if not is_live:
            arguments = bar.tasks[0], running, over, stage
            threading.Thread(target=_log, args=arguments, daemon=True).start()
        try:
            yield lambda amount, label: bar.update(task, advance=amount, description=label)
        finally:
            over.set()


def _log(task: Any, running: Running, over: threading.Event, stage: str = "") -> None:
    prefix = f"clenvs: {stage}:" if stage else "clenvs:"
    began, gap = time.monotonic(), FIRST_GAP
    while not over.wait(gap):
        elapsed = timedelta(seconds=round(time.monotonic() - began))
        lines = [f"{prefix} {int(task.percentage)}% after {elapsed}", *_lines(running)]
        print("\n".join(lines), file=sys.stderr, flush=True)
        gap = min(2 * gap, LONGEST_GAP)


def _lines(running: Running) -> list[str]:
    lines = running()
    if len(lines) > LINES:
        lines[LINES - 1 :] = [f"and {len(lines) - LINES + 1:,} more"]
    return [f"  {line}" for line in lines]
