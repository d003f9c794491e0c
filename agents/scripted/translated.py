"""Lets a numeric agent play a text id, by reading the text and writing its action back."""

from abc import abstractmethod
from typing import Any

import numpy as np
from gymnasium import Space

from clenvs.core.agent.adapters import RelayAgent
from clenvs.core.agent.base import BatchAgent, Step
from clenvs.core.batches import Array, Batch, Info, stack, stack_infos, take


class Translated(RelayAgent):
    """A numeric agent, behind a domain's ``read`` and ``write``.

    It sees nothing but the text, so it shows that the text holds all that the numbers do. The
    agent within learns from an instance's last step alone, and only that step's
    ``next_observation`` is read for it: the ``observation`` and the ``action`` stay in words.
    """

    #: The class of the agent within.
    numeric: type[BatchAgent]

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        if "numeric" in vars(cls):  # its play changes when the numeric agent's does
            cls.revision = vars(cls).get("revision", 1) + cls.numeric.revision - 1

    def __init__(
        self, observation_space: Space[Any], action_space: Space[Any], inner: BatchAgent
    ) -> None:
        super().__init__(inner)
        self.observation_space, self.action_space = observation_space, action_space

    @abstractmethod
    def read(self, text: str) -> tuple[Any, Info]:
        """The numeric observation that a text describes, and any ``action_mask`` in an info."""

    @abstractmethod
    def write(self, action: Any, text: str) -> str:
        """A numeric action as the reply to a text."""

    def whole_instance(self, text: str, feedback: str) -> str:
        """What to ``read`` for the observation that ends an instance, given its last two texts."""
        return f"{text}\n{feedback}"

    def act(self, observations: Batch, info: Info, lanes: Array) -> list[str]:
        numeric, infos = zip(*map(self.read, observations), strict=True)
        actions = self.inner.act(stack(numeric), {**info, **stack_infos(infos)}, lanes)
        return [self.write(*pair) for pair in zip(actions, observations, strict=True)]

    def learn(self, step: Step, lanes: Array) -> None:
        done = np.asarray(step.done)
        if type(self.inner).learn is BatchAgent.learn or not done.any():
            return
        last = Step._make(take(field, done) for field in step)
        texts = map(self.whole_instance, last.observation, last.next_observation)
        numeric = stack([self.read(text)[0] for text in texts])
        self.inner.learn(last._replace(next_observation=numeric), lanes[done])
