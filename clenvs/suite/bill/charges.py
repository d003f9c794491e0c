"""The tokens and dollars that a pair's backlog will take."""

import math
import pickle
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from clenvs.core.agent.factory import AgentFactory
from clenvs.core.agent.paying import AMOUNTS, Habits, Rehearsal, Sample, Script, is_paying
from clenvs.core.batches import Array
from clenvs.suite import tables
from clenvs.suite.accounts import stored_account
from clenvs.suite.backlog import Backlog
from clenvs.suite.job import Job
from clenvs.suite.plan import Pair
from clenvs.suite.store import job_name

HABITS = {
    "low": Habits(moves=0.5, remarks=0, reasoning=0, notes=50, cached=True),
    "expected": Habits(moves=1, remarks=20, reasoning=0, notes=200, cached=True),
    "high": Habits(moves=3, remarks=100, reasoning=1000, notes=400, cached=False),
}
#: The agents that call nothing outside the process.
_FREE = tuple(f"clenvs.agents.{name}." for name in ("scripted", "online", "rl", "streams"))
#: A probe costs the mean of this many instances, from the one before which it is made.
_NEIGHBOURS = 10


@dataclass
class Charges:
    """What a pair has still to pay."""

    #: ``rehearsed``, ``measured`` in the store's worlds, ``free`` or ``unknown``.
    basis: str
    #: ``HABITS`` by ``AMOUNTS``. NaN is unknown.
    amounts: Array
    longest_prompt: int | None = None
    #: What is left of its budget, by ``tokens`` and ``dollars``.
    budget: dict[str, float] = field(default_factory=dict)


def may_pay(pair: Pair) -> bool:
    """Whether an agent may be charged. A user's class or program can call anything."""
    return not pair.factory.cls.__module__.startswith(_FREE)


def charges_of(backlog: Backlog, scripts: Sequence[Script]) -> Charges:
    """An arm is priced by its finished worlds in the store, or else by a rehearsal."""
    pair, total = backlog.pair, np.zeros((len(HABITS), len(AMOUNTS)))
    if not may_pay(pair):
        return Charges("free", total)
    rehearsals = _rehearsals(pair, scripts, pair.probes) if is_paying(pair.factory.cls) else []
    bases = set()
    for job in backlog.jobs:
        world, left = _measured(backlog, job.arm), 1.0
        basis = "measured" if world is not None else "rehearsed" if rehearsals else "unknown"
        if rehearsals:
            by_instance = np.array([_by_instance(each, pair, job) for each in rehearsals])
            rest = by_instance[:, _played(backlog, job) :].sum(axis=1)
            whole = by_instance.sum(axis=1)
            left = np.divide(rest, whole, out=np.ones_like(rest), where=whole > 0)
            world = whole if world is None else world
        total += math.nan if world is None else len(job.seeds) * left * world
        bases.add(basis)
    basis = next((name for name in ("unknown", "rehearsed") if name in bases), "measured")
    if not rehearsals:
        return Charges(basis, total)
    expected = rehearsals[list(HABITS).index("expected")]
    spent = {} if backlog.is_stale else stored_account(backlog.store, pair.key).spent
    budget = {name: limit - spent.get(name, 0) for name, limit in expected.limits.items()}
    return Charges(basis, total, expected.longest_prompt, budget)


def _rehearsals(pair: Pair, scripts: Sequence[Script], probes: int) -> list[Rehearsal]:
    factory, domain = pair.factory, pair.config.prototype
    offline = AgentFactory(factory.cls, pair.env.id, factory.cls.offline(factory.keywords))
    length = len(pair.config.terms.schedule) + (pair.config.warmup + _NEIGHBOURS if probes else 0)
    sample = Sample(scripts, length, domain.max_steps)

    def rehearse(habits: Habits) -> Rehearsal:
        spaces = domain.observation_space, domain.action_space
        agent: Any = offline.build(*spaces, pair.env.seeds[:1], domain.settings())
        with closing(agent):
            rehearsal: Rehearsal = agent.rehearse(offline.keywords, sample, habits)
        return rehearsal

    return [rehearse(habits) for habits in HABITS.values()]


def _by_instance(rehearsal: Rehearsal, pair: Pair, job: Job) -> Array:
    """What one world is charged in each instance, with any probes that follow it."""
    schedule, moves = pair.config.terms.schedule, rehearsal.moves
    if job.arm == "stateless":
        return np.tile(rehearsal.blank, (len(schedule), 1))
    learning = moves + rehearsal.updates
    charged = learning[: len(schedule)].copy()
    for start in schedule.starts if job.probes else ():
        ready = start + pair.config.warmup
        scored = job.probes * moves[ready : ready + _NEIGHBOURS].mean(axis=0)
        each = learning[start:ready].sum(axis=0) + scored
        charged[min(start, len(schedule) - 1)] += len(schedule.concepts) * each
    return np.asarray(charged)


def _played(backlog: Backlog, job: Job) -> int:
    """The instances that a job's checkpoint holds."""
    name = job_name(job.arm, job.seeds)
    holder = backlog.sharing.checkpoints(job.key, job.arm).get(name)
    checkpoint = holder and backlog.store.checkpoint(holder, name)
    return int(pickle.loads(checkpoint)[0]["played"]) if checkpoint else 0


def _measured(backlog: Backlog, arm: str) -> Array | None:
    """The least, the mean and the most that a stored world of an arm was charged, if anything."""
    key, sharing = backlog.pair.key, backlog.sharing
    if arm == "stateless":
        jobs = [files for _, files in sharing.paid_jobs([key, *sharing.equivalents(key)])]
    else:
        jobs = [] if backlog.is_stale else backlog.store.jobs(key, arm)
    if not jobs:
        return None
    worlds = np.concatenate([_by_world(files["costs"]) for files in jobs])
    is_charged = {name: np.nansum(worlds[:, place]) > 0 for place, name in enumerate(AMOUNTS)}
    if not (is_charged["tokens"] or is_charged["dollars"]):  # it may pay without telling
        return None
    if not is_charged["output_tokens"]:  # it doesn't say what kind its tokens are
        worlds[:, AMOUNTS.index("output_tokens")] = math.nan
    if not is_charged["tokens"]:
        worlds[:, AMOUNTS.index("tokens")] = math.nan
    return np.array([worlds.min(axis=0), worlds.mean(axis=0), worlds.max(axis=0)])


def _by_world(costs: Path) -> Array:
    """A job's worlds by ``AMOUNTS``, with their probes."""
    table, count = tables.read(costs, ["name", "amount"]), len(tables.read_seeds(costs))
    names = np.array(table["name"].to_pylist()[::count])
    amounts = table["amount"].to_numpy().reshape(-1, count)
    return np.column_stack([amounts[names == name].sum(axis=0) for name in AMOUNTS])
