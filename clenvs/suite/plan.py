"""Checks a whole suite before any work starts, and pairs its agents with its environments."""

from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

from clenvs.core.agent.account import WHOLE, Allowance
from clenvs.core.agent.factory import AgentFactory
from clenvs.core.agent.paying import is_paying
from clenvs.core.batches import Array
from clenvs.core.config import checks, registry
from clenvs.core.config.errors import ConfigError, IncompatibleError
from clenvs.core.config.loading import loaded
from clenvs.core.env.lanes import KEYWORDS
from clenvs.evaluation.evaluate import BASELINES, probe_count
from clenvs.evaluation.play.env_config import DEFAULT_CHUNK, EnvConfig
from clenvs.evaluation.stats import metrics
from clenvs.suite import identity
from clenvs.suite.builder import Builder
from clenvs.suite.choices import AgentChoice, EnvChoice, Suite, within
from clenvs.version import __version__

#: Worlds in a job, unless the user, the domain or the agent says otherwise. Text is held longer.
CHUNK, TEXT_CHUNK = 256, 64


@dataclass
class Pair:
    """An agent on an environment."""

    env: EnvChoice
    config: EnvConfig
    label: str
    name: str
    factory: AgentFactory
    #: False for a baseline that the suite needs but did not ask for. It has one arm.
    listed: bool = True
    #: For a try of tuning, which has one arm too: the label of the agent that it is for.
    try_of: str | None = None
    #: For the winner of tuning: how the tries scored.
    tuned: dict[str, Any] | None = None
    #: In a shard: the seeds of its own jobs, and its part of a budget.
    assigned: list[Array] | None = None
    allowance: Allowance = WHOLE

    @property
    def key(self) -> tuple[str, str]:
        return self.env.label, self.label

    @property
    def arms(self) -> tuple[str, ...]:
        return ("stateful", "stateless") if self.listed and not self.try_of else ("stateful",)

    @property
    def probes(self) -> int:
        return probe_count(self.config, self.env.probes) if self.listed else 0

    def chunks(self, seeds: Array | None = None) -> list[Array]:
        """The seeds of each job. They depend on neither the engine nor the number of workers."""
        config, seeds = self.config, self.env.seeds if seeds is None else seeds
        is_text = config.prototype.instructions is not None
        usual = min(CHUNK, config.worlds_within(TEXT_CHUNK if is_text else DEFAULT_CHUNK))
        usual = config.gpu_chunk(self.factory) or usual
        caps = [self.env.batch_size or usual, *config.caps(self.factory)]
        size = checks.whole("batch_size", min(caps), 1)
        return [seeds[start : start + size] for start in range(0, len(seeds), size)]

    def env_identity(self) -> dict[str, Any]:
        """All that decides the environment's rows."""
        terms = self.config.terms
        return identity.plain(
            terms.to_dict() | identity.of_code(self.config.domain, terms.keywords)
        )

    def agent_identity(self) -> dict[str, Any]:
        """All that decides the agent's rows."""
        return identity.of_agent(self.factory, self.name, self.probes)

    def entry(self) -> dict[str, Any]:
        """What the manifest says of the pair."""
        return {
            "settings": self.agent_identity(),
            "listed": self.listed,
            "privileged": self.factory.privileged,
            "control": self.factory.cls.role == "control",
            "version": __version__,
        }


@dataclass
class Plan:
    """The pairs to run, and by environment and agent, those that won't be."""

    pairs: list[Pair] = field(default_factory=list)
    skipped: dict[tuple[str, str], str] = field(default_factory=dict)
    #: The tracebacks of agents that could not even be built. Their pairs are in ``pairs``.
    broken: dict[tuple[str, str], str] = field(default_factory=dict)
    time_limit: float | None = None


def make_plan(
    suite: Suite, elsewhere: bool = False, baselines: bool = True, offline: bool = False
) -> Plan:
    """Build each environment and agent once. ``elsewhere``: the work runs on other machines.

    ``offline``, an agent that pays is built without its key, or else not at all.
    """
    plan = Plan(time_limit=suite.time_limit)
    with within(suite.source), closing(Builder(suite.imports, suite.time_limit)) as builder:
        for env in suite.envs:
            with within(f"envs: {env.label}" if suite.source else ""):
                config = config_of(env)
            own = [agent for agent in suite.agents if agent.env in (None, env.label)]
            needed = [name for name in BASELINES if baselines and config.baseline(name)]
            needed = [name for name in needed if name not in (agent.label for agent in own)]
            # Baselines come first, so that the results of a run that is cut short are whole.
            agents = [*(AgentChoice(name, name) for name in needed), *own]
            for agent in sorted(agents, key=lambda each: each.label not in BASELINES):
                with within(f"agents: {agent.label}" if suite.source else ""):
                    listed = agent.label not in needed
                    _add(plan, builder, env, config, agent, listed, elsewhere, offline)
    return plan


def config_of(env: EnvChoice) -> EnvConfig:
    """An environment of a suite, checked."""
    keywords = _respelled(env.keywords, registry.ENVS[env.id].domain, *KEYWORDS)
    config = EnvConfig(env.id, keywords, lanes=env.lanes)
    is_probed = probe_count(config, env.probes) > 0
    config.require_room(len(env.seeds), 2, is_probed)
    if metric := env.ranked_by:
        if metric in metrics.NEED_PROBES and not is_probed:
            raise ConfigError(f"{metric} can't rank agents without probes")
        if not metrics.is_defined(metric, config.terms.schedule):
            raise ConfigError(f"{metric} can't rank agents: the schedule lacks the phases for it")
        for name in metrics.BASELINES_OF.get(metric, ()):
            if not config.baseline(name):
                raise ConfigError(f"{metric} can't rank agents: {env.id} has no {name}")
    return config


def _add(
    plan: Plan,
    builder: Builder,
    env: EnvChoice,
    config: EnvConfig,
    agent: AgentChoice,
    listed: bool,
    elsewhere: bool,
    offline: bool,
) -> None:
    if agent.label in BASELINES and (agent.name.lower() != agent.label or agent.keywords):
        raise ConfigError(f"the label {agent.label!r} is the unchanged baseline's: give another")
    try:
        named = registry.resolve_agent(agent.name, env.id).agent
        keywords = given = _respelled(agent.keywords, named)
        factory = AgentFactory(agent.name, env.id, keywords)
        pair = Pair(
            env, config, agent.label, agent.name, factory, listed, agent.try_of, agent.tuned
        )
        if offline and is_paying(factory.cls):
            keywords = factory.cls.offline(factory.keywords)
        elif offline and "account" in factory.run_keywords:  # it may connect as it is built
            factory.require_lanes(env.lanes)
            plan.pairs.append(pair)
            return
        if elsewhere and "device" in factory.run_keywords:  # this machine may lack the cluster's
            keywords = {**keywords, "device": "cpu"}
        if keywords is not given:
            factory = AgentFactory(agent.name, env.id, keywords)
        if trace := builder.failure(pair.key, factory, config, env.seeds[:1]):
            plan.broken[pair.key] = trace
        plan.pairs.append(pair)
    except IncompatibleError as error:
        plan.skipped[env.label, agent.label] = str(error)


def _respelled(keywords: dict[str, Any], named: str | type, *also: str) -> dict[str, Any]:
    """The keywords in the letter case in which a class takes them."""
    cls = loaded(named)
    names = [*also, *(checks.keywords_of(cls)[0] if isinstance(cls, type) else [])]
    spellings = {name.lower(): name for name in names} | {name: name for name in names}
    return {spellings.get(k, spellings.get(k.lower(), k)): value for k, value in keywords.items()}
