"""The default snapshot of an agent: a deep copy of the attributes that are its memory."""

import copy
import operator
import pickle
import random
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from types import BuiltinMethodType, CellType, FunctionType, MethodType
from typing import Any

import cloudpickle
import numpy as np

from clenvs.core.agent.place import PLACE
from clenvs.core.batches import Array
from clenvs.core.config.errors import ConfigError, cause_of

#: The attributes that an agent's base class sets.
GIVEN = frozenset(
    {"observation_space", "action_space", "seed", "seeds", "rng", "charges", "told", "not_memory"}
) | {PLACE}
_IMMUTABLE = (int, float, bool, str, bytes, type(None))
_FUNCTIONS = (FunctionType, BuiltinMethodType)


class _Kept:
    """Stands in a snapshot for the agent, or an attribute that is not memory, where memory refers
    to it. Restoring puts the agent's own back, also when the snapshot is another agent's.
    """

    def __init__(self, name: str | None = None) -> None:
        self.name = name

    def __deepcopy__(self, memo: dict[Any, Any]) -> Any:
        if "agent" not in memo:
            return self
        return getattr(memo["agent"], self.name) if self.name else memo["agent"]


def rebound(value: Any, old: Any, new: Any, copies: dict[Any, Any] | None = None) -> Any:
    """A function that refers to ``new`` where it did to ``old``, and to whatever else ``copies``,
    the memo of a deep copy, has copied. Other values pass as they are.

    ``deepcopy`` leaves functions alone, so a copy's lambda would go on using the original's array.
    """
    memo, entered = {} if copies is None else copies, set()

    def twin(value: Any) -> Any:
        if value is old:
            return new
        if isinstance(value, _Kept):
            return value.__deepcopy__(memo)
        if isinstance(value, BuiltinMethodType) and id(value.__self__) in memo:
            return getattr(memo[id(value.__self__)], value.__name__)
        if isinstance(value, FunctionType) and id(value) not in entered:
            entered.add(id(value))
            return _refer(value, twin, memo)
        return memo.get(id(value), value)

    return twin(value) if isinstance(value, _FUNCTIONS) else value


def rebind(attributes: dict[str, Any], old: Any, new: Any, copies: dict[Any, Any]) -> None:
    """Apply ``rebound`` to attributes, once all of them have been copied."""
    for name, value in attributes.items():
        if isinstance(value, _FUNCTIONS):
            attributes[name] = rebound(value, old, new, copies)


def can_copy(value: Any, *spared: Any) -> bool:
    """Whether a deep copy works, if it need not enter the ``spared`` objects."""
    try:
        copy.deepcopy(value, {id(each): each for each in spared})
    except (TypeError, RuntimeError, ConfigError):
        return False
    return True


def snapshot(agent: Any, without: Collection[str] = ()) -> dict[str, Any]:
    """Copy an agent's memory. References from it to ``rng`` and the like stay references."""
    skipped = _skipped(agent).union(without)
    memo: dict[Any, Any] = {id(agent): _Kept()}
    for name, value in vars(agent).items():
        if name in skipped and name != "told" and not isinstance(value, (*_IMMUTABLE, tuple)):
            memo[id(value)] = _Kept(name)
    state = {}
    for name, value in vars(agent).items():
        try:
            if name not in skipped:
                state[name] = copy.deepcopy(value, memo)
        except (TypeError, RuntimeError) as error:
            raise ConfigError(
                f"{type(agent).__name__}.{name} can't be copied ({cause_of(error)}): "
                "name it in not_memory, or override snapshot and restore"
            ) from error
    rebind(state, agent, _Kept, memo)
    return state


def restore(agent: Any, state: dict[str, Any], without: Collection[str] = ()) -> None:
    """Give an agent a copy of a snapshot, and drop the attributes that it has set since."""
    attributes, skipped = vars(agent), _skipped(agent)
    for name in attributes.keys() - state.keys() - skipped:
        if name not in without:
            del attributes[name]
    memo = None  # the stateless arm restores before every instance, and a memo is slow to make
    for name, value in state.items():
        if type(value) not in _IMMUTABLE:
            memo = memo or _memo(agent)
            value = copy.deepcopy(value, memo)
        attributes[name] = value
    for name, value in state.items() if memo else ():
        if isinstance(value, _FUNCTIONS):
            attributes[name] = rebound(value, _Kept, agent, memo)


@contextmanager
def undisturbed(agent: Any) -> Iterator[None]:
    """Afterwards the attributes are as before, also those that the agent's own snapshot lacks.

    Of what is not memory, that goes for numbers, arrays and containers.
    """
    state, data = None, int | float | list | dict | set | np.ndarray
    with suppress(ConfigError):  # then only the agent itself knows how to copy its memory
        state = snapshot(agent)
    attributes = vars(agent).items()
    rest = {k: copy.copy(v) for k, v in attributes if k in agent.not_memory and isinstance(v, data)}
    try:
        yield
    finally:
        vars(agent).update(rest)
        if state is not None:
            restore(agent, state)


def restore_lanes(agent: Any, state: dict[str, Any], lanes: Array, size: int) -> None:
    """Restore some lanes' rows. Memory that has changed but has no row a lane is an error."""
    if lanes.dtype == bool:
        lanes = np.flatnonzero(lanes)
    if len(np.unique(lanes)) == size:
        restore(agent, state)
        return
    memo, seen = _memo(agent), set()

    def copy_rows(now: Any, then: Any, path: str) -> None:
        if now is then or id(now) in seen or isinstance(then, (_Kept, MethodType, *_FUNCTIONS)):
            return
        if getattr(now, "ndim", 0) and len(now) == size and now.shape == np.shape(then):
            rows = now.detach() if hasattr(now, "detach") else now
            is_objects = isinstance(then, np.ndarray) and then.dtype == object
            rows[lanes] = copy.deepcopy(then[lanes], memo) if is_objects else then[lanes]
        elif isinstance(now, list) and isinstance(then, list) and len(now) == len(then) == size:
            for lane in lanes:
                now[lane] = copy.deepcopy(then[lane], memo)
        elif (parts := _parts(now)) and parts.keys() == (before := _parts(then)).keys():
            seen.add(id(now))
            for name, part in parts.items():
                copy_rows(part, before[name], f"{path}.{name}")
        elif not _same(now, then):
            raise ConfigError(
                f"{path} has changed but has no row for each lane, so it can't be restored lane "
                "by lane: keep it in an array, or override restore"
            )

    skipped = _skipped(agent)
    for name, value in vars(agent).items():
        if name not in skipped:
            copy_rows(value, state.get(name), f"{type(agent).__name__}.{name}")


def without_lanes(now: Any, then: Any, size: int, path: str) -> Iterator[tuple[str, Any]]:
    """The parts of a batch's snapshot that have changed since ``then``, and have no lane axis."""
    seen = set()

    def walk(now: Any, then: Any, path: str) -> Iterator[tuple[str, Any]]:
        if now is then or id(now) in seen or isinstance(now, (_Kept, MethodType, *_FUNCTIONS)):
            return
        if size in getattr(now, "shape", [len(now)] if isinstance(now, list) else ()):
            return
        if isinstance(now, dict) and now and now.keys() == set(range(size)):
            return
        parts = {} if isinstance(now, random.Random) else _parts(now)
        if parts and parts.keys() == (before := _parts(then)).keys():
            seen.add(id(now))
            for name, part in parts.items():
                yield from walk(part, before[name], f"{path}.{name}")
        elif parts or not _same(now, then):
            yield path, now

    if isinstance(now, dict) and isinstance(then, dict):  # some attributes are set on first use
        then = {name: then.get(name) for name in now}
    return walk(now, then, path)


def size_in_bytes(state: Any) -> float:
    """A snapshot's size when pickled, or NaN if it can't be."""

    class Counter:
        total = 0

        def write(self, data: Any) -> None:
            self.total += memoryview(data).nbytes

    counter = Counter()
    try:
        cloudpickle.dump(state, counter, protocol=5)
    except (pickle.PicklingError, TypeError, RuntimeError):
        return np.nan
    return counter.total


def _refer(function: FunctionType, twin: Callable[[Any], Any], memo: dict[Any, Any]) -> Any:
    """The function with the twins of what it closes over and of its defaults."""
    cells, defaults = function.__closure__ or (), function.__defaults__ or ()
    named = function.__kwdefaults__ or {}

    def twin_cell(cell: CellType) -> Any:
        try:
            value = cell.cell_contents
        except ValueError:  # it is empty
            return cell
        other = twin(value)
        return cell if other is value else memo.setdefault(id(cell), CellType(other))

    own_cells, own_defaults = tuple(map(twin_cell, cells)), tuple(map(twin, defaults))
    own_named = {name: twin(value) for name, value in named.items()}
    before, after = (*cells, *defaults, *named.values()), (*own_cells, *own_defaults)
    if all(map(operator.is_, before, (*after, *own_named.values()))):
        return function
    own = FunctionType(function.__code__, function.__globals__, None, own_defaults, own_cells)
    own.__kwdefaults__, own.__dict__, memo[id(function)] = own_named, vars(function), own
    return own


def _skipped(agent: Any) -> frozenset[str]:
    given: frozenset[str] = getattr(type(agent), "_clenvs_given", GIVEN)
    return given.union(agent.not_memory) if agent.not_memory else given


def _memo(agent: Any) -> dict[Any, Any]:
    attributes = vars(agent)
    memo: dict[Any, Any] = {"agent": agent, id(agent): agent}
    for name in attributes.keys() & _skipped(agent):
        memo[id(attributes[name])] = attributes[name]
    return memo


def _parts(value: Any) -> dict[Any, Any]:
    if isinstance(value, dict):
        return value
    if isinstance(value, list | tuple):
        return dict(enumerate(value))
    return {} if hasattr(value, "shape") else getattr(value, "__dict__", {})


def _same(now: Any, then: Any) -> bool:
    if hasattr(now, "shape"):
        return bool(now.shape == np.shape(then) and ((now == then) | (now != now)).all())
    return bool(now == then) or cloudpickle.dumps(now) == cloudpickle.dumps(then)
