"""Validates actions before they reach a domain, whose kernels don't check bounds."""

import reprlib
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from clenvs.core.batches import Array, objects
from clenvs.core.errors import ActionError, ConfigError
from clenvs.core.jit import kernel

#: Takes a batch of actions and its length. Returns a fresh array of the space's type.
Validator = Callable[[Any, int], Array]


_PLAIN = ([int], [np.int64])


def validator(space: Space[Any]) -> Validator:
    """The validator for an action space. It raises ``ActionError``, and clips a ``Box`` action."""
    if isinstance(space, spaces.Text):
        return _texts
    if isinstance(space, spaces.Box):
        return _Reals(space)
    if isinstance(space, spaces.Discrete):
        return _Choice(space)
    if isinstance(space, spaces.MultiDiscrete):
        return _Indices(space, space.start, space.start + space.nvec)
    if isinstance(space, spaces.MultiBinary):
        return _Indices(space, 0, 2)
    raise ConfigError(
        f"an action space must be Discrete, MultiDiscrete, MultiBinary, Box or Text, not {space}"
    )


class _Indices:
    def __init__(self, space: Space[Any], low: Any, high: Any) -> None:
        self.space, self.shape, self.dtype = space, space.shape or (), space.dtype
        self.low, self.high = (np.full(self.shape, end, np.int64).ravel() for end in (low, high))

    def __call__(self, actions: Any, count: int) -> Array:
        array = _numbers(actions, count, self.shape)
        if array.dtype.kind == "f":
            _refuse(~(np.abs(array) < 2**62) | (array != np.floor(array)), "a whole number")
        row = _first_outside(np.ascontiguousarray(array).reshape(count, -1), self.low, self.high)
        if row >= 0:
            raise ActionError(
                f"the action {reprlib.repr(array[row].tolist())} is outside {self.space}", row
            )
        return array.astype(self.dtype, order="C")


class _Choice(_Indices):
    def __init__(self, space: spaces.Discrete) -> None:
        super().__init__(space, space.start, space.start + space.n)
        self.valid = range(space.start, space.start + space.n)

    def __call__(self, actions: Any, count: int) -> Array:
        # A single environment's plain integer needs none of the general checks, which are slow.
        is_plain = count == 1 and type(actions) is list and list(map(type, actions)) in _PLAIN
        if is_plain and int(actions[0]) in self.valid:
            return np.array(actions, self.dtype)
        return super().__call__(actions, count)


class _Reals:
    def __init__(self, space: spaces.Box) -> None:
        self.space = space

    def __call__(self, actions: Any, count: int) -> Array:
        space = self.space
        array = _numbers(actions, count, space.shape)
        if np.isnan(array.min()):
            _refuse(np.isnan(array), "a number, not NaN")
        clipped = np.maximum(array, space.low, order="C")
        return np.minimum(clipped, space.high, out=clipped).astype(space.dtype, copy=False)


def _texts(actions: Any, count: int) -> Array:
    if isinstance(actions, str) or not hasattr(actions, "__len__") or len(actions) != count:
        raise ActionError(f"expected {count} strings, one a lane, not {reprlib.repr(actions)}")
    for row, action in enumerate(actions):
        if not isinstance(action, str):
            raise ActionError(f"the action must be a string, not {reprlib.repr(action)}", row)
    return objects([str(action) for action in actions])


def _numbers(actions: Any, count: int, shape: tuple[int, ...]) -> Array:
    try:
        array = np.asarray(actions)
    except (ValueError, TypeError):
        array = objects([actions])
    if array.dtype.kind not in "biuf" or array.shape != (count, *shape):
        _blame_a_row(actions, count, shape)
        raise ActionError(
            f"expected numeric actions of shape {(count, *shape)}, one row a lane, "
            f"not {array.dtype} of shape {array.shape}"
        )
    return array.astype(np.float32) if array.dtype == np.float16 else array


def _blame_a_row(actions: Any, count: int, shape: tuple[int, ...]) -> None:
    if not isinstance(actions, list | tuple) or len(actions) != count:
        return
    for row, action in enumerate(actions):
        try:
            array = np.asarray(action)
            valid = array.dtype.kind in "biuf" and array.shape == shape
        except (ValueError, TypeError):
            valid = False
        if not valid:
            wanted = f"numbers of shape {shape}" if shape else "one number"
            raise ActionError(f"the action must be {wanted}, not {reprlib.repr(action)}", row)


def _refuse(wrong: Array, wanted: str) -> None:
    if wrong.any():
        raise ActionError(
            f"every value of an action must be {wanted}", int(np.argwhere(wrong)[0, 0])
        )


@kernel
def _first_outside(actions: Array, low: Array, high: Array) -> int:
    for row in range(len(actions)):
        outside = False
        for column in range(len(low)):
            value = np.int64(actions[row, column])
            outside |= (value < low[column]) | (value >= high[column])
        if outside:
            return row
    return -1


@kernel
def make_legal(actions: Array, masks: Array, start: int) -> None:
    """Replace each masked-out action by the legal one nearest in index, the lower of two."""
    count = masks.shape[1]
    for row in range(len(actions)):
        wanted = actions[row] - start
        for distance in range(count):
            if wanted - distance >= 0 and masks[row, wanted - distance]:
                actions[row] -= distance
                break
            if wanted + distance < count and masks[row, wanted + distance]:
                actions[row] += distance
                break
