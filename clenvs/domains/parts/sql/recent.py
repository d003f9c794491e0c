"""A bounded cache, for values that are sometimes not to be kept."""

import os
import threading
from collections import OrderedDict
from collections.abc import Hashable
from typing import Generic, TypeVar

Value = TypeVar("Value")


class Recent(Generic[Value]):
    """The values that were used last, up to a total weight. Threads may share it."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self.clear()
        if hasattr(os, "register_at_fork"):  # another thread may hold the lock at a fork
            os.register_at_fork(after_in_child=self.clear)

    def get(self, key: Hashable) -> Value | None:
        """The value that was put under a key, if it is still there."""
        with self._lock:
            if key not in self._entries:
                return None
            self._entries.move_to_end(key)
            return self._entries[key][0]

    def put(self, key: Hashable, value: Value, weight: int = 1) -> list[Value]:
        """Keep a value, and return those that had to make room for it."""
        dropped = []
        with self._lock:
            self._weight += weight - self._entries.pop(key, (None, 0))[1]
            self._entries[key] = value, weight
            while self._weight > self._capacity and len(self._entries) > 1:
                old, freed = self._entries.popitem(last=False)[1]
                self._weight -= freed
                dropped.append(old)
        return dropped

    def clear(self) -> None:
        """Drop every value."""
        self._lock = threading.Lock()
        self._entries: OrderedDict[Hashable, tuple[Value, int]] = OrderedDict()
        self._weight = 0
