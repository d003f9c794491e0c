"""Builds agents from what users name them by: a name, an entry, a class or an object."""

import copy
import inspect
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from gymnasium import Space
from numpy.random import PCG64

from clenvs.core.agent import outside, pulse, rebuilding
from clenvs.core.agent.account import Account
from clenvs.core.agent.adapters import LiftedAgent, SingleAgent
from clenvs.core.agent.base import Agent, BatchAgent
from clenvs.core.agent.declarations import (
    SometimesOnGpu,
    declares_lanes,
    is_shared,
    revision_of,
    run_keywords_of,
)
from clenvs.core.agent.memory import rebind
from clenvs.core.agent.shared import JoinedAgent
from clenvs.core.agent.worlds import WorldAgent
from clenvs.core.batches import Array
from clenvs.core.config import checks, limits, registry
from clenvs.core.config.errors import ConfigError, IncompatibleError
from clenvs.core.config.loading import is_ours, loaded
from clenvs.core.env.clock import lane_seeds
from clenvs.core.kernels.lane_random import agent_seed

#: The reference agents that learn nothing, and so can play each of a world's lanes apart.
MEMORYLESS = ("random", "heuristic", "oracle")


class AgentFactory:
    """An agent, resolved for one id and checked, from which a batch of any worlds can be built."""

    def __init__(
        self,
        agent: Any,
        id: str | None,
        keywords: Mapping[str, Any] | None = None,
        device: Any = None,
    ) -> None:
        """``device`` is the agent's keyword of that name, and asks for the domain there too."""
        self.keywords = dict(keywords or {})
        if device is not None and self.keywords.setdefault("device", str(device)) != str(device):
            raise ConfigError("device is given twice: leave it out of agent_kwargs")
        self._asks_for_cpu = str(device).lower() == "cpu"
        self.id = id if id in registry.ENVS else None
        self.prototype: Any = None
        self.memoryless = isinstance(agent, str) and agent.lower() in MEMORYLESS
        self.account = Account()
        if isinstance(agent, str):
            entry = registry.resolve_agent(agent, id)
            self.name, self.keywords = agent, {**entry.keywords, **self.keywords}
            agent = loaded(entry.agent)
        else:
            named = agent.batch if isinstance(agent, WorldAgent) else agent
            self.name = (named if isinstance(named, type) else type(named)).__name__

        if isinstance(agent, BatchAgent) and not is_shared(type(agent)):
            if _initialised(agent).size != 1:
                raise ConfigError(
                    "an agent object is copied for each world, so a BatchAgent must hold one "
                    f"world, not {agent.size}: give its class instead"
                )
            agent = SingleAgent(agent)
        if isinstance(agent, Agent | BatchAgent):
            if self.keywords:
                raise ConfigError("an agent that is already built takes no agent_kwargs")
            self.prototype, agent = _initialised(agent), type(agent)
        if not (isinstance(agent, type) and issubclass(agent, Agent | BatchAgent)):
            raise ConfigError(f"{self.name} is not a clenvs.Agent or a clenvs.BatchAgent")
        if inspect.isabstract(agent):
            raise ConfigError(f"{self.name} must define {', '.join(agent.__abstractmethods__)}")
        self.cls: Any = agent
        checks.keywords(f"argument of {self.name}:", self.keywords, agent, 3)
        self.run_keywords = run_keywords_of(agent)
        own = self.prototype.batch if isinstance(self.prototype, SingleAgent | WorldAgent) else None
        #: The class that plays, which for a ``BatchAgent`` object is not ``cls``.
        self.played_by: Any = agent if own is None else type(own)
        self.shared = issubclass(agent, BatchAgent) and is_shared(agent)
        self.revision = revision_of(self.played_by)
        self.privileged: bool = (self.prototype or agent).privileged
        self.max_worlds: int | None = (self.prototype or agent).max_worlds

    @property
    def asks_for_cuda(self) -> bool:
        """Whether it was given CUDA by name. Under ``"auto"`` the domain stays on the host."""
        device = self.keywords.get("device") if "device" in self.run_keywords else None
        return str(device).lower().startswith("cuda")

    def device_for(self, observation_space: Space[Any]) -> str | None:
        """The device to find for it: the one named, or ``"auto"``. None if it would use none."""
        if "device" not in self.run_keywords:
            return None
        device = str(self.keywords.get("device", "auto")).lower()
        if device == "auto" and issubclass(self.cls, SometimesOnGpu):
            return device if self.cls.would_take_gpu(observation_space, self.keywords) else None
        return device

    @property
    def takes_domain(self) -> bool:
        """Whether the domain is to run on the agent's device, if it can."""
        return self.asks_for_cuda or self._asks_for_cpu

    @property
    def has_device_form(self) -> bool:
        return is_ours(self.cls) and self.cls.device_form is not None

    @property
    def shares_clients(self) -> bool:
        """Whether closing a copy of the user's object would close something of the original's."""
        is_copied = not rebuilding.is_reopened(self.prototype)
        return is_copied and any(hasattr(value, "close") for value in _common(self.prototype))

    def require_lanes(self, lanes: int) -> None:
        """Refuse to give a world this many lanes, unless they can all feed one learner."""
        if "lanes" in self.run_keywords and "lanes" in self.keywords:
            raise ConfigError(
                f"lanes is a setting of the evaluation, not an argument of {self.name}: give it as "
                "evaluate(lanes=), as --lanes, or beside seeds in a suite"
            )
        if self.shared and self.prototype is not None:
            if "lanes" in self.run_keywords and getattr(self.prototype, "worlds", 1) != 1:
                raise IncompatibleError(
                    f"this {self.name} holds {self.prototype.worlds} learners, and an agent object "
                    f"must be one: give its class instead, or build it with lanes={lanes}"
                )
            if self.prototype.size != lanes:
                raise IncompatibleError(
                    f"this {self.name} was built for {self.prototype.size} lanes, not {lanes}: "
                    "give its class instead, or as many lanes"
                )
        elif lanes > 1 and not (self.shared or self.memoryless):
            raise IncompatibleError(
                f"{self.name} has a memory for each lane, so it can't be one learner for {lanes} "
                "lanes: use lanes=1, or a BatchAgent whose class says shared = True"
            )
        elif lanes > 1 and "lanes" not in self.run_keywords and declares_lanes(self.cls):
            raise IncompatibleError(
                f"{self.name} can't be told its lanes, which its base class needs: keep 'lanes' in "
                "its run_keywords, and have its constructor pass it on"
            )

    def build(
        self,
        observation_space: Space[Any],
        action_space: Space[Any],
        seeds: Sequence[int] | Array,
        settings: dict[str, Any],
        lanes: int = 1,
    ) -> BatchAgent:
        """The agent for the lifetimes with these seeds, each of which has ``lanes`` lanes."""
        self.require_lanes(lanes)
        own = [agent_seed(seed) for seed in lane_seeds(seeds, lanes).tolist()]
        by_world = [own[first : first + lanes] for first in range(0, len(own), lanes)]
        if self.prototype is not None and self.shared:
            return JoinedAgent([self._copy(self.prototype, each) for each in by_world])
        if self.prototype is not None:
            return LiftedAgent([self._copy(self.prototype, seed) for seed in own])
        run = {"settings": settings, "account": self.account, "lanes": lanes, "env_id": self.id}
        keywords = {name: run[name] for name in self.run_keywords & run.keys()} | self.keywords
        try:
            inspect.signature(self.cls).bind(observation_space, action_space, own, **keywords)
        except TypeError as error:
            raise ConfigError(
                f"{self.name} can't be built from (observation_space, action_space, seed): {error}"
            ) from None

        def new(space: Space[Any], seed: int | list[int]) -> Any:
            pulse.beat()
            arguments = observation_space, space, seed
            return _initialised(
                rebuilding.build(self.cls, lambda: (arguments, self._own(keywords)))
            )

        with limits.in_each_of(len(by_world)):
            if not issubclass(self.cls, BatchAgent):
                return LiftedAgent([new(_seeded(action_space, seed), seed) for seed in own])
            if self.shared and "lanes" not in self.run_keywords:
                return JoinedAgent([new(_seeded(action_space, each[0]), each) for each in by_world])
        batch: BatchAgent = new(action_space, own)
        return batch

    def _own(self, keywords: dict[str, Any]) -> dict[str, Any]:
        """Keywords for one agent. A table or network that it trains must not be the next one's."""
        copies = dict(keywords)
        for name, value in self.keywords.items():
            if name not in self.cls.not_memory and not inspect.isroutine(value):
                with suppress(TypeError):  # a connection or a lock, which holds no learning
                    copies[name] = copy.deepcopy(value)
        return copies

    @staticmethod
    def _copy(prototype: Any, seed: int | list[int]) -> Any:
        memo = {id(value): value for value in _common(prototype)}
        try:
            is_built = rebuilding.is_reopened(prototype)
            agent = outside.duplicate(prototype) if is_built else copy.deepcopy(prototype, memo)
        except TypeError as error:
            raise ConfigError(
                f"{type(prototype).__name__} can't be copied for each world ({error}): "
                "give its class instead, or name that attribute in not_memory"
            ) from error
        holder = agent.batch if isinstance(agent, SingleAgent | WorldAgent) else agent
        rebind(vars(holder), prototype, agent, memo)
        agent.reseed(seed)
        agent.action_space.seed(seed if isinstance(seed, int) else seed[0])
        return agent


def _common(prototype: Any) -> list[Any]:
    """What an object's copies share: what is not memory, but for a batch's scratch by lane."""
    names = prototype.not_memory if isinstance(prototype, Agent) else ()
    return [getattr(prototype, name, None) for name in names]


def _initialised(agent: Any) -> Any:
    if not all(hasattr(agent, name) for name in ("rng", "charges")):
        raise ConfigError(
            f"{type(agent).__name__}.__init__ must call "
            "super().__init__(observation_space, action_space, seed)"
        )
    if isinstance(agent, Agent) and not isinstance(
        getattr(agent.rng, "bit_generator", None), PCG64
    ):
        raise ConfigError(
            f"{type(agent).__name__} replaces self.rng, which evaluation rekeys: use the one that "
            "the base class gives, or another name"
        )
    return agent


def _seeded(space: Space[Any], seed: int) -> Space[Any]:
    """A world's own copy of a space, so that ``sample()`` doesn't depend on other worlds."""
    own = copy.copy(space)
    own.seed(seed)
    return own
