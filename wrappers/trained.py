"""How an evaluation learns of the wrappers that an agent was trained in."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

Wrap = Callable[[Any], Any]


class TrainedInWrappers(ABC):
    """The base of the agents that bring their own wrappers."""

    @abstractmethod
    def wrappers_for(self, given: list[Wrap]) -> list[Wrap]:
        """Prepare for an evaluation that was ``given`` wrappers, and return those to play in."""
