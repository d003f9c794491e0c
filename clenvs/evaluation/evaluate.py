"""``evaluate``: from an agent to a result."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from clenvs import moved
from clenvs.core.agent.factory import AgentFactory
from clenvs.core.batches import Array
from clenvs.core.config import checks
from clenvs.evaluation.play.arm_run import play_arm
from clenvs.evaluation.play.env_config import EnvConfig, seed_array
from clenvs.evaluation.play.forks import Forks, Part, can_fork
from clenvs.evaluation.play.memory_check import warn_of
from clenvs.evaluation.play.progress import Report, progress_bar
from clenvs.evaluation.stats.result import Result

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
    device: Any = None,
    progress: bool | None = None,
    workers: int = 1,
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
        device: ``"cuda"`` keeps the agent, and a compiled domain, on the GPU. ``"cpu"`` runs that
            same loop without one.
        progress: Whether to show a progress bar; by default, on a terminal.
        workers: The most processes to play in. Only the scripted agents on a compiled domain use
            several, and only on Linux, from the main thread and without ``keep``. Each holds up to
            ``batch_size`` worlds. ``clenvs run --workers`` and suites spread any agent.
    """
    config, worlds = EnvConfig(id, env_kwargs, wrappers, lanes), seed_array(seeds)
    factory = AgentFactory(agent, config.id, agent_kwargs, device)
    factory.require_lanes(config.terms.lanes)
    probes, keep = probe_count(config, probes), checks.flag("keep", keep)
    batch_size = None if batch_size is None else checks.whole("batch_size", batch_size, 1)

    # An agent that is a baseline serves as that baseline too.
    is_baseline = isinstance(agent, str) and agent in BASELINES and not (agent_kwargs or wrappers)
    others = [
        name for name in BASELINES if config.baseline(name) and not (is_baseline and name == agent)
    ]
    config.require_room(len(worlds), 2 + len(others), probes)
    total = (2 + len(others)) * len(worlds) * len(config.terms.schedule)
    if checks.whole("workers", workers, 1) > 1 and not keep and can_fork(config, factory):
        own = Part(config, factory, worlds, True, probes, batch_size)
        plain = own._replace(probes=0)
        scales = [plain._replace(factory=AgentFactory(name, config.id)) for name in others]
        forks = Forks([own, plain._replace(stateful=False), *scales], workers)
        with forks.running(), progress_bar(total, progress) as report:
            stateful, stateless, *rest = forks.collect(report)
        baselines = {name: arm.rewards for name, arm in zip(others, rest, strict=True)}
        warn_of(stateful.warnings + stateless.warnings)
    else:
        with progress_bar(total, progress) as report:
            stateful = play_arm(
                config, factory, worlds, True, probes, batch_size, report, check=True, keep=keep
            )
            warn_of(stateful.warnings)
            stateless = play_arm(config, factory, worlds, False, 0, batch_size, report)
            warn_of(stateless.warnings)
            baselines = play_baselines(config, others, worlds, batch_size, report)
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
        baseline_revisions=baseline_revisions(config),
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


def play_baselines(
    config: EnvConfig, names: list[str], seeds: Array, batch_size: int | None, report: Report
) -> dict[str, Any]:
    """The rewards of these reference agents, who play without wrappers."""
    bare = config.bare()
    return {
        name: play_arm(
            bare, AgentFactory(name, bare.id), seeds, True, 0, batch_size, report
        ).rewards
        for name in names
    }


def baseline_revisions(config: EnvConfig) -> dict[str, int]:
    """The revision of each baseline that the id has."""
    return {name: factory.revision for name in BASELINES if (factory := config.baseline(name))}


__getattr__ = moved.forwarding(__name__)
