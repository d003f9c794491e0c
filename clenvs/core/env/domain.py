"""What every domain states about itself, and the interface for one lane in plain Python."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Space

from clenvs.core.batches import Array
from clenvs.core.env.schedule import Schedule, standard_presets
from clenvs.core.kernels import draw
from clenvs.core.kernels.jit import Record


class DomainBase:
    """What a domain states about itself, in its class or its constructor."""

    #: The Gymnasium space of one lane's observations. Every domain must set it.
    observation_space: Space[Any]
    #: The Gymnasium space of one lane's actions. Every domain must set it.
    action_space: Space[Any]

    #: Raise it whenever the domain's numbers change. A store never mixes two revisions.
    revision: int = 1
    #: An instance is truncated after this many steps.
    max_steps: int = 1000
    #: Instances in a phase of the preset schedules.
    phase_length: int = 60
    #: Instances in the whole of the schedule ``short``.
    short_length: int = 20
    #: Instances in which a good learner adapts. Metrics after a drift are taken over one window.
    window: int = 10
    #: Whether a probe first teaches a window of its concept, because no instance tells it.
    probe_warmup: bool = True
    #: Probes that an evaluation uses when it is asked for none.
    default_probes: int = 0
    #: The metric that ranks agents.
    ranked_by: str = "normalized_reward"
    #: The most worlds that an evaluation should hold at once, if worlds are large.
    max_worlds: int | None = None
    #: The least bytes that a lane takes beside its observation. Too many lanes are refused by it.
    lane_bytes: int = 0
    #: The number of worlds that the audit samples.
    audit_worlds: int = 256
    #: Where worlds are slow to build, how many of a lifetime's first instances the audit plays
    #: under ``world="fresh"``.
    audit_fresh_instances: int | None = None
    #: The rules and the reply format, for a domain that is played in text.
    instructions: str | None = None
    #: Further methods of the domain that ``env.unwrapped`` offers.
    exposed: tuple[str, ...] = ()

    def presets(self) -> dict[str, Schedule]:
        """The named schedules."""
        return standard_presets(self.phase_length, self.short_length)

    def settings(self) -> dict[str, Any]:
        """What is public about the task. An agent gets it through its ``run_keywords``."""
        return {}

    def get_extra_state(self) -> Any:
        """What outlasts an instance, such as a log. A pickle keeps no more of a domain of ours."""
        return None

    def set_extra_state(self, state: Any) -> None:
        """Take back what ``get_extra_state`` gave, if that was not None."""

    def file_contents(self, keywords: dict[str, Any]) -> dict[str, Any]:
        """For each keyword that names a user's file, what a pickle is to carry in its place."""
        return {}

    @classmethod
    def files_by_keyword(cls, keywords: Mapping[str, Any]) -> dict[str, list[Path]]:
        """By keyword, the files behind one that names a folder. A store notices their edits."""
        return {}

    def close(self) -> None:
        """Release processes and files."""


class Outcome(NamedTuple):
    """What ``Domain.step`` returns. A tuple of the first three will do."""

    #: What the agent sees next. The last one of an instance carries the feedback.
    observation: Any
    #: The reward of this step.
    reward: float
    #: Whether the instance is over.
    done: bool
    #: What the feedback revealed of the right action. The agent gets it as ``info["target"]``.
    target: Any = None
    #: Where ``target`` is known; everywhere by default.
    target_mask: Any = None
    #: Whether the instance was cut short by a limit of the domain's own.
    truncated: bool = False


class Domain(DomainBase, ABC):
    """A domain's rules for one lane, in plain Python, built as ``Mine(**keywords)``.

    Draw only from the generators that the methods are given, and keep nothing from one instance
    to the next. Then every rule of the environment contract holds.
    """

    #: The current instance's ``kernels.cursor.CURSOR``, read as ``self.cursor["instance"]``.
    cursor: Record = None

    _world_key = -1
    _world: Any = None
    _concepts: dict[int, dict[str, Any]]

    def make_world(self, rng: np.random.Generator) -> Any:
        """Draw what all concepts of a world share."""
        return None

    def make_concept(self, world: Any, concept: int, rng: np.random.Generator) -> dict[str, Any]:
        """Draw a concept's hidden parameters: what an oracle is told."""
        return {}

    @abstractmethod
    def begin(self, parameters: dict[str, Any], rng: np.random.Generator) -> Any:
        """Start an instance and return its first observation. Keep ``rng`` if ``step`` needs it."""

    @abstractmethod
    def step(self, action: Any) -> Outcome | tuple[Any, float, bool]:
        """Play a valid action. The last observation carries the instance's feedback."""

    def action_mask(self) -> Any:
        """For ``Discrete`` actions: 1 where legal, never all 0. None allows every action."""
        return None

    def luck(self) -> dict[str, Any]:
        """What is hidden in this instance alone. ``truth()`` has it, and no oracle is told it."""
        return {}

    def describe(self) -> str | None:
        """The instance as text, for the render mode ``ansi``. None prints the observation."""
        return None

    def picture(self) -> Array | None:
        """The instance as an RGB image of a fixed size. None draws the text of ``describe``."""
        return None

    def enter(self, cursor: Record) -> Any:
        """Start the instance that a cursor names, building its world and concept if need be."""
        self.cursor = cursor
        if cursor["world"] != self._world_key:
            self._world = self.make_world(np.random.default_rng(cursor["world"]))
            self._world_key, self._concepts = int(cursor["world"]), {}
        parameters = type(self).parameters(self)  # `begin` may keep them as self.parameters
        return self.begin(parameters, np.random.default_rng(cursor["key"]))

    def parameters(self) -> dict[str, Any]:
        """The current concept's hidden parameters."""
        concept = int(self.cursor["concept"])
        if concept not in self._concepts:
            rng = np.random.default_rng(draw.derive(self._world_key, concept))
            latest = list(self._concepts.items())[-1:]  # a blend goes back and forth between two
            self._concepts = dict(
                [*latest, (concept, self.make_concept(self._world, concept, rng))]
            )
        return self._concepts[concept]
