"""``evaluate`` and ``score``: from an agent, or from its rewards, to a result."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from clenvs.core.agent.factory import AgentFactory
from clenvs.core.batches import Array
from clenvs.core.config import checks
from clenvs.core.config.errors import ConfigError
from clenvs.core.env import salt
from clenvs.evaluation.play.arm_run import play_arm
from clenvs.evaluation.play.env_config import EnvConfig, seed_array
from clenvs.evaluation.play.memory_check import warn_of
from clenvs.evaluation.play.progress import Report, progress_bar
from clenvs.evaluation.stats.result import Result
from clenvs.wrappers.chain import clocks_of, members

BASELINES = ("oracle", "heuristic")
DEFAULT_SEEDS = 64


def evaluate(
    id: str,
    agent: Any,
    seeds: int | Iterable[int] = DEFAULT_SEEDS,
    *,
    env_kwargs: Mapping[str, Any] | None = None,
    agent_kwargs: Mapping[str, Any] | None = None,
    wrappers: Sequence[Callable[[Any], Any]] | None = None,
    batch_size: int | None = None,
    probes: int | None = None,
    lanes: int = 1,
    keep: bool = False,
    progress: bool | None = None,
) -> Result:
    """Play an agent's lifetimes with its memory kept and wiped, and measure what it learned.

    Args:
        id: A registered id, or its short form.
        agent: A name, a ``"module:Class"`` string, a class, or an object to copy for each world.
        seeds: A count, for the worlds 0 to n-1, or the seeds themselves.
        env_kwargs: Keywords of the environment, such as ``schedule``.
        agent_kwargs: Keywords of the agent's constructor.
        wrappers: Functions from an environment to a wrapped one, innermost first.
        batch_size: The most worlds to hold at once.
        probes: Held-out instances of every concept, played after each phase.
        lanes: The lanes that feed each world's learner, which must then be ``shared``.
        keep: Whether to give back each stateful lifetime's final agent, in ``result.agents``.
        progress: Whether to show a progress bar; by default, on a terminal.
    """
    config, worlds = EnvConfig(id, env_kwargs, wrappers, lanes), seed_array(seeds)
    factory = AgentFactory(agent, config.id, agent_kwargs)
    factory.require_lanes(config.terms.lanes)
    probes, keep = probe_count(config, probes), checks.flag("keep", keep)
    batch_size = None if batch_size is None else checks.whole("batch_size", batch_size, 1)

    # An agent that is a baseline serves as that baseline too.
    is_baseline = isinstance(agent, str) and agent in BASELINES and not (agent_kwargs or wrappers)
    others = [
        name for name in BASELINES if config.baseline(name) and not (is_baseline and name == agent)
    ]
    total = (2 + len(others)) * len(worlds) * len(config.terms.schedule)
    with progress_bar(total, progress) as report:
        stateful = play_arm(
            config, factory, worlds, True, probes, batch_size, report, check=True, keep=keep
        )
        warn_of(stateful.warnings)
        stateless = play_arm(config, factory, worlds, False, 0, batch_size, report)
        baselines = _baselines(config, others, worlds, batch_size, report)
    if is_baseline:
        baselines[agent] = stateful.rewards
    return Result.of_arms(
        config.terms,
        factory.name,
        worlds,
        stateful,
        stateless,
        privileged=factory.privileged,
        agent_revision=factory.revision,
        origin=_origin(config, factory, probes),
        baseline_revisions=_revisions(config),
        **baselines,
    )


def score(
    id: str,
    stateful: Any,
    stateless: Any,
    seeds: int | Iterable[int] | None = None,
    env_kwargs: Mapping[str, Any] | None = None,
    *,
    name: str = "agent",
    progress: bool | None = None,
) -> Result:
    """The result of lifetimes that you played in your own loop. The baselines are played here.

    ``stateful`` and ``stateless`` are ``RecordLifetime`` wrappers, or their ``rewards``: worlds by
    instances. ``seeds`` are those of the rows; by default the wrappers', or else 0 to n-1.
    """
    config = EnvConfig(id, env_kwargs)
    records = {"stateful": stateful, "stateless": stateless}
    arms = {arm: _rewards(arm, record, config) for arm, record in records.items()}
    recorded = [list(record.seeds) for record in records.values() if hasattr(record, "seeds")]
    worlds = seed_array(seeds if seeds is not None else next(iter(recorded), len(arms["stateful"])))
    for arm, rewards in arms.items():
        if len(rewards) != len(worlds):
            raise ConfigError(f"{arm} has {len(rewards)} lifetimes, for {len(worlds)} seeds")
    if any(own != worlds.tolist() for own in recorded):
        raise ConfigError("both arms must be recorded with the given seeds, in the same order")

    names = [name for name in BASELINES if config.baseline(name)]
    with progress_bar(len(names) * arms["stateful"].size, progress) as report:
        baselines = _baselines(config, names, worlds, None, report)
    return Result(
        config.terms,
        name,
        worlds,
        arms["stateful"],
        arms["stateless"],
        drawn_phases=config.phases(worlds),
        drawn_concepts=config.concepts(worlds),
        baseline_revisions=_revisions(config),
        **baselines,
    )


def probe_count(config: EnvConfig, probes: int | None) -> int:
    """The probes to use: those asked for, or else the domain's own number."""
    asked = 0 if probes is None else checks.whole("probes", probes, 0, 10**6)
    return asked or config.prototype.default_probes


def _origin(config: EnvConfig, factory: AgentFactory, probes: int) -> dict[str, Any]:
    """What tells this agent from another of its name. A result holds no object of the user's."""

    def described(value: Any) -> Any:
        if isinstance(value, bool | int | float | str | None):
            return value
        return getattr(value, "__qualname__", None) or re.sub(r" at 0x\w+", "", repr(value))[:200]

    cls = factory.played_by
    keywords = {k: described(v) for k, v in factory.keywords.items() if k not in cls.incidental}
    agent: dict[str, Any] = {"keywords": keywords, "probes": probes}
    agent |= {"wrappers": list(map(described, config.wrappers))} if config.wrappers else {}
    return {"agent": agent, "control": cls.role == "control"}


def _baselines(
    config: EnvConfig, names: list[str], seeds: Array, batch_size: int | None, report: Report
) -> dict[str, Any]:
    bare = config.bare()
    return {
        name: play_arm(
            bare, AgentFactory(name, bare.id), seeds, True, 0, batch_size, report
        ).rewards
        for name in names
    }


def _revisions(config: EnvConfig) -> dict[str, int]:
    return {name: factory.revision for name in BASELINES if (factory := config.baseline(name))}


def _rewards(arm: str, record: Any, config: EnvConfig) -> Array:
    """One arm's rewards, checked against the id and its keywords."""
    terms = config.terms
    if hasattr(record, "unwrapped"):
        if not hasattr(record, "rewards"):
            raise ConfigError(f"{arm} must be the RecordLifetime wrapper itself, or its rewards")
        clock = clocks_of(record)[0]
        # A stateless arm may come from fresh worlds, where the agent could not be wiped.
        names = [
            "schedule",
            "split",
            "reveal",
            *["world"] * (arm == "stateful" or clock.world != "fresh"),
        ]
        differing = [name for name in names if getattr(clock, name) != getattr(terms, name)]
        differing += ["timing"] * ((clock.timing == "random") != terms.random_timing)
        differing += ["salt"] * (salt.digest(clock.salt) != terms.salt_digest)
        if differing:
            raise ConfigError(
                f"{arm} was played with another {differing[0]}: give it in env_kwargs"
            )
        if terms.random_timing and clock.timed_by != (
            None if terms.world == "fresh" else terms.world
        ):
            raise ConfigError(
                f"{arm} drifted at other times than world={terms.world!r} does: make it with that "
                "world, and wrap it in StatelessReset(env) for fresh worlds"
            )
        base = (members(record) or [record])[0].unwrapped
        if base.lanes.recipe != (config.domain, terms.keywords):
            raise ConfigError(
                f"{arm} was not played on {terms.env} with the keywords {terms.keywords}: give its "
                "own id and env_kwargs"
            )
        record = record.rewards
    try:
        rewards = np.array(record, float, ndmin=2)
    except (TypeError, ValueError):
        raise ConfigError(f"{arm} must be an array of rewards, worlds by instances") from None
    if rewards.ndim != 2 or rewards.shape[1] != len(terms.schedule) or not len(rewards):
        raise ConfigError(
            f"{arm} has the shape {rewards.shape}, but a lifetime has {len(terms.schedule)} "
            "instances: give worlds by instances, and the env_kwargs that they were played with"
        )
    if not np.isfinite(rewards).all():
        row, instance = np.argwhere(~np.isfinite(rewards))[0]
        raise ConfigError(f"{arm} has no reward for instance {instance} of lifetime {row}")
    return rewards
