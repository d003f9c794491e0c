"""A job is one arm of one agent in one chunk of worlds. A worker plays it and reports events.

Workers never touch the store. That is why no shared disk is needed, and why a worker that outlives
its command can do no harm.
"""

import contextlib
import importlib
import pickle
import sys
import time
import traceback
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NoReturn

import cloudpickle
import numpy as np

from clenvs.core.agent import pulse
from clenvs.core.agent.account import WHOLE, Account, Allowance
from clenvs.core.agent.factory import AgentFactory
from clenvs.core.batches import Array, take
from clenvs.core.config import notices, registry
from clenvs.core.config.errors import AgentError, IncompatibleError, RunStoppedError
from clenvs.core.config.escapes import print_trace
from clenvs.core.config.loading import loaded
from clenvs.evaluation.play.arm_run import ArmRun
from clenvs.evaluation.play.env_config import EnvConfig
from clenvs.evaluation.play.placement import player_for
from clenvs.suite import sources, tables
from clenvs.suite.kept import Recipe
from clenvs.suite.stamps import Stamp, sealed
from clenvs.suite.transcriber import Transcriber
from clenvs.version import __version__

#: A job reports at most this often, in seconds, unless it has just paid for something.
REPORT_INTERVAL = 1.0
#: Checkpoints take at most this share of a job's time, with the same exception.
CHECKPOINT_SHARE = 0.02

#: The modules that this process has, with their hashes. An edit no longer reaches those.
_IMPORTED: set[tuple[str, str]] = set()


@dataclass(eq=False)
class Job:
    """All that a worker needs."""

    key: tuple[str, str]
    arm: str
    seeds: Array
    probes: int
    id: str
    #: The id's entry, its keywords, the agent's class and its keywords, pickled. They are opened
    #: inside ``work``, so that an import which fails on a worker is reported like any failure.
    parts: bytes
    #: The domain's and the agent's, under which the rows will be stored.
    revisions: tuple[int, int]
    imports: list[str]
    #: ``"auto"``, or the device that was asked for. None if the agent takes none.
    device: str | None = None
    checkpoint: bytes | None = None
    account: Account = field(default_factory=Account)
    version: str = __version__
    lanes: int = 1
    #: What the agent's name told, which a worker doesn't have.
    memoryless: bool = False
    #: Whether the final agents are to be stored.
    keep: bool = False
    #: The seeds whose rewards and logs are reported as they come.
    followed: tuple[int, ...] = ()
    #: The seconds that it may go without a sign of life.
    time_limit: float | None = None
    allowance: Allowance = WHOLE
    #: What its files are to be stamped with.
    identity: str = ""
    #: The hashes that went into that: of the user's modules, and of the domain's data by keyword.
    code: dict[str, str] = field(default_factory=dict)
    data: dict[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        first, last, count = self.seeds[0], self.seeds[-1], len(self.seeds)
        worlds = f"world {first}" if count == 1 else f"{count:,} worlds ({first} to {last})"
        return f"{self.key[1]} on {self.key[0]}, {self.arm}, {worlds}"


@dataclass
class Event:
    """News of a job. Every kind but ``progress`` is the job's last."""

    kind: Literal["progress", "done", "failed", "skipped", "stopped", "lost"]
    message: str = ""
    #: Instances played so far, over all of the job's worlds.
    played: int = 0
    checkpoint: bytes | None = None
    files: dict[str, bytes] = field(default_factory=dict)
    account: Account | None = None
    #: Why the results may be wrong.
    warnings: tuple[str, ...] = ()
    devices: tuple[str, ...] = ()
    #: By followed seed: the first instance not yet reported, and the rewards and logs from there.
    news: dict[int, tuple[int, Array, dict[str, Array]]] = field(default_factory=dict)
    #: What the job is at, if its engine knows, and the seconds since its last sign of life.
    doing: str = ""
    silent: float = 0.0
    #: What its process has had to tell the user.
    said: tuple[str, ...] = field(default_factory=lambda: tuple(notices.SAID))


def work(job: Job) -> Iterator[Event]:
    """Play a job, from its checkpoint if it has one."""
    try:
        with contextlib.redirect_stdout(sys.stderr):  # standard output is the command's
            yield from _play(job)
    except IncompatibleError as error:
        yield Event("skipped", str(error))
    except (RunStoppedError, KeyboardInterrupt) as error:
        yield Event("stopped", str(error) or "interrupted", account=job.account)
    except (Exception, SystemExit) as error:
        cause = error.__cause__ if isinstance(error, AgentError) and error.__cause__ else error
        text = "".join(traceback.format_exception(cause))
        text += "" if cause is error else f"{error}\n"
        yield Event("failed", text, account=job.account)


def raise_traceback(text: str) -> NoReturn:
    """Print a failed job's traceback, and raise its last line."""
    kind, _, said = text.splitlines()[-1].partition(": ")
    if kind.startswith(AgentError.__module__):  # an error of ours names its cause by itself
        raise AgentError(said)
    *trace, last = text.splitlines()
    print_trace(trace)
    raise AgentError(last)


def _play(job: Job) -> Iterator[Event]:
    if job.version != __version__:
        raise RunStoppedError(f"a worker has clenvs {__version__}, not {job.version}")
    for module in job.imports:
        importlib.import_module(module)
    entry, env_keywords, agent, agent_keywords = pickle.loads(job.parts)
    registry.register(job.id, entry.domain, entry.summary, **entry.keywords)
    pulse.enter("building its worlds and agents")
    config = EnvConfig(job.id, env_keywords, lanes=job.lanes)
    factory = AgentFactory(agent, job.id, agent_keywords)
    factory.name, factory.account, factory.memoryless = job.key[1], job.account, job.memoryless
    job.account.allowance = job.allowance
    if (revisions := (config.terms.revision, factory.revision)) != job.revisions:
        raise RunStoppedError(
            f"a worker has the domain and the agent at revisions {revisions}, not {job.revisions}"
        )

    played = job.seeds, job.arm == "stateful", job.probes
    run = ArmRun(config, factory, *played, check=True, make_player=player_for)
    with contextlib.closing(run):
        _require_unedited(job, config, factory)
        transcript: list[tuple[Any, ...]] = []
        if job.checkpoint:
            state, transcript = pickle.loads(job.checkpoint)
            run.resume(state)
        rules = config.prototype.instructions
        advance = run.advance if rules is None else Transcriber(run, rules, transcript).advance
        paid, reported, due, told = _paid(run), time.monotonic(), 0.0, 0
        while not run.finished:
            pulse.enter("playing probes" if run.probing else f"playing instance {run.played}")
            advance()
            before, paid, start = paid, _paid(run), time.monotonic()
            if paid == before and start < reported + REPORT_INTERVAL:
                continue
            event = Event("progress", played=run.played * len(job.seeds))
            event.news, told = _news(job, run, told), run.played
            if paid != before or start >= due:
                if run.resumable:
                    event.checkpoint = _pickled((run.checkpoint(), transcript))
                event.account = job.account
            yield event
            reported = time.monotonic()
            if event.checkpoint:
                due = reported + (reported - start) / CHECKPOINT_SHARE
        pulse.enter("finishing")
        arm = run.finish()
        kept = _pickled(Recipe(factory, config, job.seeds, run.last[0])) if job.keep else None
    labels = {"env": job.key[0], "agent": job.key[1], "arm": job.arm}
    stamp = Stamp(job.identity, arm.warnings, arm.devices)
    files = tables.encode(labels, config.terms, job.seeds, arm, transcript, stamp)
    files |= {"agents": sealed(kept, job.identity)} if kept else {}
    event = Event("done", played=arm.rewards.size, files=files, account=job.account)
    event.warnings, event.devices, event.news = arm.warnings, arm.devices, _news(job, run, told)
    yield event


def _require_unedited(job: Job, config: EnvConfig, factory: AgentFactory) -> None:
    """A worker may read the user's files long after the command has taken their hashes."""
    domain: Any = loaded(config.domain)
    keywords = config.terms.keywords
    data = sources.declared_digests(domain, keywords)
    edited = [name for name, digest in job.data.items() if data.get(name, digest) != digest]
    if unseen := job.code.items() - _IMPORTED:
        code = sources.code_digests(domain, keywords)
        code |= sources.code_digests(factory.cls, factory.keywords)
        edited += [name for name, digest in unseen if code.get(name, digest) != digest]
    if edited:
        raise RunStoppedError(f"{edited[0]} is not what it was when the command began: put it back")
    _IMPORTED.update(unseen)


def _news(job: Job, run: ArmRun, first: int) -> dict[int, tuple[int, Array, dict[str, Array]]]:
    span, arm = slice(first, run.played), run.arm
    return {
        seed: (first, arm.rewards[row, span], take(arm.logs, (row, span)))
        for row, seed in enumerate(job.seeds.tolist())
        if seed in job.followed
    }


def _paid(run: ArmRun) -> float:
    # Calls count too, for a model that doesn't report its tokens.
    spent, names = run.player.agent.spent(), ("tokens", "dollars", "calls")
    return float(sum(np.nansum(spent[name]) for name in names if name in spent))


def _pickled(state: Any) -> bytes | None:
    """None if the snapshot can't be pickled. Such a job starts over if resumed, and keeps none."""
    try:
        return bytes(cloudpickle.dumps(state))
    except (pickle.PicklingError, TypeError):
        return None
