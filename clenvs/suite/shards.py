"""Shards: commands that each play a part of one run, in a store of their own within its store.

The whole store alone decides on settings and on ``--redo``. A shard's store follows it, and its
rows of a pair count until the whole store replaces that pair.
"""

import copy
import sys
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import replace

import numpy as np

from clenvs.core.config.errors import ConfigError
from clenvs.evaluation.evaluate import BASELINES
from clenvs.suite import accounts, admission
from clenvs.suite.assignment import Assignment, Shard
from clenvs.suite.backlog import other_worlds
from clenvs.suite.disk import write_atomically
from clenvs.suite.plan import Pair, Plan
from clenvs.suite.sharing import stateless_digest
from clenvs.suite.store import Key, Store
from clenvs.suite.transfer import transfer


class ShardWork:
    """The work that is assigned to one shard."""

    def __init__(self, shard: Shard, assignment: Assignment, tuned: Collection[str] = ()) -> None:
        self.shard, self.assignment, self._tuned = shard, assignment, tuned
        self._seeds: dict[Key, list[list[int]]] = {}
        for part in self.assignment.parts:
            if part.shard == shard.number:
                self._seeds.setdefault(part.key, []).append(part.seeds)

    def store(self, whole: Store) -> Store:
        return Store(whole.folder / "shards" / "{}-of-{}".format(*self.shard))

    def begin(self, whole: Store) -> None:
        """Leave the assignment in the store, so that a merge can tell what is still to come."""
        write_atomically(whole.folder / "shards" / self.assignment.name, self.assignment.to_json())
        self.note(whole)

    def say_if_idle(self) -> None:
        if not self._seeds:
            busy = len({part.shard for part in self.assignment.parts})
            print(
                f"clenvs: this run has work for {busy:,} shards, and none for {self.shard}: a "
                "smaller batch_size makes more jobs",
                file=sys.stderr,
            )

    def note(self, whole: Store, skipped: Iterable[Key] = ()) -> None:
        """Say in the shard's store which assignment it follows, and which pairs can't be played."""
        with (store := self.store(whole)).locked():
            store.manifest["shard"] = {"deal": self.assignment.name, "skipped": list(skipped)}
            store.save_manifest()

    def of_others(self, plan: Plan) -> set[Key]:
        """The pairs of which this shard plays nothing."""
        return {pair.key for pair in plan.pairs} - self._seeds.keys()

    def take_over(self, whole: Store, store: Store, plan: Plan) -> Plan:
        """Bring the shard's locked store up to the whole one, and give the plan of its own jobs."""
        for key in _replaced(store, whole):
            store.drop(key)
        own = [self._own(whole, pair) for pair in plan.pairs]
        wanted: dict[Key, set[int]] = {}
        for pair in own:
            for key in (pair.key, *_equivalents(whole, pair)):
                wanted.setdefault(key, set()).update(_worlds(pair))
        for key in wanted:
            if not store.entry(key):
                _enter(whole, store, key)
        admission.admit(store, own, ())
        for key, worlds in wanted.items():
            transfer([whole], store, key, worlds)
        for pair in own:
            pair.allowance = accounts.allowance(whole, store, pair, _worlds(pair))
        return replace(plan, pairs=own)

    def _own(self, whole: Store, pair: Pair) -> Pair:
        if pair.label in self._tuned:  # the winner may have chunks of another size
            return replace(pair, assigned=pair.chunks())
        chunks = [np.array(seeds) for seeds in self._seeds.get(pair.key, ())]
        if pair.label in BASELINES and self.shard.number == 1:
            further = other_worlds(whole, pair, set())
            chunks += pair.chunks(np.setdiff1d(further, [*whole.seeds(pair.key, "stateful")]))
        return replace(pair, assigned=chunks)


def within(whole: Store) -> list[Store]:
    """The stores of a store's shards, to be read: without the pairs that it has since replaced."""
    files = whole.folder.glob("shards/*-of-*/manifest.json")
    shards = [Store(file.parent) for file in sorted(files, key=lambda file: (len(str(file)), file))]
    for shard in shards:
        for env, agent in _replaced(shard, whole):
            del shard.envs[env]["agents"][agent]
    return shards


def assignments(stores: Iterable[Store], given_up: Collection[Key]) -> list[Assignment]:
    """The assignments that those of these stores which are shards follow, less what is given up."""
    records = [(each, each.manifest["shard"]) for each in stores if "shard" in each.manifest]
    skipped = {tuple(key) for _, record in records for key in record["skipped"]}
    skipped.update(given_up)
    files = {record["deal"]: each.folder.parent / record["deal"] for each, record in records}
    found = [Assignment.from_json(file.read_bytes()) for file in files.values() if file.exists()]
    return [replace(each, parts=[p for p in each.parts if p.key not in skipped]) for each in found]


def have_all_joined_the_redo(whole: Store, shards: list[Store]) -> bool:
    """Whether none is yet to start. It would take an ended ``--redo`` for a new one."""
    for key in whole.pairs():
        entry = whole.entry(key) or {}
        if "redoing" in entry and "tuning" not in entry:  # a winner is known to one shard only
            totals = Counter(
                each.folder.name.split("-of-")[1] for each in shards if each.entry(key)
            )
            if totals and all(total != str(count) for total, count in totals.items()):
                return False
    return True


def unmerged(whole: Store) -> str | None:
    """What to say of a store whose shards have rows that it lacks."""
    try:
        is_merged = all(
            shard.seeds(key, arm) <= whole.seeds(key, arm)
            for shard in within(whole)
            for key in shard.pairs()
            for arm in ("stateful", "stateless")
            if shard.has_progress(key)
        )
    except ConfigError:  # the merge will name the fault
        is_merged = False
    return None if is_merged else f"{whole.folder} lacks rows of its shards: run clenvs merge on it"


def _replaced(shard: Store, whole: Store) -> list[Key]:
    return [key for key in shard.pairs() if shard.generation(key) < whole.generation(key)]


def _enter(whole: Store, store: Store, key: Key) -> None:
    """Give a shard's store a pair as the whole store has it."""
    env = store.envs.setdefault(key[0], {"agents": {}})
    if not env["agents"]:
        env["settings"] = whole.envs[key[0]]["settings"]
    env["agents"][key[1]] = {**copy.deepcopy(whole.entry_of(key)), "unstamped": []}
    env["agents"][key[1]].pop("failure", None)
    store.set_generation(key, whole.generation(key))


def _equivalents(whole: Store, pair: Pair) -> list[Key]:
    """The stored pairs whose stateless arm would do for this one's."""
    digest, agents = stateless_digest(pair), whole.envs[pair.env.label]["agents"]
    alike = [
        agent for agent in agents if digest and agents[agent].get("stateless_digest") == digest
    ]
    return [(pair.env.label, agent) for agent in alike]


def _worlds(pair: Pair) -> set[int]:
    return {seed for seeds in pair.assigned or () for seed in seeds.tolist()}
