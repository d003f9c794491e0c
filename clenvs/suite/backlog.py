"""The jobs that a store lacks of a plan."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import cloudpickle
import numpy as np

from clenvs.core.batches import Array
from clenvs.core.config import registry
from clenvs.core.config.errors import ConfigError
from clenvs.evaluation.evaluate import BASELINES
from clenvs.suite.job import Job
from clenvs.suite.plan import Pair, Plan
from clenvs.suite.sharing import Sharing
from clenvs.suite.store import Key, Store, job_name


@dataclass
class Backlog:
    """What a dry run found that a pair has to play."""

    pair: Pair
    jobs: list[Job]
    #: The stateless lifetimes that it will copy instead.
    shared: int
    sharing: Sharing

    @property
    def store(self) -> Store:
        return self.sharing.store

    @property
    def is_stale(self) -> bool:
        return self.pair.key in self.sharing.stale


def backlogs(sharing: Sharing, plan: Plan, imports: list[str]) -> list[Backlog]:
    """What a run of the plan would play, pair by pair."""
    jobs = missing_jobs(sharing.store, plan, imports, sharing.stale, sharing)
    shared, own = sharing.foresee(jobs), {pair.key: list[Job]() for pair in plan.pairs}
    for job in jobs:
        own[job.key] += [job] if len(job.seeds) else []
    return [Backlog(pair, own[pair.key], shared[pair.key], sharing) for pair in plan.pairs]


def missing_jobs(
    store: Store, plan: Plan, imports: list[str], stale: set[Key], sharing: Sharing | None = None
) -> list[Job]:
    """What is left to play or to copy, if the ``stale`` pairs count as not there."""
    jobs, sharing = [], sharing or Sharing(store, [], stale, share=False)
    for pair in plan.pairs:
        factory, config = pair.factory, pair.config
        registered = registry.ENVS[config.id]._replace(domain=config.domain)
        parts = cloudpickle.dumps((registered, config.keywords, factory.cls, factory.keywords))
        device = factory.device_for(config.prototype.observation_space)
        shared = config.id, parts, (config.terms.revision, factory.revision), imports, device
        played: dict[str, Any] = {"lanes": config.terms.lanes, "memoryless": factory.memoryless}
        played["allowance"] = pair.allowance
        # A baseline that is listed in the store must go on being probed as it was.
        entry = None if pair.key in stale else store.entry(pair.key)
        probes = entry["settings"]["probes"] if entry else pair.probes
        if entry:
            env, own = store.envs[pair.env.label]["settings"], entry["settings"]
            played["code"] = {**env.get("files", {}), **own.get("files", {})}
            played |= {"identity": store.identity(pair.key), "data": env.get("inputs", {})}
        for arm in pair.arms:
            have = set() if pair.key in stale else store.seeds(pair.key, arm)
            chunks = pair.chunks() if pair.assigned is None else pair.assigned
            if pair.label in BASELINES and arm == "stateful" and pair.assigned is None:
                chunks += pair.chunks(other_worlds(store, pair, stale))
            for seeds in _missing(chunks, arm, have, sharing.checkpoints(pair.key, arm)):
                jobs.append(Job(pair.key, arm, seeds, probes, *shared, **played))
    return jobs


def other_worlds(store: Store, pair: Pair, stale: set[Key]) -> Array:
    """The further worlds of other agents, which a baseline that is redone must cover again."""
    held: list[int] = []
    for key in set(store.pairs(pair.env.label)) - stale:
        with suppress(ConfigError):  # another's damaged rows must not keep these from being redone
            held += [] if store.is_saved(key) else store.seeds(key, "stateless")
    return np.setdiff1d(np.array(held, np.int64), pair.env.seeds)


def _missing(
    wanted: list[Array], arm: str, have: set[int], checkpoints: Collection[str]
) -> list[Array]:
    """The chunks of seeds still to play. One that has a checkpoint is kept as it was."""
    chunks = []
    for chunk in wanted:
        seeds = np.array([seed for seed in chunk.tolist() if seed not in have], np.int64)
        if checkpoints:  # the chunk may have grown since, if more seeds are asked for now
            begun = (n for n in range(1, len(seeds)) if job_name(arm, seeds[:n]) in checkpoints)
            chunks += np.split(seeds, [next(begun, 0)])
        else:
            chunks.append(seeds)
    return [seeds for seeds in chunks if len(seeds)]
