"""Runs what a store lacks of a suite."""

import os
import sys
from collections.abc import Collection
from typing import Any

from clenvs.core.config import checks
from clenvs.core.config.errors import AgentError, ConfigError, IncompatibleError, require
from clenvs.core.config.loading import load
from clenvs.evaluation.play.memory_check import warn_of
from clenvs.evaluation.play.progress import progress_bar
from clenvs.evaluation.stats.result import Result
from clenvs.suite import admission, sources
from clenvs.suite.backlog import missing_jobs
from clenvs.suite.dispatch import Dispatcher, Summary
from clenvs.suite.engines import Engine, cores
from clenvs.suite.engines.local import LocalEngine
from clenvs.suite.job import Job
from clenvs.suite.plan import Plan, make_plan
from clenvs.suite.results import Results
from clenvs.suite.spec import Suite
from clenvs.suite.store import Store

ENGINES = ("local", "ray")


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
        stale = admission.outdated(store, plan.pairs, redo)
        return _summary(plan, missing_jobs(store, plan, suite.imports, stale))

    with store.locked():
        admission.admit(store, plan.pairs, admission.outdated(store, plan.pairs, redo))
        jobs = missing_jobs(store, plan, suite.imports, set())
        summary = _summary(plan, jobs)
        lengths = {pair.key: len(pair.config.terms.schedule) for pair in plan.pairs}
        total = sum(lengths[job.key] * len(job.seeds) for job in jobs)
        with progress_bar(total, progress if jobs else False) as report:
            dispatcher = Dispatcher(store, plan, jobs, summary, report)
            for key, trace in plan.broken.items():
                dispatcher.fail(key, trace)
            if dispatcher.waiting and on_ray:
                dispatcher.drain(_ray(plan, suite, workers, address))
            elif dispatcher.waiting:
                dispatcher.drain(LocalEngine(workers or cores()))
    warn_of(f"on {key[0]}, {text}" for key in summary.missing for text in store.warnings(key))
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


def _summary(plan: Plan, jobs: list[Job]) -> Summary:
    missing = {pair.key: 0 for pair in plan.pairs}
    for job in jobs:
        missing[job.key] += len(job.seeds)
    return Summary(missing, dict(plan.skipped), dict(plan.broken))


def _ray(plan: Plan, suite: Suite, workers: int | None, address: str | None) -> Engine:
    if address is None:  # Ray reads this when imported, and then listens on the loopback alone
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    from clenvs.suite.engines.ray import RayEngine

    named = [each for pair in plan.pairs for each in (pair.factory.cls, pair.config.domain)]
    classes = [load(each) if isinstance(each, str) else each for each in named]
    modules = [sys.modules[name] for name in suite.imports]
    modules += [each for pair in plan.pairs for each in sources.named_code(pair.factory.keywords)]
    files = sources.own_files([*classes, *modules])
    return RayEngine(workers, address, files)
