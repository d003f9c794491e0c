"""What domains share whose instance is one look, one answer and one reward."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces

from clenvs.core.batches import Array
from clenvs.core.domain import BatchDomain
from clenvs.core.threads import LIGHT


def named(observations: Array, layout: np.dtype[Any]) -> Array:
    """Flat observations as a row of records. Contiguous float32 input is not copied."""
    return np.ascontiguousarray(observations, np.float32).view(layout).reshape(-1)


class OneStepDomain(BatchDomain):
    """Keeps each lane's ``state`` record and its observation, which kernels fill in by name."""

    max_steps = 1
    # What an instance shows is evidence of its concept. A warm-up would teach again what an agent
    # had forgotten, and so hide it.
    probe_warmup = False
    #: The record of what is hidden in a lane, and that of its observation, all float32.
    state: np.dtype[Any]
    layout: np.dtype[Any]

    def __init__(self, size: int) -> None:
        super().__init__(size)
        length = self.layout.itemsize // 4
        self.observation_space = spaces.Box(-1.0, 1.0, (length,), np.float32)
        self.states = np.zeros(size, self.state)
        self._observations = np.zeros((size, length), np.float32)

    @property
    def views(self) -> Array:
        """Every lane's observation, as records."""
        return named(self._observations, self.layout)

    @abstractmethod
    def pose(self, lanes: Array, cursors: Array) -> None:
        """Draw the instances into ``states`` and ``views``. Threads call it for separate lanes."""

    @abstractmethod
    def score(self, lanes: Array, actions: Array) -> Array:
        """The rewards of these answers. It writes the feedback into ``views``, on threads too."""

    def begin(self, lanes: Array, cursors: Array) -> None:
        self.threads.spread(lambda rows: self.pose(lanes[rows], cursors), len(lanes))

    def step(self, lanes: Array, actions: Array) -> tuple[Array, Array]:
        rewards = np.empty(len(lanes))
        self.threads.spread(
            lambda rows: np.copyto(rewards[rows], self.score(lanes[rows], actions[rows])),
            len(lanes),
        )
        return rewards, np.ones(len(lanes), np.bool_)

    def observe(self, lanes: Array) -> Array:
        stored = self._observations
        out = np.empty((len(lanes), stored.shape[1]), np.float32)
        # In its default mode, `take` would fill a buffer of its own first.
        self.threads.spread(
            lambda rows: stored.take(lanes[rows], 0, out[rows], "clip"), len(lanes), LIGHT
        )
        return out

    def feedback(self, write: Callable[..., None], lanes: Array) -> tuple[Array, Array]:
        """A target and its mask, which the kernel ``write(views, lanes, target, mask)`` fills."""
        shape, views = (len(lanes), *(self.action_space.shape or ())), self.views
        target, mask = np.empty(shape, self.action_space.dtype), np.empty(shape, np.int8)
        self.threads.spread(
            lambda rows: write(views, lanes[rows], target[rows], mask[rows]), len(lanes), LIGHT
        )
        return target, mask

    def fields(self, lanes: Array, *names: str) -> dict[str, Array]:
        """Copies of some fields of the lanes' states."""
        return {name: self.states[name][lanes] for name in names}
