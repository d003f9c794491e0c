"""Memory that is cheap to snapshot. Evaluation restores it before every stateless instance."""

import pickle
from collections import deque
from typing import Any

import cloudpickle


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
            self.value, self._owned = clone(self.value), True
        return self.value

    def __deepcopy__(self, memo: dict[int, Any]) -> "Shared":
        self._owned = False
        return Shared(self.value)


class Log(deque[Any]):
    """Items that never change, so that a deep copy need not copy them."""

    def __deepcopy__(self, memo: dict[int, Any]) -> "Log":
        return Log(self, self.maxlen)
