"""Scores training runs. Each is one learner on the lanes of one world, and so one lifetime."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from clenvs.core.agent.factory import AgentFactory
from clenvs.core.batches import Array
from clenvs.core.config.errors import ConfigError
from clenvs.core.env.clock import pinned_world
from clenvs.evaluation.evaluate import BASELINES, baseline_revisions
from clenvs.evaluation.play.arm_run import play_arm
from clenvs.evaluation.play.env_config import EnvConfig, seed_array
from clenvs.evaluation.play.progress import Report, progress_bar
from clenvs.evaluation.scoring import findings
from clenvs.evaluation.scoring import policy as policies
from clenvs.evaluation.scoring.records import rewards_of
from clenvs.evaluation.stats.arm import Arm
from clenvs.evaluation.stats.result import Result
from clenvs.evaluation.stats.terms import Terms
from clenvs.wrappers import RecordLifetime, vector
from clenvs.wrappers.chain import clocks_of, is_env, layers


class _Run(NamedTuple):
    record: Any
    world: int
    #: The seed of each lane.
    luck: Array
    #: The mean over lanes, as an arm of one world.
    arm: Arm


def are_runs(value: Any) -> bool:
    """Whether an argument of ``score`` is training runs, and not rows of lifetimes."""
    if isinstance(value, list | tuple):
        return any(map(is_env, value))
    return isinstance(value, vector.RecordLifetime) and value.together


def score_runs(
    id: str,
    stateful: Any,
    stateless: Any,
    seeds: int | Iterable[int] | None,
    env_kwargs: Mapping[str, Any] | None,
    name: str,
    independent: bool,
    progress: bool | None,
) -> Result:
    """See ``score``."""
    records = _records("stateful", stateful)
    config = EnvConfig(id, env_kwargs, lanes=_width(records[0]))
    runs = [_run(f"stateful run {n}", each, config.terms) for n, each in enumerate(records)]
    if len(counts := {getattr(each, "probe_count", 0) for each in records}) > 1:
        raise ConfigError(f"the runs must have the same number of probes, not {sorted(counts)}")
    lifetimes, played = _seeds(runs, seeds, config.terms), Arm.join([run.arm for run in runs])
    own = [config.with_luck(run.luck) for run in runs]
    places = [(each, lifetimes[[row]]) for row, each in enumerate(own)]
    played.phases = config.phases(lifetimes)
    played.concepts = np.concatenate([each.concepts(seed) for each, seed in places])  # type: ignore[misc]
    played.warnings = findings.apart(name, records) + findings.same_luck(name, records)
    if not independent:
        played.warnings += findings.one_world(name, len(runs), config.terms)

    names = [each for each in BASELINES if config.baseline(each)]
    given = _policies(stateless, _listed(stateful), config)
    wiped = None if given else _recorded(stateless, runs, config.terms)
    with progress_bar((len(names) + bool(given)) * played.rewards.size, progress) as report:
        wiped = wiped or _play(places, given, False, report)
        baselines = {
            each: _play(places, [AgentFactory(each, config.id)] * len(runs), True, report).rewards
            for each in names
        }
    return Result.of_arms(
        config.terms,
        name,
        lifetimes,
        played,
        wiped,
        baseline_revisions=baseline_revisions(config),
        origin={"agent": {"probes": counts.pop(), "saved": True}},  # so never a store's baseline
        **baselines,
    )


def _listed(runs: Any) -> Sequence[Any]:
    return runs if isinstance(runs, list | tuple) else [runs]


def _records(arm: str, runs: Any) -> list[Any]:
    """The ``RecordLifetime`` of each run, which other wrappers may surround."""
    records = []
    for number, run in enumerate(_listed(runs)):
        within = layers(run) if hasattr(run, "env") else ()
        kinds = RecordLifetime | vector.RecordLifetime
        records.append(next((each for each in within if isinstance(each, kinds)), None))
        if records[-1] is None:
            raise ConfigError(
                f"{arm} run {number} has no RecordLifetime; that of a VecEnv is in its .vector"
            )
    return records


def _width(record: Any) -> int:
    return record.num_envs if isinstance(record, vector.RecordLifetime) else 1


def _run(name: str, record: Any, terms: Terms) -> _Run:
    luck, world = np.array(record.seeds, np.int64), pinned_world(clocks_of(record), or_fresh=True)
    if _width(record) != terms.lanes:
        raise ConfigError(f"{name} has {_width(record)} lanes, and the first run {terms.lanes}")
    if len(luck) != terms.lanes:
        raise ConfigError(
            f"{name} started {len(luck) / terms.lanes:g} lifetimes, and not one: each seeded reset "
            "after play starts another, so try things out in a separate environment"
        )
    if terms.world == "fresh" or (world is None and terms.lanes > 1):
        raise ConfigError(f"{name} is not pinned to a world: make its lanes with world=")
    rewards = rewards_of(
        name, record, terms if terms.world is not None else replace(terms, world=world)
    )
    arm = Arm(np.ascontiguousarray(rewards.T).mean(axis=1)[None])  # summed as evaluation sums
    if isinstance(record, vector.RecordLifetime):
        arm.costs["steps"] = np.array([record.steps])
        if record.probe_count:
            if record.probes is None or len(record.probes) != len(terms.schedule.starts):
                raise ConfigError(f"{name} lacks probes: after a pickle, call add_probes again")
            arm.probes = record.probes[None]
    return _Run(record, int(luck[0]) if world is None else world, luck, arm)


def _seeds(runs: list[_Run], seeds: Any, terms: Terms) -> Array:
    """Each run's world; or where all have the world that the terms name, what tells them apart."""
    if terms.world is not None:
        firsts = [int(run.luck[0]) // terms.lanes for run in runs]
        if seeds is None and len(set(firsts)) < len(runs):
            raise ConfigError(
                f"the runs' seeds overlap: reset run i with seed=i * {terms.lanes}, or number the "
                "runs with seeds="
            )
        if len(lifetimes := seed_array(firsts if seeds is None else seeds)) != len(runs):
            raise ConfigError(f"stateful has {len(runs)} runs, for {len(lifetimes)} seeds")
        return lifetimes
    worlds = [run.world for run in runs]
    if repeated := [world for world in worlds if worlds.count(world) > 1]:
        raise ConfigError(
            f"several runs are in world {repeated[0]}: give each a world of its own or, to measure "
            "that one world, give it in env_kwargs"
        )
    if seeds is not None and seed_array(seeds).tolist() != worlds:
        raise ConfigError(f"the runs are in the worlds {worlds}, which are their seeds")
    return np.array(worlds, np.int64)


def _policies(stateless: Any, runs: Sequence[Any], config: EnvConfig) -> list[AgentFactory]:
    """The untrained policy of each run. Empty if the stateless arm has been played already."""
    given = stateless if isinstance(stateless, list | tuple) else [stateless] * len(runs)
    if not (given and all(map(policies.is_policy, given))):
        return []
    if len(given) != len(runs):
        raise ConfigError(f"stateless has {len(given)} policies, for {len(runs)} runs")
    for run in runs:
        policies.require_unwrapped(run, config, "record a run of it that doesn't learn")
    return [policies.factory_of(each, config) for each in given]


def _recorded(stateless: Any, runs: list[_Run], terms: Terms) -> Arm:
    if not (are_runs(stateless) or is_env(stateless)):
        given = _listed(stateless)
        if not all(isinstance(each, Iterable | Real) for each in given):
            raise ConfigError(
                "stateless must be the untrained policy as a function (observations, info) -> "
                f"actions, or an agent, recorded runs or rewards; not {type(given[0]).__name__}"
            )
        if len(rewards := rewards_of("stateless", stateless, terms)) != len(runs):
            raise ConfigError(f"stateless has {len(rewards)} rows, and each run is one lifetime")
        return Arm(rewards, costs={"steps": np.full(len(runs), np.nan)})
    records = enumerate(_records("stateless", stateless))
    twins = [_run(f"stateless run {number}", each, terms) for number, each in records]
    if [twin.world for twin in twins] != [run.world for run in runs]:
        raise ConfigError("both arms must have runs in the same worlds, in the same order")
    return Arm.join([replace(twin.arm, probes=None) for twin in twins])


def _play(
    places: Sequence[tuple[EnvConfig, Array]],
    factories: Sequence[AgentFactory],
    stateful: bool,
    report: Report,
) -> Arm:
    """An arm on the very instances of each run. Its time is no part of what the runs cost."""
    arms = [
        play_arm(config, factory, seed, stateful, report=report)
        for (config, seed), factory in zip(places, factories, strict=True)
    ]
    return Arm.join([Arm(arm.rewards, costs={"steps": arm.costs["steps"]}) for arm in arms])
