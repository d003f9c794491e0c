"""Builds agents from what users name them by: a name, an entry, a class or an object."""

import copy
import inspect
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from gymnasium import Space
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv, VectorEnv
from numpy.random import PCG64

from clenvs.core.agent.account import Account
from clenvs.core.agent.adapters import LiftedAgent, RelayAgent, SingleAgent
from clenvs.core.agent.base import Agent, BatchAgent
from clenvs.core.agent.declarations import revision_of, run_keywords_of
from clenvs.core.agent.memory import rebind
from clenvs.core.batches import Array, Batch, Info
from clenvs.core.config import checks, registry
from clenvs.core.config.errors import ConfigError
from clenvs.core.config.loading import load
from clenvs.core.env.lanes import Lanes
from clenvs.core.env.single import Env
from clenvs.core.env.vector import VectorEnv as NativeVectorEnv
from clenvs.core.kernels.lane_random import agent_seed


class AgentFactory:
    """An agent, resolved for one id and checked, from which a batch of any worlds can be built."""

    def __init__(
        self, agent: Any, id: str | None, keywords: Mapping[str, Any] | None = None
    ) -> None:
        self.keywords = dict(keywords or {})
        self.prototype: Agent | None = None
        self.account = Account()
        if isinstance(agent, str):
            entry = registry.resolve_agent(agent, id)
            self.name, self.keywords = agent, {**entry.keywords, **self.keywords}
            agent = load(entry.agent) if isinstance(entry.agent, str) else entry.agent
        else:
            self.name = (agent if isinstance(agent, type) else type(agent)).__name__

        if isinstance(agent, BatchAgent):
            if _initialised(agent).size != 1:
                raise ConfigError(
                    "an agent object is copied for each world, so a BatchAgent must hold one "
                    f"world, not {agent.size}: give its class instead"
                )
            agent = SingleAgent(agent)
        if isinstance(agent, Agent):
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
        own = self.prototype.batch if isinstance(self.prototype, SingleAgent) else None
        #: The class that plays, which for a ``BatchAgent`` object is not ``cls``.
        self.played_by: Any = agent if own is None else type(own)
        self.revision = revision_of(self.played_by)
        self.privileged: bool = (self.prototype or agent).privileged
        self.max_worlds: int | None = (self.prototype or agent).max_worlds

    @property
    def shares_clients(self) -> bool:
        """Whether closing a copy of the user's object would close something of the original's."""
        names = self.prototype.not_memory if self.prototype else ()
        return any(hasattr(getattr(self.prototype, name, None), "close") for name in names)

    def build(
        self,
        observation_space: Space[Any],
        action_space: Space[Any],
        seeds: Sequence[int] | Array,
        settings: dict[str, Any],
    ) -> BatchAgent:
        """The agent for the lifetimes with these seeds."""
        own = [agent_seed(int(seed)) for seed in seeds]
        if self.prototype is not None:
            return LiftedAgent([self._copy(self.prototype, seed) for seed in own])
        keywords = dict(self.keywords)
        for name, given in (("settings", settings), ("account", self.account)):
            if name in self.run_keywords:
                keywords.setdefault(name, given)
        try:
            inspect.signature(self.cls).bind(observation_space, action_space, own, **keywords)
        except TypeError as error:
            raise ConfigError(
                f"{self.name} can't be built from (observation_space, action_space, seed): {error}"
            ) from None
        if issubclass(self.cls, BatchAgent):
            batch: BatchAgent = self.cls(
                observation_space, action_space, own, **self._own(keywords)
            )
            return _initialised(batch)
        members = (
            self.cls(observation_space, _seeded(action_space, seed), seed, **self._own(keywords))
            for seed in own
        )
        return LiftedAgent([_initialised(member) for member in members])

    def _own(self, keywords: dict[str, Any]) -> dict[str, Any]:
        """Keywords for one agent. A table or network that it trains must not be the next one's."""
        copies = dict(keywords)
        for name, value in self.keywords.items():
            if name not in self.cls.not_memory and not inspect.isroutine(value):
                with suppress(TypeError):  # a connection or a lock, which holds no learning
                    copies[name] = copy.deepcopy(value)
        return copies

    @staticmethod
    def _copy(prototype: Agent, seed: int) -> Agent:
        # What is not memory is shared, except in a BatchAgent, where it may be a lane's scratch.
        shared = [getattr(prototype, name, None) for name in prototype.not_memory]
        memo = {id(value): value for value in shared}
        try:
            agent = copy.deepcopy(prototype, memo)
        except TypeError as error:
            raise ConfigError(
                f"{type(prototype).__name__} can't be copied for each world ({error}): "
                "give its class instead, or name that attribute in not_memory"
            ) from error
        rebind(
            vars(agent.batch if isinstance(agent, SingleAgent) else agent), prototype, agent, memo
        )
        agent.reseed(seed)
        agent.action_space.seed(seed)
        return agent


def make_agent(name: Any, env: Any, seed: int = 0, **kwargs: Any) -> Any:
    """An ``Agent`` for your own loop over ``env``, or a ``BatchAgent`` if ``env`` is a vector.

    ``seed`` is the lifetime's: the agent is the one that ``evaluate`` builds for that seed. An
    oracle reads the hidden parameters from ``env`` by itself.
    """
    if not hasattr(env, "unwrapped"):
        raise ConfigError(f"env must be an environment, as gym.make returns it, not {env!r}")
    seed, is_vector = checks.whole("seed", seed), isinstance(env, VectorEnv)
    base = env.unwrapped
    lanes = base.lanes if isinstance(base, Env | NativeVectorEnv) else None
    specs, settings = [base.spec], lanes.domain.settings() if lanes else {}
    if is_vector:
        spaces = env.single_observation_space, env.single_action_space
        if isinstance(base, SyncVectorEnv | AsyncVectorEnv):
            specs += base.get_attr("spec")
            if specs[-1] and specs[-1].id in registry.ENVS:
                settings = base.get_attr("public_settings")[0]
    else:
        spaces = env.observation_space, env.action_space
    factory = AgentFactory(name, next((spec.id for spec in specs if spec), None), kwargs)
    seeds = range(seed, seed + (env.num_envs if is_vector else 1))
    batch = factory.build(*spaces, seeds, settings)
    if batch.privileged:
        if lanes is None:
            raise ConfigError("an oracle needs a single or native vector environment of clenvs")
        batch = _SelfTold(batch, lanes)
    if is_vector:
        return batch
    return batch.members[0] if isinstance(batch, LiftedAgent) else SingleAgent(batch)


class _SelfTold(RelayAgent):
    """An oracle that looks its parameters up in an environment, until someone else tells it."""

    def __init__(self, inner: BatchAgent, source: Lanes) -> None:
        super().__init__(inner)
        self.source: Lanes | None = source

    def act(self, observations: Batch, info: Info, lanes: Array) -> Any:
        if self.source is not None:
            self.inner.tell(self.source.domain.parameters(self.source.all))
        return super().act(observations, info, lanes)

    def tell(self, parameters: dict[str, Batch]) -> None:
        self.source = None
        super().tell(parameters)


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
