"""Joins stores, or the shards of one. Nothing is written until all is known to fit."""

import copy
import os
from collections.abc import Collection, Sequence
from contextlib import ExitStack
from typing import NamedTuple

from clenvs.core.config.errors import ConfigError, unknown
from clenvs.suite import redoing, shards
from clenvs.suite.agreement import Agreement
from clenvs.suite.assignment import Shard
from clenvs.suite.store import Store
from clenvs.suite.transfer import transfer


class Merged(NamedTuple):
    """How a merge went."""

    #: Those that were new to the store, over all arms.
    lifetimes: int
    #: The shards of whose work the store still lacks some.
    lacking: list[Shard]


def merge(
    folders: Sequence[str | os.PathLike[str]],
    out: str | os.PathLike[str],
    *,
    redo: Collection[str] = (),
    extend: bool = False,
    keep_first: bool = False,
) -> Merged:
    """Add to the store ``out`` what it lacks of its shards, and of these stores and theirs.

    ``redo`` has the labels whose rows in ``out`` the other stores' replace. ``extend`` says that
    the saved results of a label are of one agent. With ``keep_first``, a world that was played
    twice with other rewards is taken from the first store that has it.
    """
    store = Store(out)
    given = _others(folders, store)
    with ExitStack() as locks:
        locks.enter_context(store.locked())
        own, others = shards.within(store), _with_shards(given)
        _require_held(redo, others)
        agreements = [Agreement(store, own, others, redo, extend, keep_first)]
        tries, their_tries = store.of_tries(), _with_shards([each.of_tries() for each in given])
        own_tries = shards.within(tries)
        if their_tries or own_tries:
            locks.enter_context(tries.locked())
            own_tries = shards.within(tries)  # as the locked store has it
            agreements.insert(0, Agreement(tries, own_tries, their_tries, redo, extend, keep_first))
        lifetimes = sum(map(_write, agreements))
        lacking = sorted({shard for each in agreements for shard in _settle_assignments(each)})
    if not lacking and all(map(shards.have_all_joined_the_redo, (store, tries), (own, own_tries))):
        redone = {
            key for each in own for key in each.pairs() if "redoing" in (each.entry(key) or ())
        }
        redoing.end_redo(store, redone)
    return Merged(lifetimes, lacking)


def _others(folders: Sequence[str | os.PathLike[str]], store: Store) -> list[Store]:
    """The stores in these folders, but for this one and its shards."""
    given = {each.folder.resolve(): each for each in map(Store, folders)}
    for each in given.values():
        if not (each.exists or shards.within(each)):
            raise ConfigError(f"{each.folder} is not a store: it has no manifest.json")
    own = {each.folder.resolve() for each in (store, *shards.within(store))}
    if len(own) == 1 and given.keys() == own:
        raise ConfigError(f"{store.folder} has no shards: name the stores to merge, and --out")
    return [each for folder, each in given.items() if folder not in own]


def _with_shards(stores: list[Store]) -> list[Store]:
    sources = [each for store in stores for each in (store, *shards.within(store)) if each.exists]
    for source in sources:
        if orphans := source.orphans():
            raise ConfigError(
                f"the manifest of {source.folder} doesn't name the rows in {orphans[0]}: run "
                "their command on it again, or move them away"
            )
    return sources


def _require_held(redo: Collection[str], others: list[Store]) -> None:
    if redo and not others:
        raise ConfigError(
            "a store's own shards take --redo as they run, and their merge takes none"
        )
    held = [(each, key) for each in others for key in each.pairs() if each.has_progress(key)]
    known = {label for store, key in held for label in redoing.labels_of(store, key)}
    for label in set(redo) - known:
        raise unknown("label to redo:", label, sorted(known))


def _write(agreement: Agreement) -> int:
    """Enter the pairs in the manifest, then copy their work, and count the lifetimes."""
    store = agreement.store
    for key in agreement.dropped:
        store.drop(key)
    for (env, agent), holders in agreement.holders.items():
        stored = store.envs.setdefault(env, {"agents": {}})
        stored["settings"] = agreement.envs[env]
        if agent not in stored["agents"]:
            stored["agents"][agent] = copy.deepcopy(holders[0].entry_of((env, agent)))
            stored["agents"][agent] |= {"unstamped": []}
            stored["agents"][agent].pop("redoing", None)
        entry = stored["agents"][agent]
        for theirs in (each.envs[env] for each in holders):
            entry["listed"] |= theirs["agents"][agent]["listed"]
            stored |= {"ranked_by": theirs["ranked_by"]} if "ranked_by" in theirs else {}
        for theirs in filter(None, (each.entry((env, agent)) for each in agreement.sources)):
            entry |= {"failure": theirs["failure"]} if "failure" in theirs else {}
        store.tidy((env, agent))
        store.require_stamps((env, agent))
    store.save_manifest()
    return sum(
        transfer([each for each in holders if each is not store], store, key)
        for key, holders in agreement.holders.items()
    )


def _settle_assignments(agreement: Agreement) -> set[Shard]:
    """The shards that the store lacks work of. A pair that it has whole has not failed."""
    store = agreement.store
    retired = {key for key in store.pairs() if "retired" in (store.entry(key) or ())}
    assignments = shards.assignments(agreement.sources, retired)
    lacking = [(part, each.total) for each in assignments for part in each.lacking(store)]
    whole = {part.key for each in assignments for part in each.parts}
    for key in retired | (whole - {part.key for part, _ in lacking}):
        (store.entry(key) or {}).pop("failure", None)
    store.save_manifest()
    return {Shard(part.shard, total) for part, total in lacking}
