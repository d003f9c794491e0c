"""Checks of the values that users pass. Each returns the clean value or raises ``ConfigError``."""

import inspect
import math
import reprlib
from collections.abc import Collection, Iterable, Sized
from itertools import islice
from numbers import Integral, Real
from typing import Any

import numpy as np

from clenvs.core.config.errors import ConfigError, unknown
from clenvs.core.config.loading import is_ours

LARGEST = 2**63 - 1


def whole(name: str, value: Any, low: int = 0, high: int = LARGEST) -> int:
    """A whole number from ``low`` to ``high``. ``60.0`` is one, ``True`` is not."""
    is_whole = isinstance(value, Integral) or (isinstance(value, Real) and value % 1 == 0)
    if not is_whole or isinstance(value, bool) or not low <= value <= high:
        too_large = is_whole and value > high
        span = f"from {low} to {high:,}" if too_large or high < LARGEST else f"of {low} or more"
        raise ConfigError(f"{name} must be a whole number {span}, not {_shown(value)}")
    return int(value)


def number(name: str, value: Any, low: float = 0.0, high: float = math.inf) -> float:
    """A finite number from ``low`` to ``high``."""
    if not _is_finite(value) or not low <= value <= high:
        span = f"from {low:g} to {high:g}" if high < math.inf else f"of {low:g} or more"
        raise ConfigError(f"{name} must be a number {span}, not {_shown(value)}")
    return float(value)


def positive(name: str, value: Any) -> float:
    """A finite number above 0."""
    if not _is_finite(value) or value <= 0:
        raise ConfigError(f"{name} must be a number above 0, not {_shown(value)}")
    return float(value)


def at_most(name: str, values: Iterable[Any], most: int) -> list[Any]:
    """The values as a list. Too many are refused without being read, and so are endless ones."""
    if isinstance(values, range):  # whose length may be more than `len` can tell
        values = values[: most + 1]
    listed = values if isinstance(values, Sized) else list(islice(values, most + 1))
    if len(listed) > most:
        raise ConfigError(f"there can be at most {most:,} {name}")
    return list(listed)


def flag(name: str, value: Any) -> bool:
    """True or false."""
    if not isinstance(value, bool | np.bool_):
        raise ConfigError(f"{name} must be true or false, not {reprlib.repr(value)}")
    return bool(value)


def one_of(name: str, value: Any, options: Collection[str]) -> str:
    """One of the lower-case ``options``, in any letter case."""
    if not isinstance(value, str) or value.lower() not in options:
        raise unknown(name, value, options)
    return value.lower()


def keywords_of(cls: type, positional: int = 0) -> tuple[list[str], bool]:
    """The keywords that a class is built with, and whether it takes any others too.

    ``**kwargs`` is followed into the base classes. The first ``positional`` parameters of the
    class's own constructor are left out.
    """
    names: list[str] = []
    filled: list[str] = []
    for base in cls.__mro__[:-1]:
        if "__init__" not in vars(base):
            continue
        parameters = list(inspect.signature(vars(base)["__init__"]).parameters.values())[1:]
        filled += [p.name for p in parameters[:positional] if p.kind < p.VAR_POSITIONAL]
        named = [p.name for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
        own = [name for name in named if name not in filled and name not in names]
        names += own
        if all(p.kind != p.VAR_KEYWORD for p in parameters):
            # A user's class may keep its **kwargs for itself, if no base class could want them.
            return names, base is not cls and not own and not is_ours(cls) and _takes_any(cls)
    return names, _takes_any(cls)


def keywords(kind: str, given: Iterable[str], cls: type, positional: int, *also: str) -> None:
    """Refuse a keyword that ``cls`` doesn't take. ``also`` are further spellings to suggest."""
    names, takes_any = keywords_of(cls, positional)
    for name in given:
        if name not in names and not takes_any:
            raise unknown(kind, name, [*names, *also])


def _shown(value: Any) -> str:
    """A wrong value. A pair of whole numbers is what a command line makes of 1,5."""
    is_pair = isinstance(value, tuple) and [*map(type, value)] == [int, int]
    hint = "; a comma makes a list, so write a number as 1.5 or 1500" if is_pair else ""
    return reprlib.repr(value) + hint


def _takes_any(cls: type) -> bool:
    return any(p.kind == p.VAR_KEYWORD for p in inspect.signature(cls).parameters.values())


def _is_finite(value: Any) -> bool:
    is_real = isinstance(value, Real) and not isinstance(value, bool)
    return is_real and -1e308 < value < 1e308
