"""Hands jobs to an engine, and writes what comes back into the store."""

from collections import Counter
from dataclasses import dataclass, field

from clenvs.core.config import notices
from clenvs.core.config.errors import RunStoppedError
from clenvs.evaluation.play.progress import Report
from clenvs.suite.accounts import save_account, stored_account
from clenvs.suite.activity import Activity
from clenvs.suite.backlog import Backlog
from clenvs.suite.engines import Engine
from clenvs.suite.job import Event, Job
from clenvs.suite.plan import Plan
from clenvs.suite.sharing import Sharing
from clenvs.suite.store import Key, Store, job_name
from clenvs.suite.tensorboard import TensorBoard

#: A job whose worker dies this often has failed.
ATTEMPTS = 3


@dataclass
class Summary:
    """How a run went. Everything is by environment and agent."""

    #: The lifetimes that were missing, over all arms.
    missing: dict[Key, int] = field(default_factory=dict)
    skipped: dict[Key, str] = field(default_factory=dict)
    failed: dict[Key, str] = field(default_factory=dict)
    #: The lifetimes that were missing of each try of tuning.
    tuning: dict[Key, int] = field(default_factory=dict)
    #: After a dry run: the work of each try and each pair.
    backlogs: list[Backlog] = field(default_factory=list, compare=False, repr=False)


class Dispatcher:
    """The jobs of one command, from waiting to stored."""

    def __init__(
        self,
        store: Store,
        plan: Plan,
        jobs: list[Job],
        summary: Summary,
        report: Report,
        board: TensorBoard | None = None,
        sharing: Sharing | None = None,
        activity: Activity | None = None,
    ) -> None:
        self.store, self.waiting, self.summary, self.report = store, jobs, summary, report
        self.board, self.activity, self.time_limit = board, activity or Activity(), plan.time_limit
        self.sharing = sharing = sharing or Sharing(store, [], set(), share=False)
        self.lengths = {pair.key: len(pair.config.terms.schedule) for pair in plan.pairs}
        # Of the equivalents that lack a stateless lifetime, the first plays it and the others wait.
        stateless = [job for job in jobs if job.arm == "stateless" and sharing.equivalents(job.key)]
        self.after: dict[Job, set[Job]] = {}
        for place, job in enumerate(stateless):
            equivalents = sharing.equivalents(job.key)
            self.after[job] = {other for other in stateless[:place] if other.key in equivalents}
        # An agent with a budget or a limit on its calls runs one job at a time, or neither holds.
        self.accounted = {pair.key for pair in plan.pairs if "account" in pair.factory.run_keywords}
        self.serial = {label for _, label in self.accounted}
        self.running: list[Job] = []
        self.played: Counter[Job] = Counter()
        self.losses: Counter[Job] = Counter()
        self.stopped: str | None = None
        self.vacated: str | None = None  # the environment of the job that ended last

    def drain(self, engine: Engine) -> None:
        """Play every job, and release the engine however that ends."""
        try:
            while self.waiting or self.running:
                while len(self.running) < engine.slots and (job := self._next()):
                    self.activity.queue(job)
                    engine.submit(job)
                for job, event in engine.events() if self.running else ():
                    self._handle(job, event)
        finally:
            for job, event in engine.stop():
                if event.kind != "lost":
                    self._handle(job, event)
        if self.stopped:
            raise RunStoppedError(f"{self.stopped}; the same command goes on from here")

    def fail(self, key: Key, message: str) -> None:
        """Record a pair's failure, and give up its other jobs."""
        self._drop(key)
        self.summary.failed.setdefault(key, message)
        self.store.entry_of(key)["failure"] = self.summary.failed[key]
        self.store.save_manifest()

    def _next(self) -> Job | None:
        """A job to submit. What equivalents have played of it is copied on the way."""
        while job := self._choose():
            self.waiting.remove(job)
            asked = len(job.seeds)
            self.sharing.take(job)
            if copied := (asked - len(job.seeds)) * self.lengths[job.key]:
                self.report(copied, f"{job.key[1]} on {job.key[0]}")
            if len(job.seeds):
                self.running.append(job)
                self.vacated, job.time_limit = None, self.time_limit
                job.checkpoint = self.store.checkpoint(job.key, job_name(job.arm, job.seeds))
                job.account = stored_account(self.store, job.key)
                return job
        return None

    def _choose(self) -> Job | None:
        """Workers keep to a domain each while they can: its kernels and worlds are then cached."""
        busy = Counter(job.key[0] for job in self.running)
        blocked = self.serial & {job.key[1] for job in self.running}
        unfinished = {*self.waiting, *self.running}
        free = (
            job
            for job in self.waiting
            if job.key[1] not in blocked and unfinished.isdisjoint(self.after.get(job, ()))
        )
        return min(
            free, key=lambda job: (job.key[0] != self.vacated, busy[job.key[0]]), default=None
        )

    def _handle(self, job: Job, event: Event) -> None:
        self.activity.hear(job, event)
        notices.say(*event.said)
        name = job_name(job.arm, job.seeds)
        if event.account and job.key in self.accounted:
            save_account(self.store, job.key, event.account)
        if event.checkpoint:
            self.store.save_checkpoint(job.key, name, event.checkpoint)
        if event.played > self.played[job]:
            self.report(event.played - self.played[job], f"{job.key[1]} on {job.key[0]}")
            self.played[job] = event.played
        if self.board:
            for seed, (first, rewards, logs) in event.news.items():
                self.board.write_world(job.key, seed, first, rewards, logs)
        if event.kind == "progress":
            return
        if self.board and job.followed:
            self.board.close(job.key)
        self.running.remove(job)
        self.vacated, job.checkpoint = job.key[0], None
        self.losses[job] += event.kind == "lost"
        if event.kind == "done":
            # First, so that no rows lack their marks.
            self.store.mark(job.key, event.warnings, event.devices)
            if job.arm == "stateless":  # a copy of the arm gets these too
                self.store.note(job.key, "stateless_warnings", event.warnings)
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
