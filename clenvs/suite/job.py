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
from typing import Any, Literal

import cloudpickle
import numpy as np

from clenvs.core.agent.account import Account
from clenvs.core.agent.base import Step
from clenvs.core.agent.factory import AgentFactory
from clenvs.core.batches import Array
from clenvs.core.config import registry
from clenvs.core.config.errors import AgentError, IncompatibleError, RunStoppedError
from clenvs.evaluation.play.arm_run import ArmRun
from clenvs.evaluation.play.env_config import EnvConfig
from clenvs.suite import tables
from clenvs.version import __version__

#: A job reports at most this often, in seconds, unless it has just paid for something.
REPORT_INTERVAL = 1.0
#: Checkpoints take at most this share of a job's time, with the same exception.
CHECKPOINT_SHARE = 0.02


@dataclass(eq=False)
class Job:
    """All that a worker needs."""

    key: tuple[str, str]
    arm: str
    seeds: Array
    probes: int
    id: str
    #: The domain, its keywords, the agent's class and its keywords, pickled. They are opened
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
    #: What the check of the agent's memory found.
    warnings: tuple[str, ...] = ()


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


def _play(job: Job) -> Iterator[Event]:
    if job.version != __version__:
        raise RunStoppedError(f"a worker has clenvs {__version__}, not {job.version}")
    for module in job.imports:
        importlib.import_module(module)
    domain, env_keywords, agent, agent_keywords = pickle.loads(job.parts)
    registry.register(job.id, domain)
    config, factory = EnvConfig(job.id, env_keywords), AgentFactory(agent, job.id, agent_keywords)
    factory.name, factory.account = job.key[1], job.account
    if (revisions := (config.terms.revision, factory.revision)) != job.revisions:
        raise RunStoppedError(
            f"a worker has the domain and the agent at revisions {revisions}, not {job.revisions}"
        )

    run = ArmRun(config, factory, job.seeds, job.arm == "stateful", job.probes, check=True)
    with contextlib.closing(run):
        transcript: list[tuple[Any, ...]] = []
        if job.checkpoint:
            state, transcript = pickle.loads(job.checkpoint)
            run.resume(state)
        paid, reported, due = _paid(run), time.monotonic(), 0.0
        while not run.finished:
            if config.prototype.instructions is None or run.probing:
                run.advance()
            else:
                _transcribe(run, transcript)
            before, paid, start = paid, _paid(run), time.monotonic()
            if paid == before and start < reported + REPORT_INTERVAL:
                continue
            event = Event("progress", played=run.played * len(job.seeds))
            if paid != before or start >= due:
                event.checkpoint = _pickled((run.checkpoint(), transcript))
                event.account = job.account
            yield event
            reported = time.monotonic()
            if event.checkpoint:
                due = reported + (reported - start) / CHECKPOINT_SHARE
        arm = run.finish()
    labels = {"env": job.key[0], "agent": job.key[1], "arm": job.arm}
    files = tables.encode(labels, config.terms, job.seeds, arm, transcript)
    yield Event(
        "done", played=arm.rewards.size, files=files, account=job.account, warnings=arm.warnings
    )


def _transcribe(run: ArmRun, lines: list[tuple[Any, ...]]) -> None:
    """Play the next instance, and add its steps to the lines of ``tables.TRANSCRIPT``."""
    seeds, instances = run.player.seeds.tolist(), run.instances.tolist()
    agent, steps = run.player.agent, [0] * len(seeds)
    memories = [agent.memory_text(lane) if run.stateful else None for lane in range(len(seeds))]

    def watch(step: Step, lanes: Array) -> None:
        for row, lane in enumerate(lanes.tolist()):
            place = seeds[lane], instances[lane]
            if not steps[lane]:
                lines.append((*place, 0, None, str(step.observation[row]), None, memories[lane]))
            steps[lane] += 1
            exchange = str(step.action[row]), str(step.next_observation[row])
            lines.append((*place, steps[lane], *exchange, float(step.reward[row]), None))

    run.advance(watch)


def _paid(run: ArmRun) -> float:
    # Calls count too, for a model that doesn't report its tokens.
    spent, names = run.player.agent.spent(), ("tokens", "dollars", "calls")
    return float(sum(np.nansum(spent[name]) for name in names if name in spent))


def _pickled(state: Any) -> bytes | None:
    """None if the snapshot can't be pickled. Such a job starts over when it is resumed."""
    try:
        return bytes(cloudpickle.dumps(state))
    except (pickle.PicklingError, TypeError):
        return None
