"""``CL/Sequence-v0``: each concept is another environment."""

from collections.abc import Sequence as Listed
from typing import Any

import numpy as np

from clenvs.domains.games.hosted import Members, listed


class Sequence(Members):
    """Concept i is an episode of ``envs[i]``, with its spaces padded to match the others'."""

    probe_warmup = False

    def __init__(
        self,
        envs: Listed[Any] = ("CartPole-v1", "Acrobot-v1", "MountainCar-v0"),
        label: bool = False,
        bound: float | None = 100.0,
        max_steps: int | None = None,
        reuse: bool = False,
    ) -> None:
        super().__init__(listed("envs", envs), label, bound, max_steps, reuse)
        self.count = len(self.members)

    def make_concept(self, world: Any, concept: int, rng: np.random.Generator) -> dict[str, Any]:
        return {"env": self.specs[concept % self.count].id}

    def title(self) -> str:
        return self.specs[self.host()].id
