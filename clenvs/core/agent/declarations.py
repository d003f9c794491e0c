"""Reads what an agent's class declares: its revision, its sharing, and the run's keywords."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from contextlib import suppress
from itertools import takewhile
from numbers import Integral
from typing import Any, TypeVar, cast

from gymnasium import Space

from clenvs.core.config import checks
from clenvs.core.config.errors import ConfigError, unknown
from clenvs.core.config.loading import is_ours

#: A constructor asks for these by naming them. The others must be declared.
_ASKED_BY_NAME = frozenset(("settings", "account", "device"))
RUN_KEYWORDS = ("settings", "account", "device", "lanes", "env_id")

_T = TypeVar("_T")


class SometimesOnGpu(ABC):
    """An agent that takes a ``device``, but may have no use for a GPU."""

    @classmethod
    @abstractmethod
    def would_take_gpu(cls, observation_space: Space[Any], keywords: Mapping[str, Any]) -> bool:
        """Whether ``device="auto"`` would take one."""

    @abstractmethod
    def computes_on(self) -> Any:
        """Where its network is. None if it has none in this process."""


class _UnlessOwn:
    def __init__(self, value: Any) -> None:
        self.value, self.__doc__ = value, value.__doc__
        self.asking: set[int] = set()

    def __set_name__(self, owner: type, name: str) -> None:
        self.owner, self.name = owner, name

    def __get__(self, agent: Any, cls: type) -> Any:
        with suppress(AttributeError):
            return getattr(super(self.owner, cls if agent is None else agent), self.name)  # type: ignore[arg-type]
        # A `__getattr__` may come back here, as pydantic's does.
        if agent is not None and hasattr(cls, "__getattr__") and id(agent) not in self.asking:
            self.asking.add(id(agent))
            try:
                with suppress(AttributeError):
                    return agent.__getattr__(self.name)
            finally:
                self.asking.discard(id(agent))
        if isinstance(self.value, property) and agent is None and not is_ours(cls):
            raise AttributeError(self.name)  # or a dataclass would take it for its field's default
        is_bound = callable(self.value) or isinstance(self.value, property)
        return self.value.__get__(agent, cls) if is_bound else self.value


def unless_own(value: _T) -> _T:
    """A base class's attribute that gives way to an agent's own of that name, wherever that is
    kept: also in a later base class, or behind ``__getattr__`` as a PyTorch module's parts are.
    """
    return cast(_T, _UnlessOwn(value))


def is_shared(cls: type) -> bool:
    """Whether a ``BatchAgent`` class says ``shared = True``. Any other value is its own affair."""
    return getattr(cls, "shared", False) is True


def declares_lanes(cls: type) -> bool:
    """Whether a class, or any of its bases, was written to hold many worlds of many lanes."""
    return any("lanes" in _declared(base) for base in cls.__mro__ if "run_keywords" in vars(base))


def revision_of(cls: type) -> int:
    """A class's revision. An attribute of that name that is no number is the user's own affair."""
    revision = inspect.getattr_static(cls, "revision")
    return int(revision) if isinstance(revision, Integral) else 1


def revised_classes(cls: type) -> list[type]:
    """Those of a class and its bases that state a revision, the nearest first."""
    return [base for base in cls.__mro__ if "revision" in vars(base)]


def hidden_revisions(cls: type) -> dict[str, int]:
    """The raised revisions of our own agents that a subclass hides by stating one itself.

    An agent of ours that states 1 plays as it always did, whatever changed in its bases.
    """
    stated = revised_classes(cls)
    raised = takewhile(lambda base: revision_of(base) != 1, filter(is_ours, stated))
    return {base.__name__: revision_of(base) for base in raised if base is not stated[0]}


def run_keywords_of(cls: type) -> frozenset[str]:
    """A class's ``run_keywords``, as far as its constructor can take them.

    A declaration speaks for its own class's constructor and those above it. A constructor below
    it, or one with no declaration at all, asks for a keyword by naming it.
    """
    asked: set[str] = set()
    for base in cls.__mro__[:-1]:
        if "run_keywords" in vars(base):
            asked.update(_declared(base))
            break
        if "__init__" in vars(base):
            asked |= _ASKED_BY_NAME & inspect.signature(vars(base)["__init__"]).parameters.keys()
    return frozenset(RUN_KEYWORDS).intersection(asked, checks.keywords_of(cls, 3)[0])


def _declared(cls: type) -> Collection[str]:
    declared, where = vars(cls)["run_keywords"], f"{cls.__name__}.run_keywords"
    if not isinstance(declared, tuple | list | set | frozenset):
        raise ConfigError(f"{where} must be a tuple of names, not {declared!r}")
    for name in declared:
        if name not in RUN_KEYWORDS:
            raise unknown(f"name in {where}:", name, RUN_KEYWORDS)
        if name not in checks.keywords_of(cls, 3)[0]:
            raise ConfigError(f"{where} has {name!r}, which its constructor does not name")
    return declared
