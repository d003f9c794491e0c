"""Lets a numeric agent play the text form of a one-step domain."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import Space

from clenvs.agents.scripted.translated import Translated
from clenvs.core.batches import Array, Info
from clenvs.core.env.lanes import build_domain
from clenvs.core.kernels.jit import Record
from clenvs.domains.parts.one_step.base import OneStepDomain


class OneStepReader(Translated):
    """The agent ``numeric`` of ``domain``, behind a subclass's ``fill`` and ``write``."""

    domain: type[OneStepDomain]

    def __init__(
        self,
        observation_space: Space[Any],
        action_space: Space[Any],
        seeds: Sequence[int] | Array,
    ) -> None:
        rules = build_domain(self.domain, 1, {})
        inner = self.numeric(rules.observation_space, rules.action_space, seeds)
        super().__init__(observation_space, action_space, inner)

    @abstractmethod
    def fill(self, view: Record, text: str) -> None:
        """Write what a text says into a blank observation."""

    def read(self, text: str) -> tuple[Array, Info]:
        views = np.zeros(1, self.domain.layout)
        self.fill(views[0], text)
        return views.view(np.float32), {}
