"""Joins stores, or the shards of one. Nothing is written until all is known to fit."""

import copy
import os
import shlex
from collections.abc import Collection, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from clenvs.core.batches import Array
from clenvs.core.config.errors import ConfigError, unknown
from clenvs.suite import admission, identity, shards, tables
from clenvs.suite.shards import Shard
from clenvs.suite.stamps import identity_of
from clenvs.suite.store import Finished, Key, Store
from clenvs.suite.transfer import ARMS, transfer, whole_jobs


class Merged(NamedTuple):
    """How a merge went."""

    stores: int
    #: Those that were new to the store, over all arms.
    lifetimes: int
    #: The shards that are missing or unfinished.
    lacking: list[Shard]


def merge(
    folders: Sequence[str | os.PathLike[str]],
    out: str | os.PathLike[str],
    *,
    redo: Collection[str] = (),
    extend: bool = False,
    keep_first: bool = False,
) -> Merged:
    """Add to the store ``out`` what it lacks of these stores and their shards. They are only read.

    ``redo`` has the labels whose rows in ``out`` are replaced. ``extend`` says that the saved
    results of a label are of one agent. With ``keep_first``, a world that was played twice with
    other rewards is taken from the first store that has it.
    """
    store = Store(out)
    found = _sources(folders, store)
    with ExitStack() as locks:
        locks.enter_context(store.locked())
        sources = [each for each in found if redo or not shards.is_merged(each, store)]
        _require_held(redo, sources)
        joins = [_Join(store, sources, redo, extend, keep_first)]
        if tries := [each for each in (source.of_tries() for source in sources) if each.exists]:
            joins.insert(0, _Join(store.of_tries(), tries, redo, extend, keep_first))
            locks.enter_context(joins[0].store.locked())
        for join in joins:
            join.check()
        lifetimes = sum(join.write() for join in joins)
        for source in sources:
            shards.note_merged(source, store)
        store.save_manifest()
    return Merged(len(found), lifetimes, shards.lacking(found, store))


def _sources(folders: Sequence[str | os.PathLike[str]], store: Store) -> list[Store]:
    sources: dict[Path, Store] = {}
    for given in map(Store, folders):
        if not (own := [given] * given.exists + shards.within(given)):
            raise ConfigError(
                f"{given.folder} is not a store: it has no manifest.json and no shards"
            )
        sources |= {each.folder.resolve(): each for each in own}
    sources.pop(store.folder.resolve(), None)
    if not sources:
        raise ConfigError(f"{store.folder} has no shards: name the stores to merge, and --out")
    for source in sources.values():
        if orphans := source.orphans():
            raise ConfigError(
                f"the manifest of {source.folder} doesn't name the rows in {orphans[0]}"
            )
    return list(sources.values())


def _require_held(redo: Collection[str], sources: list[Store]) -> None:
    """Rows are never deleted for a label that has none to put in their place."""
    held = [(each, key) for each in sources for key in each.pairs() if each.has_progress(key)]
    known = {label for store, key in held for label in admission.labels_of(store, key)}
    for label in set(redo) - known:
        raise unknown("label to redo:", label, sorted(known))


@dataclass
class _Join:
    """Some stores on their way into one."""

    store: Store
    sources: list[Store]
    redo: Collection[str]
    extend: bool
    keep_first: bool

    def check(self) -> None:
        """Settle each pair's settings and who holds its rows, or refuse."""
        store, sources = self.store, self.sources
        keys = list(dict.fromkeys(key for source in sources for key in source.pairs()))
        self.dropped = {key for key in store.pairs() if self._is_redone(store, key)}
        self.envs = {env: self._settle_env(env) for env in dict.fromkeys(key[0] for key in keys)}
        self.entries: dict[Key, dict[str, Any]] = {}
        self.holders: dict[Key, list[Store]] = {}
        for key in keys:
            self._settle_pair(key)
            if store.entry(key):
                store.tidy(key)
            elif not any(self._is_redone(each, key) for each in sources if each.entry(key)):
                store.require_adoptable(key, identity_of(self.envs[key[0]], self.entries[key]))
            else:
                self.dropped.add(key)
            for arm in ARMS:
                self._require_same_rewards(key, arm)

    def write(self) -> int:
        store = self.store
        for key in self.dropped:
            store.drop(key)
        for env, settings in self.envs.items():
            stored = store.envs.setdefault(env, {"agents": {}})
            stored["settings"] = settings
            for theirs in (each.envs[env] for each in self.sources if env in each.envs):
                stored |= {"ranked_by": theirs["ranked_by"]} if "ranked_by" in theirs else {}
        for key, entry in self.entries.items():
            store.envs[key[0]]["agents"][key[1]] = entry
            store.require_stamps(key)
        store.save_manifest()
        return sum(
            transfer([each for each in holders if each is not store], store, key)
            for key, holders in self.holders.items()
        )

    def _is_redone(self, store: Store, key: Key) -> bool:
        return not admission.labels_of(store, key).isdisjoint(self.redo)

    def _holds(self, store: Store, key: Key) -> bool:
        is_dropped = store is self.store and key in self.dropped
        return bool(store.entry(key)) and store.has_progress(key) and not is_dropped

    def _settle_env(self, env: str) -> dict[str, Any]:
        store, naming = self.store, [each for each in self.sources if env in each.envs]
        ours = [key for key in store.pairs(env) if key not in self.dropped]
        holders = [
            each for each in naming if any(self._holds(each, key) for key in each.pairs(env))
        ]
        if any(admission.is_precious(store, key) for key in ours) or (ours and not holders):
            holders.insert(0, store)
        first = min(holders or naming, key=lambda each: admission.is_unstamped(each, env))
        settings: dict[str, Any] = first.envs[env]["settings"]
        for other in [*holders, *[store] * bool(ours)]:
            if change := identity.difference(
                settings, admission.env_settings(other, env, settings)
            ):
                if other in holders:
                    raise self._refusal(env, env, first, other, change)
                self.dropped.update(ours)  # baselines, and agents that only ever failed
        return settings

    def _settle_pair(self, key: Key) -> None:
        store = self.store
        naming = [each for each in self.sources if each.entry(key)]
        holders = [each for each in (store, *naming) if self._holds(each, key)]
        entries: dict[Store, Any] = {each: each.entry(key) for each in holders or naming[-1:]}
        first = min(
            entries,
            key=lambda each: (not entries[each]["listed"], "unstamped" not in entries[each]),
        )
        settings, what = {"revision": 1, **entries[first]["settings"]}, f"{key[1]} on {key[0]}"
        for other, theirs in entries.items():
            own = admission.agent_settings(theirs, settings)
            if not (change := identity.difference(settings, own)):
                self._require_one_lineage(what, first, other, entries[first], theirs)
                continue
            # A baseline that nobody asked for gives way to one that was probed in all its worlds.
            is_spare = not theirs["listed"] and own | {"probes": settings["probes"]} == settings
            if not is_spare or other.seeds(key, "stateful") - first.seeds(key, "stateful"):
                raise self._refusal(what, theirs.get("try_of", key[1]), first, other, change)
            holders.remove(other)
        if store not in holders and store.entry(key):
            self.dropped.add(key)
        self.holders[key] = holders
        self.entries[key] = _joined(
            entries[store] if store in holders else {**entries[first], "unstamped": []},
            settings,
            [entries[each] for each in holders],
            [entry for each in naming if (entry := each.entry(key))],
        )

    def _require_one_lineage(self, what: str, first: Store, other: Store, *entries: Any) -> None:
        ours, theirs = entries
        if ours["settings"].get("saved") and ours["baselines"] != theirs["baselines"]:
            raise self._refusal(what, None, first, other, "their baselines differ")
        if ours.get("lineage") != theirs.get("lineage") and not self.extend:
            raise ConfigError(
                f"{first.folder} and {other.folder} each have a saved result of {what}: --extend "
                "says that they are of the same agent"
            )

    def _require_same_rewards(self, key: Key, arm: str) -> None:
        seen: dict[int, tuple[Store, Finished]] = {}
        for holder in self.holders[key]:
            for job in whole_jobs(holder, key, arm):
                seeds = job.seeds.tolist()
                earlier = {id(seen[seed][1]): seen[seed] for seed in seeds if seed in seen}
                for first, theirs in () if self.keep_first else earlier.values():
                    common = np.intersect1d(job.seeds, theirs.seeds)
                    if not np.array_equal(_rewards(job, common), _rewards(theirs, common), True):
                        raise ConfigError(
                            f"{first.folder} and {holder.folder} have other rewards of {key[1]} on "
                            f"{key[0]} in the same world: {self._way_out(key[1], first, holder)}"
                            "--keep-first takes each world from the first store that has it"
                        )
                seen |= {seed: (holder, job) for seed in seeds if seed not in seen}

    def _refusal(
        self, what: str, label: str | None, first: Store, other: Store, change: str
    ) -> ConfigError:
        return ConfigError(
            f"{first.folder} and {other.folder} have rows of {what} with other settings "
            f"({change}): {self._way_out(label, first, other)}keep them apart"
        )

    def _way_out(self, label: str | None, *stores: Store) -> str:
        if label is None or self.store not in stores:
            return ""
        return f"--redo {shlex.quote(label)} replaces those in {self.store.folder}, or "


def _joined(
    base: dict[str, Any], settings: dict[str, Any], held: list[Any], named: list[Any]
) -> dict[str, Any]:
    """A pair's entry, from those of the stores that hold its rows and the sources that name it."""
    entry = {**copy.deepcopy(base), "settings": settings}
    entry["listed"] = any(each["listed"] for each in (base, *held))
    for name in ("failure", "redoing"):
        entry.pop(name, None)
    for each in named:
        entry |= {name: each[name] for name in ("failure", "tuning") if name in each}
    if len({each.get("stateless_digest") for each in held}) > 1:
        entry["stateless_digest"] = None
    return entry


def _rewards(job: Finished, seeds: Array) -> Array:
    rewards = tables.read(job.files["instances"], ["reward"])["reward"].to_numpy()
    rows = np.intersect1d(job.seeds, seeds, return_indices=True)[1]
    return np.asarray(rewards.reshape(len(job.seeds), -1)[rows])
