"""Runs what a store lacks of a suite."""

import os
import shlex
import sys
from collections.abc import Callable, Collection
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from clenvs.core.config import checks, limits
from clenvs.core.config.errors import ConfigError, IncompatibleError, require
from clenvs.core.config.loading import loaded
from clenvs.evaluation.play.memory_check import warn_of
from clenvs.evaluation.play.progress import progress_bar
from clenvs.evaluation.stats.result import Result
from clenvs.suite import admission, redoing, shards, sources, tuning
from clenvs.suite.activity import Activity
from clenvs.suite.assignment import Assignment, Shard
from clenvs.suite.backlog import backlogs, missing_jobs
from clenvs.suite.choices import Suite, within
from clenvs.suite.dispatch import Dispatcher, Summary
from clenvs.suite.engines import Engine
from clenvs.suite.engines.address import cluster_address
from clenvs.suite.engines.local import LocalEngine
from clenvs.suite.job import Job, raise_traceback
from clenvs.suite.plan import Pair, Plan, make_plan
from clenvs.suite.results import Results
from clenvs.suite.shards import ShardWork
from clenvs.suite.sharing import Sharing
from clenvs.suite.store import Key, Store
from clenvs.suite.tensorboard import WORLDS, TensorBoard

ENGINES = ("local", "ray")
#: Less than a process takes for itself once it has imported NumPy and Numba.
WORKER_BYTES = 50 * 10**6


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
    keep: bool = False,
    tensorboard: str | os.PathLike[str] | None = None,
    share: bool = True,
    time_limit: float | None = None,
    shard: str | None = None,
) -> Summary:
    """Check a suite, and play whatever of it is not yet in the store ``out``.

    ``keep`` stores the final agents too, and ``tensorboard`` is a folder for TensorBoard's files.
    Without ``share``, each agent plays a stateless arm of its own. A pair fails if one call of its
    agent, or one step of its worlds, takes over ``time_limit`` seconds. A ``shard``, as ``"I/N"``,
    plays a part of the jobs, in a store within ``out``.
    """
    if time_limit is not None:
        suite = replace(suite, time_limit=checks.positive("time_limit", time_limit))
    part = None if shard is None else Shard.parse(shard)
    if part and dry_run:
        raise ConfigError("a dry run foresees the whole run: leave --shard out")
    board = None if tensorboard is None else TensorBoard(tensorboard)
    workers = None if workers is None else checks.whole("workers", workers, 1)
    on_ray = checks.one_of("engine", engine, ENGINES) == "ray"
    if on_ray:
        require("ray")
        address = cluster_address(address, out)
    elif address:
        raise ConfigError("an address is that of a Ray cluster: add --engine ray")
    elsewhere = address is not None
    store, plan = Store(out), make_plan(suite, elsewhere, offline=dry_run)
    if not any(pair.listed for pair in plan.pairs):
        with within(suite.source):
            raise IncompatibleError(next(iter(plan.skipped.values())))

    def make_engine(plan: Plan) -> Engine:
        if workers and not on_ray:  # a worker is started only for a job
            most = min(workers, sum(len(pair.chunks()) * len(pair.arms) for pair in plan.pairs))
            limits.require_memory(most * WORKER_BYTES, f"{most:,} workers", "lower workers")
        return (
            _ray(plan, suite, workers, address)
            if on_ray
            else LocalEngine(workers or limits.cores())
        )

    redoing.require_known(redo, plan.pairs)
    tuned = {agent.label for agent in suite.agents if agent.tries}
    # Whatever can be refused before the winners of tuning are known is refused now.
    admission.outdated(store, [pair for pair in plan.pairs if pair.label not in tuned], redo)
    work = ShardWork(part, Assignment.of(plan, part.total, tuned), tuned) if part else None
    command = _Command(suite.imports, make_engine, progress, redo, share, dry_run, work)
    if work:
        work.begin(store)
        work.say_if_idle()
    elif notice := shards.unmerged(store):
        print(f"clenvs: {notice}, or they are played again", file=sys.stderr)

    tried, final = Summary(), plan
    if tuned:
        tried, winners = command.tune(store.of_tries(), suite, elsewhere)
        final = make_plan(winners, elsewhere, offline=dry_run)
        command = replace(command, stage="stage 2 of 2, measuring")
    # In a dry run, a winner that is still unknown will play everything, as its first try would.
    summary = command.run(store, final, keep, board, plan.pairs)
    summary.backlogs[:0] = tried.backlogs
    summary.tuning = tried.missing
    summary.failed |= tried.failed
    summary.skipped |= tried.skipped
    if work:
        work.note(store, {*summary.skipped, *tuning.agents_of(suite, tried.skipped)})
    elif not dry_run:
        redoing.end_redo(store, {pair.key for pair in plan.pairs}, summary.failed)
    return summary


@dataclass
class _Command:
    """What holds for both the tries of tuning and the results."""

    imports: list[str]
    make_engine: Callable[[Plan], Engine]
    progress: bool | None
    redo: Collection[str]
    share: bool
    dry_run: bool
    work: ShardWork | None
    #: What the progress is of, where there are both.
    stage: str = ""

    def run(
        self,
        store: Store,
        plan: Plan,
        keep: bool = False,
        board: TensorBoard | None = None,
        unknown: Collection[Pair] = (),
    ) -> Summary:
        """Play a plan, or foresee it and take the ``unknown`` pairs that it lacks for new."""
        if self.dry_run:
            return self._foresee(store, plan, keep, unknown)
        with ExitStack() as stack:
            stack.enter_context(store.locked())
            admission.admit(store, plan.pairs, self.redo)
            if self.work:
                stack.close()  # the other shards are waiting
                whole, store = store, self.work.store(store)
                stack.enter_context(store.locked())
                plan = self.work.take_over(whole, store, plan)
            stack.enter_context(board or nullcontext())
            summary = self._play(store, plan, keep, board)
        warn_of(f"on {key[0]}, {text}" for key in summary.missing for text in store.warnings(key))
        return summary

    def tune(self, store: Store, suite: Suite, elsewhere: bool) -> tuple[Summary, Suite]:
        """Run the tries in their store, and give the suite with the winners that are known."""
        tries = tuning.plan_tries(suite, elsewhere, self.dry_run)
        work = self.work and ShardWork(self.work.shard, self.work.assignment.of_tries(tries))
        if work:
            work.begin(store)
        tried = replace(self, work=work, stage="stage 1 of 2, tuning").run(store, tries)
        unfinished = {*tried.failed, *tried.skipped}
        unfinished |= {key for key, count in tried.missing.items() if count and self.dry_run}
        if work:
            work.note(store, tried.skipped)
            unfinished |= work.of_others(tries)
        scored = work.store(store) if work else Store(store.folder)
        return tried, tuning.with_winners(suite, tries, scored, unfinished)

    def _foresee(self, store: Store, plan: Plan, keep: bool, unknown: Collection[Pair]) -> Summary:
        stale = admission.outdated(store, plan.pairs, self.redo)
        if keep:
            _name_unkept(store, plan, stale)
        planned = {pair.key: pair for pair in plan.pairs}
        stale |= {pair.key for pair in unknown} - planned.keys()
        plan = replace(plan, pairs=list(({pair.key: pair for pair in unknown} | planned).values()))
        found = backlogs(Sharing(store, plan.pairs, stale, self.share), plan, self.imports)
        summary = _summary(plan, [job for backlog in found for job in backlog.jobs])
        summary.backlogs = found
        return summary

    def _play(self, store: Store, plan: Plan, keep: bool, board: TensorBoard | None) -> Summary:
        sharing = Sharing(store, plan.pairs, set(), self.share)
        sharing.enter()
        jobs = missing_jobs(store, plan, self.imports, set(), sharing)
        summary, listed = _summary(plan, jobs), {p.key: p.env for p in plan.pairs if p.listed}
        for job in jobs:
            if job.arm == "stateful" and job.key in listed:
                job.keep = keep
                first = listed[job.key].seeds[: WORLDS if board else 0]
                job.followed = tuple(np.intersect1d(first, job.seeds).tolist())
        lengths = {pair.key: len(pair.config.terms.schedule) for pair in plan.pairs}
        total = sum(lengths[job.key] * len(job.seeds) for job in jobs)
        activity, shown = Activity(), self.progress if jobs else False
        with progress_bar(total, shown, activity.lines, self.stage) as report:
            dispatcher = Dispatcher(store, plan, jobs, summary, report, board, sharing, activity)
            for key, trace in plan.broken.items():
                dispatcher.fail(key, trace)
            if dispatcher.waiting:
                dispatcher.drain(self.make_engine(plan))
        if keep:
            _name_unkept(store, plan, set())
        if board and not self.work:
            results = Results(store)
            for key in (
                (listed.keys() & set(results)) - summary.failed.keys() - summary.skipped.keys()
            ):
                board.write_result(key, results.result(key, listed[key].seeds))
        return summary


def run_pair(suite: Suite, out: str | os.PathLike[str], **options: Any) -> Result:
    """Run a suite of one agent on one environment, and return its result or raise its failure."""
    (env,), (agent,) = suite.envs, suite.agents
    raise_failure(run_suite(suite, out, **options))
    return Results(Store(out)).result((env.label, agent.label), env.seeds)


def raise_failure(summary: Summary) -> None:
    """Raise what kept a suite of one pair from playing, if anything did."""
    for text in summary.failed.values():
        raise_traceback(text)
    for reason in summary.skipped.values():
        raise IncompatibleError(reason)


def _name_unkept(store: Store, plan: Plan, stale: set[Key]) -> None:
    """Say which of the stored lifetimes that were asked for lack their agents."""
    for pair in plan.pairs:
        if pair.listed and pair.key not in stale and not pair.factory.memoryless:
            stored = store.seeds(pair.key, "stateful").intersection(pair.env.seeds.tolist())
            if lacking := stored - store.agents(pair.key).keys():
                print(
                    f"clenvs: {len(lacking):,} stored lifetimes of {pair.label} on "
                    f"{pair.env.label} lack their agents: they were played without --keep, or "
                    f"can't be pickled. --redo {shlex.quote(pair.label)} plays them again",
                    file=sys.stderr,
                )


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
    classes = [loaded(each) for each in named]
    modules = [sys.modules[name] for name in suite.imports]
    modules += [each for pair in plan.pairs for each in sources.named_code(pair.factory.keywords)]
    files = sources.own_files([*classes, *modules])
    return RayEngine(workers, address, files)
