"""A progress bar on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

#: Takes how much more work is done, and what is being worked on.
Report = Callable[[float, str], None]


@contextmanager
def progress_bar(total: float, shown: bool | None) -> Iterator[Report]:
    """Show a bar while the block runs. With ``shown=None``, only on a terminal."""
    if not (sys.stderr.isatty() if shown is None else shown):
        yield lambda amount, label: None
        return
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
    )
    with progress.Progress(
        *columns, console=console, transient=console.is_terminal, redirect_stdout=False
    ) as bar:
        task = bar.add_task("starting", total=total)
        yield lambda amount, label: bar.update(task, advance=amount, description=label)
