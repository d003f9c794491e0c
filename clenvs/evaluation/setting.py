"""What an evaluation is run on: an id, its keywords and wrappers, and the worlds' seeds."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np

from clenvs.core import checks, registry
from clenvs.core.agent_factory import AgentFactory
from clenvs.core.batches import Array
from clenvs.core.errors import ConfigError
from clenvs.core.lanes import KEYWORDS, Lanes
from clenvs.core.schedule import Schedule

DEFAULT_CHUNK = 1024
MAX_WORLDS = 10**7


@dataclass(frozen=True)
class Terms:
    """The terms on which a result was measured. Only results on equal terms are compared."""

    env: str
    revision: int
    #: Already stretched.
    schedule: Schedule
    stretch: float
    world: int | str | None
    split: str
    reveal: str
    #: The domain's own keywords.
    keywords: dict[str, Any]
    window: int
    ranked_by: str

    def to_dict(self) -> dict[str, Any]:
        """The terms as plain data."""
        return {**vars(self), "schedule": self.schedule.name, "phases": self.schedule.to_list()}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Terms":
        """The reverse of ``to_dict``."""
        fields = dict(data)
        fields["schedule"] = Schedule(fields.pop("phases"), fields["schedule"])
        return cls(**fields)

    @property
    def timing(self) -> str:
        """The keywords that every id takes, in words."""
        notes = [
            f"schedule {self.schedule.name}",
            f"stretch {self.stretch:g}",
            f"reveal {self.reveal}",
        ]
        notes += [] if self.world is None else [f"world {self.world}"]
        return ", ".join(notes + ([] if self.split == "test" else [f"split {self.split}"]))

    @property
    def conditions(self) -> str:
        """All keywords, in words."""
        return ", ".join([self.timing, *(f"{key}={value}" for key, value in self.keywords.items())])

    def __str__(self) -> str:
        return f"{self.env} ({self.conditions})"


class Setting:
    """An id with its keywords and wrappers, checked."""

    def __init__(
        self,
        id: str,
        env_kwargs: Mapping[str, Any] | None = None,
        wrappers: Sequence[Callable[[Any], Any]] | None = None,
    ) -> None:
        self.id = registry.resolve_id(id)
        if not isinstance(env_kwargs, Mapping | None):
            raise ConfigError(f"env_kwargs must be a dict, not {env_kwargs!r}")
        self.domain, _, defaults = registry.ENVS[self.id]
        self.keywords = {**defaults, **(env_kwargs or {})}
        self.keywords.pop("render_mode", None)
        self.wrappers = [wrappers] if callable(wrappers) else list(wrappers or [])
        if not all(map(callable, self.wrappers)):
            raise ConfigError("each wrapper must be a function or class that takes an environment")

        lanes = self.lanes(1)
        with closing(lanes.domain) as self.traits:
            timing = lanes.clock
            self.terms = Terms(
                self.id,
                self.traits.revision,
                timing.schedule,
                timing.stretch,
                timing.world,
                timing.split,
                timing.reveal,
                {k: v for k, v in self.keywords.items() if k not in KEYWORDS},
                self.traits.window,
                self.traits.ranked_by,
            )
        # A schedule file is read once, so that an edit to it can't reach the later arms.
        self.keywords.update(schedule=timing.schedule, stretch=1)

    def lanes(self, size: int) -> Lanes:
        """A batch of the domain."""
        return Lanes(self.domain, size, **self.keywords)

    def bare(self) -> "Setting":
        """The setting without wrappers, in which the baselines play."""
        return Setting(self.id, self.keywords) if self.wrappers else self

    def baseline(self, name: str) -> AgentFactory | None:
        """A reference agent, if the id has it."""
        return AgentFactory(name, self.id) if name in registry.agents_for(self.id) else None

    def chunks(
        self, seeds: Array, agent: AgentFactory, batch_size: int | None = None
    ) -> list[Array]:
        """The seeds in even chunks, within the user's, the domain's and the agent's caps."""
        caps = [cap for cap in (batch_size, self.traits.max_worlds, agent.max_worlds) if cap]
        return np.array_split(seeds, -(-len(seeds) // min(caps, default=DEFAULT_CHUNK)))


def seed_array(seeds: int | Iterable[int]) -> Array:
    """What the ``seeds`` keyword means: a count, or distinct seeds."""
    if isinstance(seeds, str) or not isinstance(seeds, Iterable):
        return np.arange(checks.whole("seeds", seeds, 1, MAX_WORLDS))
    listed = [checks.whole("a seed", seed) for seed in seeds]
    if not listed:
        raise ConfigError("seeds is empty: give a count, or at least one seed")
    ((seed, times),) = Counter(listed).most_common(1)
    if times > 1:
        raise ConfigError(f"the seed {seed} is repeated, which would make the intervals too narrow")
    return np.array(listed, np.int64)
