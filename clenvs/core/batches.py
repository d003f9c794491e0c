"""Batches: an array with one row a lane, or a dict of such arrays. Text is an object array."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from clenvs import moved

Array: TypeAlias = NDArray[Any]
Batch: TypeAlias = Any
Info: TypeAlias = dict[str, Any]
#: Observations, rewards, terminated, truncated and info.
StepResult: TypeAlias = tuple[Batch, Array, Array, Array, Info]

#: Keys of ``info`` that only an instance's last step has.
FEEDBACK_KEYS = ("target", "target_mask")

#: Keys of ``info`` that tell of the schedule, as far as ``reveal`` allows.
CLOCK_KEYS = ("instance", "drift", "concept")

#: The lanes of a batch of one.
ONE_LANE = np.zeros(1, np.int64)

_PYTHONS_OWN = frozenset(map(np.dtype, (np.int64, np.float64, bool)))
_NUMERIC = (np.ndarray, np.generic, int, float)


def take(batch: Batch, rows: Any) -> Batch:
    """Some rows of a batch, or one lane's value if ``rows`` is an index."""
    if isinstance(batch, dict):
        return {key: take(value, rows) for key, value in batch.items()}
    return batch[rows]


def gather(batch: Batch, rows: Array) -> Batch:
    """``take`` for an array of indices, and several times as fast."""
    if isinstance(batch, dict):
        return {key: gather(value, rows) for key, value in batch.items()}
    return batch.take(rows, 0)


def stack(values: Sequence[Any]) -> Batch:
    """The batch of these lanes' values, copied. What doesn't form an array is kept as objects."""
    first = values[0]
    if isinstance(first, Mapping) and all(value.keys() == first.keys() for value in values):
        return {key: stack([value[key] for value in values]) for key in first}
    if isinstance(first, _NUMERIC) and not isinstance(first, str):
        try:
            return np.array(values)
        except ValueError:
            pass  # their shapes differ
    return objects(values)


def objects(values: Sequence[Any]) -> Array:
    """A one-dimensional object array."""
    return np.fromiter(values, object, len(values))


def plain(table: Mapping[str, Batch], row: int) -> dict[str, Any]:
    """One lane's part of a dict of batches, with Python's own types where they are as exact."""
    return {
        key: plain(rows, row)
        if isinstance(rows, dict)
        else rows.item(row)
        if rows.ndim == 1 and rows.dtype in _PYTHONS_OWN
        else rows[row]
        for key, rows in table.items()
    }


def unstack(batch: Batch) -> list[Any]:
    """Each lane's value, as ``take`` gives it."""
    if not isinstance(batch, dict):
        return list(batch)
    return [dict(zip(batch, row)) for row in zip(*map(unstack, batch.values()))]  # noqa: B905


def unstack_infos(info: Info) -> list[Info]:
    """Each lane's ``info``, as a single environment gives it."""
    columns = (
        rows.tolist() if rows.ndim == 1 and rows.dtype in _PYTHONS_OWN else rows
        for rows in info.values()
    )
    infos = [dict(zip(info, row)) for row in zip(*columns)]  # noqa: B905
    return list(map(without_empty_feedback, infos)) if "target_mask" in info else infos


def only_info(info: Info) -> Info:
    """The same for a batch of one lane, sooner."""
    own = {}
    for key, rows in info.items():
        own[key] = rows.item() if key in CLOCK_KEYS else rows[0]
    return without_empty_feedback(own) if "target_mask" in own else own


def without_empty_feedback(info: Info) -> Info:
    """One lane's ``info``, as a single environment gives it: no target if none was revealed.

    In a batch, such a lane has zeros wherever another lane has a target.
    """
    if "target_mask" in info and not np.count_nonzero(info["target_mask"]):
        return {key: value for key, value in info.items() if key not in FEEDBACK_KEYS}
    return info


def stack_infos(infos: Sequence[Info]) -> Info:
    """The batch of single environments' infos. A lane that lacks a key gets zeros, or None."""
    merged = {}
    for key, example in {key: value for info in infos for key, value in info.items()}.items():
        blank = np.zeros_like(example) if isinstance(example, _NUMERIC) else None
        column = [info.get(key, blank) for info in infos]
        merged[key] = objects(column) if blank is None else stack(column)
    return merged


__getattr__ = moved.forwarding(__name__)
