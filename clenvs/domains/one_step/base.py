"""What domains share whose instance is one look, one answer and one reward."""

from abc import abstractmethod
from typing import Any

import numpy as np
from gymnasium import spaces

from clenvs.core.batches import Array
from clenvs.core.domain import BatchDomain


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
    def score(self, lanes: Array, actions: Array) -> Array:
        """The rewards of these answers. It also writes the feedback into ``views``."""

    def step(self, lanes: Array, actions: Array) -> tuple[Array, Array]:
        return self.score(lanes, actions), np.ones(len(lanes), np.bool_)

    def observe(self, lanes: Array) -> Array:
        return self._observations.take(lanes, axis=0)

    def fields(self, lanes: Array, *names: str) -> dict[str, Array]:
        """Copies of some fields of the lanes' states."""
        return {name: self.states[name][lanes] for name in names}
