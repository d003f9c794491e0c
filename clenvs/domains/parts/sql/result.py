"""A query's result, and the capped table that shows it."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

MAX_ROWS = 40
MAX_COLUMNS = 40
MAX_CELL = 400  # characters
MAX_TABLE = 6000  # characters, before padding

_WIDEST_PADDING = 28
_ERROR = "Error: "
_MORE = "; there are more"


class Result(NamedTuple):
    """The first rows of a result, every cell as text, or else an error."""

    columns: tuple[str, ...] = ()
    rows: tuple[tuple[str, ...], ...] = ()
    #: Whether rows were left out.
    more: bool = False
    error: str | None = None

    @classmethod
    def capped(cls, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> "Result":
        """As many of the rows as the caps allow, and always the first."""
        header = _cells(columns)
        kept: list[tuple[str, ...]] = []
        size = sum(len(cell) + 3 for cell in header)
        for row in map(_cells, rows):
            size += sum(len(cell) + 3 for cell in row)
            if len(kept) == MAX_ROWS or (kept and size > MAX_TABLE):
                return cls(header, tuple(kept), more=True)
            kept.append(row)
        return cls(header, tuple(kept))

    @classmethod
    def failed(cls, error: str) -> "Result":
        """An error, cut to a cell's length for each of its first lines."""
        return cls(error="\n".join(_cut(line, MAX_CELL) for line in error.splitlines()[:8]))

    @property
    def text(self) -> str:
        """A header, a rule, the rows and their count; or ``Error:`` and DuckDB's words."""
        if self.error is not None:
            return _ERROR + self.error
        table = [self.columns, *self.rows]
        widths = [min(max(map(len, each)), _WIDEST_PADDING) for each in zip(*table, strict=True)]
        lines = [" | ".join(map(str.ljust, row, widths)).rstrip() for row in table]
        lines.insert(1, "-+-".join("-" * width for width in widths))
        count = f"{len(self.rows)} row{'s' * (len(self.rows) != 1)}"
        return "\n".join([*lines, f"({count}{_MORE * self.more})"])

    @classmethod
    def read(cls, text: str) -> "Result":
        """The result that ``text`` shows, if no cell holds a ``|`` or ends in a space."""
        if text.startswith(_ERROR):
            return cls(error=text.removeprefix(_ERROR))
        header, _, *lines, count = text.split("\n")
        columns, *rows = (tuple(map(str.strip, line.split("|"))) for line in [header, *lines])
        return cls(columns, tuple(rows), _MORE in count)


def _cells(row: Sequence[Any]) -> tuple[str, ...]:
    shown = row[:MAX_COLUMNS]
    room = min(MAX_CELL, MAX_TABLE // 2 // max(len(shown), 1))
    return (*(_cut(_word(value), room) for value in shown), *["..."] * (len(row) > MAX_COLUMNS))


def _word(value: Any) -> str:
    if value is None:
        return "NULL"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_word, value[:MAX_CELL]))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_word(each)}" for key, each in value.items()) + "}"
    return str(value)[: MAX_CELL + 1].replace("\n", "\\n").replace("\r", "\\r")


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 3] + "..."
