"""``CL/Sequence-v0``: each concept is another environment."""

from collections.abc import Sequence as Listed
from contextlib import ExitStack
from typing import Any

import gymnasium as gym
import numpy as np

from clenvs.core.config import checks
from clenvs.domains.games.hosted import Hosted, drawn, listed, made, step_limit
from clenvs.domains.games.padding import Actions, Observations


class Sequence(Hosted):
    """Concept i is an episode of ``envs[i]``, with its spaces padded to match the others'."""

    probe_warmup = False

    def __init__(
        self,
        envs: Listed[Any] = ("CartPole-v1", "Acrobot-v1", "MountainCar-v0"),
        label: bool = False,
        bound: float = 100.0,
        max_steps: int | None = None,
    ) -> None:
        super().__init__()
        label, bound = checks.flag("label", label), checks.positive("bound", bound)
        with ExitStack() as stack:
            members = [stack.enter_context(made(entry)) for entry in listed("envs", envs)]
        self.specs, self.count = [drawn(member) for member in members], len(members)
        self.observations = Observations([m.observation_space for m in members], bound, label)
        self.actions = Actions([member.action_space for member in members])
        self.observation_space, self.action_space = self.observations.space, self.actions.space
        self.max_steps = step_limit(self.specs, max_steps)

    def make_concept(self, world: Any, concept: int, rng: np.random.Generator) -> dict[str, Any]:
        return {"env": self.specs[concept % self.count].id}

    def open(self, host: int) -> gym.Env[Any, Any]:
        return gym.make(self.specs[host])

    def title(self) -> str:
        return self.specs[self.host()].id
