"""How values are written into columns."""

from collections.abc import Sequence

import numpy as np

from clenvs.core.batches import Array

Columns = dict[str, Array]

NEVER = np.datetime64("NaT", "D")


def keys(rows: Array, first: int = 1) -> Array:
    """The keys of rows that are numbered from 0."""
    return (rows + first).astype(np.int32)


def typed_by_hand(words: Sequence[str], values: Array, rows: Array) -> Array:
    """The word for each value. In some rows, always the same, it has another case or a space."""
    spellings = np.array([[w, w.upper(), w.title(), f"{w} ", w.lower()] for w in words])
    slip = rows * 7919 % 23
    return spellings.astype(object)[values, np.where(slip < spellings.shape[1], slip, 0)]


def select(columns: Columns, rows: Array | slice) -> Columns:
    """Some rows of a table."""
    return {name: values[rows] for name, values in columns.items()}
