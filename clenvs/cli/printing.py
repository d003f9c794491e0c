"""Prints tables and JSON on standard output, and warnings on standard error."""

import json
import shlex
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from clenvs.core.config.escapes import printable


def print_json(data: Any) -> None:
    print(json.dumps(data, indent=2, default=_plain))


def print_warnings(findings: Iterable[str]) -> None:
    for text in findings:
        print(f"clenvs: these results may be wrong: {printable(text)}", file=sys.stderr)


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[str]], right: Sequence[int] = ()
) -> None:
    """Print cells as they are, never as markup. ``right`` are the columns to align right."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for column, title in enumerate(header):
        side: Any = "right" if column in right else "left"
        table.add_column(Text(printable(title)), justify=side, overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    # A file has no edge, so a row stays on one line.
    Console(width=None if sys.stdout.isatty() else 10_000).print(table)


def estimate_cells(estimate: Any) -> list[str]:
    """A metric's mean and its interval."""
    if estimate is None:
        return ["undefined", ""]
    limits = "" if estimate.low is None else f"{estimate.low:.3f} to {estimate.high:.3f}"
    return [f"{estimate.mean:.3f}", limits]


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def print_shard(shard: str, out: object) -> None:
    print(f"shard {shard} is finished: once all are, run clenvs merge {shlex.quote(str(out))}")
