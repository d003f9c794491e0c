"""The actions taken in each lane's current instance. With the clock, they are its position."""

from collections import deque

from clenvs.core.batches import Array
from clenvs.core.env.clock import Clock

#: Entries that may pile up before the log looks at what it still needs.
_SLACK = 16


class ActionLog:
    """Each step's lanes and actions, by reference, for as long as an instance may need them."""

    def __init__(self, clock: Clock, max_steps: int) -> None:
        self._clock = clock
        self._steps: deque[tuple[Array, Array]] = deque(maxlen=int(min(max_steps, 2**31)))
        self._room = _SLACK

    def add(self, lanes: Array, actions: Array) -> None:
        """Note a step that the clock has booked."""
        self._steps.append((lanes, actions))
        if len(self._steps) > self._room:
            needed = int(self._clock.cursors["steps"].max())
            while len(self._steps) > needed:
                self._steps.popleft()
            self._room = 2 * needed + _SLACK

    def current(self) -> list[tuple[Array, Array]] | None:
        """The lanes and actions that lead from each instance's start to now. None if unknown."""
        missing, found = self._clock.cursors["steps"].copy(), []
        for lanes, actions in reversed(self._steps):
            if (rows := missing[lanes] > 0).any():
                found.append((lanes[rows], actions[rows]))
                missing[lanes[rows]] -= 1
        return None if missing.any() else found[::-1]
