"""Memory that is cheap to snapshot. Evaluation restores it before every stateless instance."""

import pickle
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import cloudpickle
import torch
from torch import Tensor

from clenvs.agents.neural.networks import Networks, each


def clone(value: Any) -> Any:
    """A deep copy. ``copy.deepcopy`` refuses a policy that has been trained."""
    return pickle.loads(cloudpickle.dumps(value))


class Shared:
    """A large value that deep copies share, until one of them wants to change it."""

    def __init__(self, value: Any) -> None:
        #: To read only.
        self.value = value
        self._owned = False

    def own(self) -> Any:
        """The value, to change."""
        if not self._owned:
            self.value, self._owned = self._copy(), True
        return self.value

    def share(self) -> Any:
        """The value, for someone else to keep. Later changes are made to a copy."""
        self._owned = False
        return self.value

    def _copy(self) -> Any:
        return clone(self.value)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return type(self)(self.share())


class SharedNetworks(Shared):
    """Networks that a snapshot may share, and that worlds may share with each other."""

    value: Networks

    @contextmanager
    def changing(self, worlds: Tensor | None) -> Iterator[Networks]:
        """Some worlds' networks, or all, to change within this."""
        if worlds is None:
            yield self.own()
        else:
            some = gathered(self.value, worlds)
            yield some
            self.put(some, worlds)

    def put(self, some: Networks, worlds: Tensor) -> None:
        """Replace some worlds' networks."""
        for name, tensors in self.own().items():
            for tensor, rows in zip(tensors, some[name], strict=True):
                tensor.index_copy_(0, worlds, rows)

    def _copy(self) -> Networks:
        return each(self.value, lambda tensor: tensor.clone(memory_format=torch.contiguous_format))


def gathered(networks: Networks, worlds: Tensor) -> Networks:
    """A copy of some worlds' networks."""
    return each(networks, lambda tensor: tensor.index_select(0, worlds))


class Log(deque[Any]):
    """Items that never change, so that a deep copy need not copy them."""

    def __deepcopy__(self, memo: dict[int, Any]) -> "Log":
        return Log(self, self.maxlen)
