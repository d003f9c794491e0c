"""Runs what a store lacks of a suite."""

import os
import pickle
import sys
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import cloudpickle
import numpy as np

from clenvs.core import checks
from clenvs.core.account import Account
from clenvs.core.batches import Array
from clenvs.core.errors import AgentError, ConfigError, IncompatibleError, RunStoppedError, require
from clenvs.core.loading import load
from clenvs.evaluation.evaluate import BASELINES
from clenvs.evaluation.progress import Report, progress_bar
from clenvs.evaluation.result import Result
from clenvs.suite import admission, sources
from clenvs.suite.engines import Engine, cores
from clenvs.suite.engines.local import LocalEngine
from clenvs.suite.job import Event, Job
from clenvs.suite.plan import Pair, Plan, make_plan
from clenvs.suite.results import Results
from clenvs.suite.spec import Suite
from clenvs.suite.store import Key, Store, job_name

ENGINES = ("local", "ray")
#: A job whose worker dies this often has failed.
ATTEMPTS = 3

_ACCOUNT = "account"  # the name of the checkpoint that a pair's jobs share


@dataclass
class Summary:
    """How a run went. Everything is by environment and agent."""

    #: The lifetimes that were missing, over all arms.
    missing: dict[Key, int] = field(default_factory=dict)
    skipped: dict[Key, str] = field(default_factory=dict)
    failed: dict[Key, str] = field(default_factory=dict)


def run_suite(
    suite: Suite,
    out: str | os.PathLike[str],
    *,
    workers: int | None = None,
    engine: str = "local",
    address: str | None = None,
    redo: Collection[str] = (),
    dry_run: bool = False,
    progress: bool | None = None,
) -> Summary:
    """Check a suite, and play whatever of it is not yet in the store ``out``."""
    workers = None if workers is None else checks.whole("workers", workers, 1)
    on_ray = checks.one_of("engine", engine, ENGINES) == "ray"
    if on_ray:
        require("ray")
    elif address:
        raise ConfigError("an address is that of a Ray cluster: add --engine ray")
    store, plan = Store(out), make_plan(suite, elsewhere=address is not None)
    if dry_run:
        return _summary(
            plan, _jobs(store, plan, suite, admission.outdated(store, plan.pairs, redo))
        )

    with store.locked():
        admission.admit(store, plan.pairs, admission.outdated(store, plan.pairs, redo))
        jobs = _jobs(store, plan, suite, set())
        summary = _summary(plan, jobs)
        lengths = {pair.key: len(pair.setting.terms.schedule) for pair in plan.pairs}
        total = sum(lengths[job.key] * len(job.seeds) for job in jobs)
        with progress_bar(total, progress if jobs else False) as report:
            run = _Run(store, plan, jobs, summary, report)
            for key, trace in plan.broken.items():
                run.fail(key, trace)
            if run.waiting:
                run.drain(
                    _ray(plan, suite, workers, address)
                    if on_ray
                    else LocalEngine(workers or cores())
                )
    return summary


def run_pair(suite: Suite, out: str | os.PathLike[str], **options: Any) -> Result:
    """Run a suite of one agent on one environment, and return its result or raise its failure."""
    (env,), (agent,) = suite.envs, suite.agents
    summary = run_suite(suite, out, **options)
    for text in summary.failed.values():
        *trace, last = text.splitlines()
        print(*trace, sep="\n", file=sys.stderr)
        raise AgentError(last)
    for reason in summary.skipped.values():
        raise IncompatibleError(reason)
    return Results(Store(out)).result((env.label, agent.label), env.seeds)


class _Run:
    """Hands jobs to an engine, and writes what comes back."""

    def __init__(
        self, store: Store, plan: Plan, jobs: list[Job], summary: Summary, report: Report
    ) -> None:
        self.store, self.waiting, self.summary, self.report = store, jobs, summary, report
        # An agent with a budget or a limit on its calls runs one job at a time, or neither holds.
        self.serial = {pair.label for pair in plan.pairs if pair.takes("account")}
        self.accounted = {pair.key for pair in plan.pairs if pair.takes("account")}
        self.running: list[Job] = []
        self.played: Counter[Job] = Counter()
        self.losses: Counter[Job] = Counter()
        self.stopped: str | None = None
        self.vacated: str | None = None  # the environment of the job that ended last

    def drain(self, engine: Engine) -> None:
        try:
            while self.waiting or self.running:
                while len(self.running) < engine.slots and (job := self._next()):
                    engine.submit(job)
                for job, event in engine.events():
                    self._handle(job, event)
        finally:
            for job, event in engine.stop():
                if event.kind != "lost":
                    self._handle(job, event)
        if self.stopped:
            raise RunStoppedError(f"{self.stopped}; the same command goes on from here")

    def fail(self, key: Key, message: str) -> None:
        self._drop(key)
        self.summary.failed.setdefault(key, message)
        self.store.envs[key[0]]["agents"][key[1]]["failure"] = self.summary.failed[key]
        self.store.save_manifest()

    def _next(self) -> Job | None:
        """Workers keep to a domain each while they can: its kernels and worlds are then cached."""
        busy = Counter(job.key[0] for job in self.running)
        blocked = self.serial & {job.key[1] for job in self.running}
        free = (job for job in self.waiting if job.key[1] not in blocked)
        job = min(
            free, key=lambda job: (job.key[0] != self.vacated, busy[job.key[0]]), default=None
        )
        if job is not None:
            self.waiting.remove(job)
            self.running.append(job)
            self.vacated = None
            job.checkpoint = self.store.kept(job.key, job_name(job.arm, job.seeds))
            if account := self.store.kept(job.key, _ACCOUNT):
                job.account = pickle.loads(account)
        return job

    def _handle(self, job: Job, event: Event) -> None:
        name = job_name(job.arm, job.seeds)
        if event.account and job.key in self.accounted and event.account != Account():
            self.store.keep(job.key, _ACCOUNT, pickle.dumps(event.account))
        if event.checkpoint:
            self.store.keep(job.key, name, event.checkpoint)
        if event.played > self.played[job]:
            self.report(event.played - self.played[job], f"{job.key[1]} on {job.key[0]}")
            self.played[job] = event.played
        if event.kind == "progress":
            return
        self.running.remove(job)
        self.vacated, job.checkpoint = job.key[0], None
        self.losses[job] += event.kind == "lost"
        if event.kind == "done":
            self.store.commit(job.key, name, event.files)
        elif event.kind == "lost" and self.losses[job] < ATTEMPTS:
            self.waiting.insert(0, job)
        elif event.kind == "skipped":
            self._drop(job.key)
            self.summary.skipped[job.key] = event.message
        elif event.kind == "stopped":  # other agents may not share the outage, or the budget
            self._drop(job.key)
            self.stopped = f"{job.key[1]} on {job.key[0]}: {event.message}"
        else:
            self.fail(job.key, event.message)

    def _drop(self, key: Key) -> None:
        self.waiting[:] = [job for job in self.waiting if job.key != key]


def _jobs(store: Store, plan: Plan, suite: Suite, stale: set[Key]) -> list[Job]:
    jobs = []
    for pair in plan.pairs:
        factory, setting = pair.factory, pair.setting
        parts = cloudpickle.dumps((setting.domain, setting.keywords, factory.cls, factory.keywords))
        device = str(factory.keywords.get("device", "auto")) if pair.takes("device") else None
        for arm in pair.arms:
            have = set() if pair.key in stale else store.seeds(pair.key, arm)
            # A baseline that is listed in the store must go on being probed as it was.
            entry = None if pair.key in stale else store.entry(pair.key)
            probes = entry["settings"]["probes"] if entry else pair.probes
            chunks = pair.chunks()
            if pair.label in BASELINES and arm == "stateful":
                chunks += pair.chunks(_other_worlds(store, pair, stale))
            for seeds in _missing(chunks, arm, have, store.checkpoints(pair.key)):
                jobs.append(
                    Job(pair.key, arm, seeds, probes, setting.id, parts, suite.imports, device)
                )
    return jobs


def _other_worlds(store: Store, pair: Pair, stale: set[Key]) -> Array:
    """The further worlds of other agents, which a baseline that is redone must cover again."""
    env = pair.env.label
    keys = {(env, agent) for agent in store.envs.get(env, {}).get("agents", {})} - stale
    held = [seed for key in keys for seed in store.seeds(key, "stateless")]
    return np.setdiff1d(np.array(held, np.int64), pair.env.seeds)


def _missing(wanted: list[Array], arm: str, have: set[int], checkpoints: list[str]) -> list[Array]:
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


def _summary(plan: Plan, jobs: list[Job]) -> Summary:
    missing = {pair.key: 0 for pair in plan.pairs}
    for job in jobs:
        missing[job.key] += len(job.seeds)
    return Summary(missing, dict(plan.skipped), dict(plan.broken))


def _ray(plan: Plan, suite: Suite, workers: int | None, address: str | None) -> Engine:
    if address is None:  # Ray reads this when imported, and then listens on the loopback alone
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    from clenvs.suite.engines.ray import RayEngine

    named = [each for pair in plan.pairs for each in (pair.factory.cls, pair.setting.domain)]
    classes = [load(each) if isinstance(each, str) else each for each in named]
    modules = [sys.modules[name] for name in suite.imports]
    modules += [each for pair in plan.pairs for each in sources.named_code(pair.factory.keywords)]
    files = sources.own_files([*classes, *modules])
    return RayEngine(workers, address, files)
