"""Validates actions before they reach a domain, whose kernels don't check bounds."""

import contextlib
import json
import reprlib
import sys
from collections.abc import Callable, Mapping
from typing import Any, cast

import numpy as np
from gymnasium import Space, spaces

from clenvs.core.batches import Array, objects
from clenvs.core.config.errors import ActionError, ConfigError
from clenvs.core.kernels.jit import in_place
from clenvs.core.kernels.threads import LIGHT, ONE_THREAD, Threads

#: Takes a batch of actions and its length. Returns a fresh array of the space's type.
Validator = Callable[[Any, int], Array]


_PLAIN = frozenset((int, np.int64))


def validator(space: Space[Any], threads: Threads = ONE_THREAD) -> Validator:
    """The validator for an action space. It raises ``ActionError``, and clips a ``Box`` action."""
    if isinstance(space, spaces.Text):
        return _texts
    if isinstance(space, spaces.Box):
        return _Reals(space, threads)
    if isinstance(space, spaces.Discrete):
        return _Choice(space)
    if isinstance(space, spaces.MultiDiscrete | spaces.MultiBinary):
        return _Indices(space, threads)
    raise ConfigError(
        f"an action space must be Discrete, MultiDiscrete, MultiBinary, Box or Text, not {space}"
    )


def bounds_of(space: Any) -> list[Array]:
    """The least and the most of each value of a numeric action, flat."""
    ends: Any = 0, 1
    if isinstance(space, spaces.Box):
        ends = space.low, space.high
    elif not isinstance(space, spaces.MultiBinary):
        counts = space.n if isinstance(space, spaces.Discrete) else space.nvec
        ends = space.start, space.start + counts - 1
    return [_computable(np.full(space.shape, end, space.dtype)).ravel() for end in ends]


def refuse_gradients(actions: Any) -> None:
    """Raise ``ActionError`` for a batch of actions that are still part of a graph."""
    if _has_gradient(actions):
        is_listed = isinstance(actions, list | tuple)
        raise ActionError(
            "the action is a tensor that requires a gradient: give action.detach().cpu(), or act "
            "under torch.no_grad()",
            [*map(_has_gradient, actions)].index(True) if is_listed else None,
        )


class _Bounded:
    """Numbers within a space's bounds, both included."""

    def __init__(self, space: Space[Any], threads: Threads) -> None:
        self.space, self.shape, self.dtype = space, space.shape or (), space.dtype
        self.bounds, self.threads = bounds_of(space), threads

    def copy(self, copier: Callable[..., bool], array: Array) -> Array | None:
        """The actions in the space's type, or None if ``copier`` refuses one."""
        given = np.ascontiguousarray(array).reshape(len(array), -1)
        out, accepted = np.empty(given.shape, self.bounds[0].dtype), []
        self.threads.spread(
            lambda rows: accepted.append(copier(given[rows], out[rows], *self.bounds)),
            len(out),
            LIGHT,
        )
        return out.reshape(array.shape).astype(self.dtype, copy=False) if all(accepted) else None


class _Indices(_Bounded):
    def __call__(self, actions: Any, count: int) -> Array:
        array = _numbers(actions, count, self.shape)
        if array.dtype.kind == "f":
            _refuse(~(np.abs(array) < 2**62) | (array != np.floor(array)), "a whole number")
        valid = self.copy(_copy_within, array)
        if valid is None:
            given, (low, high) = array.reshape(count, -1), self.bounds
            row = int(((given < low) | (given > high)).any(axis=1).argmax())
            raise ActionError(
                f"the action {reprlib.repr(array[row].tolist())} is outside {self.space}", row
            )
        return valid


class _Choice(_Indices):
    def __init__(self, space: spaces.Discrete) -> None:
        self.valid = range(space.start, space.start + space.n)
        super().__init__(space, ONE_THREAD)

    def __call__(self, actions: Any, count: int) -> Array:
        # What most callers pass needs none of the general checks, which are slow.
        kind, valid = type(actions), self.valid
        if kind is list and len(actions) == count == 1 and type(actions[0]) is int:
            is_plain = actions[0] in valid
        elif kind is list and len(actions) == count and _PLAIN.issuperset(map(type, actions)):
            is_plain = valid.start <= min(actions) and max(actions) < valid.stop
        else:
            is_plain = (
                kind is np.ndarray and actions.dtype == np.int64 and actions.shape == (count,)
            )
            is_plain = is_plain and _all_within(actions, valid.start, valid.stop)
        if is_plain:
            return np.array(actions, self.dtype)
        return super().__call__(actions, count)


class _Reals(_Bounded):
    def __call__(self, actions: Any, count: int) -> Array:
        array = _numbers(actions, count, self.shape)
        clipped = self.copy(_copy_clipped, array)
        if clipped is None:
            _refuse(np.isnan(array), "a number, not NaN")
        return cast(Array, clipped)


def _has_gradient(value: Any) -> bool:
    """Whether this is a PyTorch tensor that NumPy can't read for its gradient, or holds one."""
    if isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.dtype == object):
        return np.iterable(value) and any(map(_has_gradient, value))
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(value, torch.Tensor):
        return False
    return bool(value.requires_grad and torch.is_grad_enabled())


def _texts(actions: Any, count: int) -> Array:
    is_single = isinstance(actions, str | Mapping)
    if is_single or not hasattr(actions, "__len__") or len(actions) != count:
        raise ActionError(f"expected {count} strings, one a lane, not {reprlib.repr(actions)}")
    return objects([_text(action, row) for row, action in enumerate(actions)])


def _text(action: Any, row: int) -> str:
    """A string, or a tool call as its JSON."""
    if isinstance(action, str):
        return str(action)
    if isinstance(action, Mapping) and action.keys() & {"name", "function"}:
        with contextlib.suppress(TypeError, ValueError):
            return json.dumps(dict(action), ensure_ascii=False)
    shown = reprlib.repr(action)
    raise ActionError(f"the action must be a string, or a tool call in JSON, not {shown}", row)


def _numbers(actions: Any, count: int, shape: tuple[int, ...]) -> Array:
    try:
        array = np.asarray(actions)
    except (ValueError, TypeError, RuntimeError):
        array = objects([actions])
    if array.dtype.kind not in "biuf" or array.shape != (count, *shape):
        refuse_gradients(actions)
        _blame_a_row(actions, count, shape)
        raise ActionError(
            f"expected numeric actions of shape {(count, *shape)}, one row a lane, "
            f"not {array.dtype} of shape {array.shape}"
        )
    return _computable(array)


def _computable(array: Array) -> Array:
    """Kernels have neither half nor extended precision, and only this machine's byte order."""
    odd = array.dtype.char in "eg" or not array.dtype.isnative
    return array.astype(np.float64) if odd else array


def _blame_a_row(actions: Any, count: int, shape: tuple[int, ...]) -> None:
    if not isinstance(actions, list | tuple) or len(actions) != count:
        return
    for row, action in enumerate(actions):
        try:
            array = np.asarray(action)
            valid = array.dtype.kind in "biuf" and array.shape == shape
        except (ValueError, TypeError, RuntimeError):
            valid = False
        if not valid:
            wanted = f"numbers of shape {shape}" if shape else "one number"
            raise ActionError(f"the action must be {wanted}, not {reprlib.repr(action)}", row)


def _refuse(wrong: Array, wanted: str) -> None:
    if wrong.any():
        raise ActionError(
            f"every value of an action must be {wanted}", int(np.argwhere(wrong)[0, 0])
        )


@in_place
def _all_within(actions: Array, start: int, stop: int) -> bool:
    within = True
    for row in range(len(actions)):
        within &= (start <= actions[row]) & (actions[row] < stop)
    return within


@in_place
def _copy_within(actions: Array, out: Array, low: Array, high: Array) -> bool:
    within = True
    for row in range(len(actions)):
        for column in range(len(low)):
            value = out[row, column] = actions[row, column]
            within &= (low[column] <= value) & (value <= high[column])
    return within


@in_place
def _copy_clipped(actions: Array, out: Array, low: Array, high: Array) -> bool:
    numbers = True
    for row in range(len(actions)):
        for column in range(len(low)):
            value = actions[row, column]
            numbers &= value == value
            out[row, column] = min(max(value, low[column]), high[column])
    return numbers


@in_place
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
