"""Where the values that agents log go, while an evaluation listens."""

import reprlib
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from clenvs.core.batches import Array
from clenvs.core.config.errors import ConfigError

_OPEN: list["Listener"] = []


class Listener(ABC):
    """Gets what some agents log within a ``with`` block.

    The agents hold no reference to it, so no snapshot, copy or pickle can take it along.
    """

    #: By the ``id`` of each of those agents.
    authors: dict[int, Any]

    def __enter__(self) -> Self:
        _OPEN.append(self)
        return self

    def __exit__(self, *error: object) -> None:
        _OPEN.remove(self)

    @abstractmethod
    def add(self, agent: Any, rows: Any, values: Mapping[str, Any]) -> None:
        """Take the arguments of one call of ``log``."""


class Logbook(Listener):
    """Averages the values, world by world."""

    def __init__(self, worlds: int, authors: list[tuple[Any, Array]]) -> None:
        """``authors`` has each agent, with the world of each learner that it holds, or -1."""
        self._worlds, self.authors = worlds, {id(each[0]): each for each in authors}
        self._totals: dict[str, Array] = {}  # sums and counts, by world; the last is for -1

    def pop(self) -> dict[str, tuple[Array, Array]]:
        """By name: the worlds that have logged it since the last call, and their means."""
        means = {}
        for name, (sums, counts) in self._totals.items():
            (worlds,) = counts[:-1].nonzero()
            means[name] = worlds, sums[worlds] / counts[worlds]
        self._totals = {}
        return means

    def add(self, agent: Any, rows: Any, values: Mapping[str, Any]) -> None:
        author, worlds = type(agent).__name__, self.authors[id(agent)][1]
        if rows is not None:
            try:
                worlds = worlds[_plain(rows)].reshape(-1)
            except IndexError:
                raise ConfigError(
                    f"{author} logged for the rows {reprlib.repr(_plain(rows))}, and holds "
                    f"{len(worlds)} learner(s)"
                ) from None
        for name, value in values.items():
            numbers = np.asarray(_plain(value))
            if numbers.dtype.kind not in "biuf" or numbers.shape not in ((), worlds.shape):
                raise ConfigError(
                    f"{author} logged {name}={reprlib.repr(_plain(value))}: give one number, or "
                    f"one for each of its {len(worlds)} learner(s)"
                )
            sums, counts = self._totals.setdefault(name, np.zeros((2, self._worlds + 1)))
            with np.errstate(invalid="ignore", over="ignore"):
                np.add.at(sums, worlds, numbers)
            np.add.at(counts, worlds, 1)


def is_heard(agent: Any) -> bool:
    """Whether what an agent logs just now is recorded. If not, it need not be worked out."""
    return any(id(agent) in book.authors for book in _OPEN)


def write(agent: Any, rows: Any, values: Mapping[str, Any]) -> None:
    """Hand an agent's values to whoever listens to it."""
    for book in tuple(_OPEN):
        if id(agent) in book.authors:
            book.add(agent, rows, values)


def _plain(value: Any) -> Any:
    """``tolist`` reads a tensor on any device, and one that has a gradient."""
    return value.tolist() if hasattr(value, "tolist") else value
