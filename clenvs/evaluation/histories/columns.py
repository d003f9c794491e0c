"""Turns a batch's observations and actions into columns of a data set, one row a lane."""

import warnings
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from clenvs.core.batches import Array, Batch, objects
from clenvs.core.env.actions import make_legal
from clenvs.core.env.lanes import Lanes


def column(space: Space[Any], values: Any) -> Batch:
    """A copy of a batch, as Minari's HDF5 files hold it."""
    if isinstance(space, spaces.Dict):
        is_split = isinstance(values, dict)
        return {
            key: column(part, values[key] if is_split else [each[key] for each in values])
            for key, part in space.items()
        }
    if isinstance(space, spaces.Tuple):
        return {
            f"_index_{index}": column(part, [each[index] for each in values])
            for index, part in enumerate(space)
        }
    if isinstance(space, spaces.Text):
        return objects([_storable(text or "") for text in values])
    return np.array(values, space.dtype)


def blank(space: Space[Any], count: int) -> Array:
    """Actions that stand for none: zeros, or empty texts."""
    if space.shape is None:
        return objects([""] * count)
    return np.zeros((count, *space.shape), space.dtype)


def only(batch: Batch, kept: Array) -> Batch:
    """A column, blank but for the rows that are ``kept``."""
    if isinstance(batch, dict):
        return {key: only(part, kept) for key, part in batch.items()}
    rows = np.full_like(batch, "" if batch.dtype == object else 0)
    rows[kept] = batch[kept]
    return rows


def as_played(batch: Lanes, lanes: Array, actions: Array) -> Array:
    """Valid actions, with each masked-out one replaced as the domain would replace it just now."""
    domain, space, actions = batch.domain, batch.domain.action_space, actions.copy()
    if isinstance(space, spaces.Discrete):
        masks = batch.action_mask(lanes)
        is_legal = masks[np.arange(len(lanes)), actions - space.start]
        if not is_legal.all() and not domain.make_legal(lanes, actions):
            make_legal(actions, masks, int(space.start))
    return actions


def _storable(text: str) -> str:
    escaped = text.encode(errors="backslashreplace").decode().replace("\0", "\\x00")
    if escaped != text:
        warnings.warn(
            "HDF5 can't hold a NUL or a lone surrogate, so a text has it as a backslash escape",
            stacklevel=1,
        )
    return escaped
