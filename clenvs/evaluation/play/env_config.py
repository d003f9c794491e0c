"""What an evaluation is run on: an id, its keywords and wrappers, and the worlds' seeds."""

import copy
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from typing import Any

import numpy as np

from clenvs.core.agent.factory import AgentFactory
from clenvs.core.batches import Array
from clenvs.core.config import checks, limits, registry
from clenvs.core.config.errors import ConfigError
from clenvs.core.env import salt
from clenvs.core.env.clock import Clock, lane_seeds
from clenvs.core.env.lanes import RENDER_MODES, Lanes, common_keywords
from clenvs.evaluation.stats.terms import Terms
from clenvs.moved import Renamed

#: The lanes held at once, unless the user, the domain or the agent says otherwise.
DEFAULT_CHUNK = 1024
#: The worlds and the lanes where the domain is on a GPU.
GPU_CHUNK = 4096, 16384
MAX_WORLDS, MAX_LANES = 10**7, 2**20
#: The instances of a lifetime that is evaluated. They are played one after another.
MAX_LIFETIME = 10**8


class EnvConfig(Renamed):
    """An id with its keywords and wrappers, checked.

    ``prototype`` is a closed domain of one lane, which tells the spaces, limits and settings.
    """

    _luck: Array | None = None
    #: For wrappers that draw. It changes no result, so it is not among the ``keywords``.
    render_mode: str | None = None

    def __init__(
        self,
        id: str,
        env_kwargs: Mapping[str, Any] | None = None,
        wrappers: Sequence[Callable[[Any], Any]] | None = None,
        lanes: int = 1,
    ) -> None:
        self.id = registry.resolve_id(id)
        if not isinstance(env_kwargs, Mapping | None):
            raise ConfigError(f"env_kwargs must be a dict, not {env_kwargs!r}")
        self.domain, _, defaults = registry.ENVS[self.id]
        self.keywords = {**defaults, **(env_kwargs or {})}
        self.render_mode = self.keywords.pop("render_mode", None)
        if self.render_mode not in (None, *RENDER_MODES):
            warnings.warn(
                f"an evaluation can't render as {self.render_mode!r}: give render_mode 'rgb_array' "
                "or 'ansi', and a wrapper that shows or keeps the frames",
                stacklevel=3,
            )
            self.render_mode = None
        self.wrappers = [wrappers] if callable(wrappers) else list(wrappers or [])
        if not all(map(callable, self.wrappers)):
            raise ConfigError("each wrapper must be a function or class that takes an environment")

        width, batch = checks.whole("lanes", lanes, 1, MAX_LANES), self.lanes(1)
        with closing(batch.domain) as self.prototype:
            clock = batch.clock
            self.terms = Terms(
                self.id,
                self.prototype.revision,
                clock.schedule,
                clock.stretch,
                clock.world,
                clock.split,
                clock.reveal,
                batch.recipe[1],
                self.prototype.window,
                self.prototype.ranked_by,
                clock.timing == "random",
                salt.digest(clock.salt),
                width,
            )
        # A schedule file is read once, so that an edit to it can't reach the later arms.
        self.keywords.update(schedule=clock.schedule, stretch=1)

    @property
    def warmup(self) -> int:
        """The instances of a concept that a probe teaches before it scores any."""
        return self.terms.window if self.prototype.probe_warmup else 0

    def lanes(self, size: int) -> Lanes:
        """A batch of the domain."""
        return Lanes(self.domain, size, **self.keywords)

    def with_luck(self, seeds: Array) -> "EnvConfig":
        """The same for one lifetime, whose lanes have the luck of these seeds."""
        twin = copy.copy(self)
        twin._luck = seeds
        return twin

    def within(self, wrappers: list[Callable[[Any], Any]]) -> "EnvConfig":
        """The same with other wrappers."""
        twin = copy.copy(self)
        twin.wrappers = wrappers
        return twin

    def lane_seeds(self, seeds: Array) -> Array:
        """The seed of the luck of each lane of these lifetimes."""
        return lane_seeds(seeds, self.terms.lanes) if self._luck is None else self._luck

    def phases(self, seeds: Array) -> Array | None:
        """The phases that these lifetimes draw, as ``Arm`` holds them. None if timing is fixed."""
        return self._clock(seeds).phases if self.terms.random_timing else None

    def concepts(self, seeds: Array) -> Array | None:
        """The concept of each of their instances. None if the terms tell it."""
        if self.terms.lanes > 1:  # in a blend, each lane draws its own
            phases = self._clock(seeds).phases
            return np.array([own[:, 0].repeat(own[:, 1]) for own in phases], np.int32)
        is_told = self.terms.tell_concepts and self._luck is None
        return None if is_told else self._clock(seeds).survey()

    def bare(self) -> "EnvConfig":
        """The same without wrappers, in which the baselines play."""
        return EnvConfig(self.id, self.keywords, None, self.terms.lanes) if self.wrappers else self

    def baseline(self, name: str) -> AgentFactory | None:
        """A reference agent, if the id has it."""
        return AgentFactory(name, self.id) if name in registry.agents_for(self.id) else None

    def require_room(self, worlds: int, arms: int = 1, probes: int = 0) -> None:
        """Refuse lifetimes whose rewards, in these many arms, would not fit in memory."""
        schedule = self.terms.schedule
        if len(schedule) >= MAX_LIFETIME:
            raise ConfigError(
                f"a lifetime to evaluate must have fewer than {MAX_LIFETIME:,} instances, not "
                f"{len(schedule):,}: lower stretch, or shorten the schedule"
            )
        probed = len(schedule.starts) * len(schedule.concepts) if probes else 0
        limits.require_memory(
            8 * worlds * (arms * len(schedule) + probed),
            f"the {'rewards and probes' if probes else 'rewards'} of {worlds:,} lifetimes of "
            f"{len(schedule):,} instances in {len(schedule.phases):,} phases",
            "lower seeds or stretch, or shorten the schedule",
        )

    def chunks(
        self, seeds: Array, agent: AgentFactory, batch_size: int | None = None
    ) -> list[Array]:
        """The seeds in even chunks, within the user's, the domain's and the agent's caps."""
        self.require_room(len(seeds))
        caps = [cap for cap in (batch_size, *self.caps(agent)) if cap]
        if not caps or (batch_size is None and self.terms.lanes > 1):
            caps.append(self.gpu_chunk(agent) or self.worlds_within(DEFAULT_CHUNK))
        return np.array_split(seeds, -(-len(seeds) // min(caps)))

    def caps(self, agent: AgentFactory) -> list[int]:
        """The most worlds that the domain and the agent will hold at once, where they say."""
        of_lanes = [self.prototype.max_worlds, None if agent.shared else agent.max_worlds]
        caps = [self.worlds_within(cap) for cap in of_lanes if cap]
        return [*caps, agent.max_worlds] if agent.shared and agent.max_worlds else caps

    def gpu_chunk(self, agent: AgentFactory) -> int | None:
        """The worlds that it takes to keep a GPU busy, if the agent and the domain suit one."""
        suits = agent.asks_for_cuda and agent.has_device_form and not self.prototype.host_only()
        return min(GPU_CHUNK[0], self.worlds_within(GPU_CHUNK[1])) if suits else None

    def worlds_within(self, lanes: int) -> int:
        """How many worlds fill this many lanes. A world is never split."""
        return max(1, lanes // self.terms.lanes)

    def _clock(self, seeds: Array) -> Clock:
        clock = Clock(len(seeds), {}, **common_keywords(self.domain, self.keywords))
        clock.set_seeds(self.lane_seeds(seeds)[:: self.terms.lanes], seeds)
        return clock


def seed_array(seeds: int | Iterable[int]) -> Array:
    """What the ``seeds`` keyword means: a count, or distinct seeds."""
    if isinstance(seeds, str) or not isinstance(seeds, Iterable):
        return np.arange(checks.whole("seeds", seeds, 1, MAX_WORLDS))
    listed = [checks.whole("a seed", seed) for seed in checks.at_most("seeds", seeds, MAX_WORLDS)]
    if not listed:
        raise ConfigError("seeds is empty: give a count, or at least one seed")
    ((seed, times),) = Counter(listed).most_common(1)
    if times > 1:
        raise ConfigError(f"the seed {seed} is repeated, which would make the intervals too narrow")
    return np.array(listed, np.int64)
