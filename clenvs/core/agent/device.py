"""What plays for a ``BatchAgent`` while it stays on a device."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import torch
from torch import Tensor

from clenvs.core.agent.base import Step
from clenvs.core.batches import Array, Info
from clenvs.core.kernels.graphs import Graphs


class Length(NamedTuple):
    """The fewest and the most steps in an instance."""

    least: int
    most: int


class Snapshot(NamedTuple):
    """A ``DeviceAgent``'s memory, on the device."""

    buffers: list[Tensor]
    weights: list[Tensor]
    counters: Any


class DeviceAgent(ABC):
    """Takes over from ``agent``, which falls behind until ``store`` is called.

    Shapes are fixed: all lanes begin an instance together and take ``length.most`` steps, and
    masks tell whose steps count. ``act`` and ``learn`` may be replayed from a CUDA graph.
    """

    #: What the host knows of the memory without asking, such as the number of updates. It is
    #: replaced, and never changed in place.
    counters: Any = None

    def __init__(self, agent: Any, length: Length) -> None:
        self.agent, self.length, self.device = agent, length, agent.device
        self.graphs = Graphs(self.device)
        self.lanes = torch.arange(agent.size, device=self.device)
        #: The lanes whose outputs have not been finite in this instance.
        self.diverged = torch.zeros(agent.size, dtype=torch.bool, device=self.device)
        #: The snapshot that the weights still equal, if there is one. An update sets it to None.
        self.unchanged_since: Snapshot | None = None

    @classmethod
    def host_only(cls, agent: Any, length: Length) -> str | None:
        """Why this agent can't stay on a device, unless it can."""
        return None

    @abstractmethod
    def buffers(self) -> list[Tensor]:
        """The memory that a step changes."""

    def weights(self) -> list[Tensor]:
        """The memory that only an update changes."""
        return []

    @abstractmethod
    def load(self) -> None:
        """Take the agent's memory, into the tensors that it already has."""

    @abstractmethod
    def store(self) -> None:
        """Give the agent a copy of the memory."""

    def rekey(self, label: int) -> None:
        """As ``BatchAgent.rekey``."""

    def update(self, number: int, observations: Tensor, info: Info) -> None:
        """Make the updates that are due before an instance's step of this number, from 0."""

    @abstractmethod
    def act(self, observations: Tensor, info: Info, playing: Tensor) -> Tensor:
        """Choose an action for every lane."""

    @abstractmethod
    def learn(self, step: Step, chosen: Tensor, may_be_cut: bool) -> None:
        """Learn from the chosen lanes' steps. Unless they ``may_be_cut``, none is truncated."""

    def finish(self, steps: Array, diverged: Array) -> None:
        """Called after an instance, with its results: each lane's steps, and ``diverged``."""

    def snapshot(self) -> Snapshot:
        """Between instances: the memory, as a value that later learning doesn't change."""
        buffers = [each.clone() for each in self.buffers()]
        weights = [each.clone() for each in self.weights()]
        self.unchanged_since = Snapshot(buffers, weights, self.counters)
        return self.unchanged_since

    def restore(self, state: Snapshot) -> None:
        """Go back to a snapshot, in place, since graphs hold the tensors' addresses."""
        pairs = [*zip(self.buffers(), state.buffers, strict=True)]
        if state is not self.unchanged_since:
            pairs += zip(self.weights(), state.weights, strict=True)
        for tensor, saved in pairs:
            tensor.copy_(saved)
        self.counters, self.unchanged_since = state.counters, state
