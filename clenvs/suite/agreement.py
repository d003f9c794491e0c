"""Decides whether the rows of several stores may join those of one. It writes nothing."""

import shlex
import sys
from collections.abc import Collection
from typing import Any

import numpy as np

from clenvs.core.batches import Array
from clenvs.core.config.errors import ConfigError
from clenvs.evaluation.evaluate import BASELINES
from clenvs.suite import admission, redoing, tables
from clenvs.suite.identity import difference
from clenvs.suite.stamps import identity_of
from clenvs.suite.store import Finished, Key, Store
from clenvs.suite.transfer import ARMS, whole_jobs


class Agreement:
    """Each pair's settings, and who has its rows. The keywords are those of ``merge``."""

    def __init__(
        self,
        store: Store,
        own: list[Store],
        others: list[Store],
        redo: Collection[str],
        extend: bool,
        keep_first: bool,
    ) -> None:
        """``own`` are the store's shards, whose rows go with the store's."""
        self.store, self._own, self._others = store, own, others
        self.sources, self._extend = [*own, *others], extend
        keys = list(dict.fromkeys(key for source in self.sources for key in source.pairs()))
        #: The store's pairs that are to go.
        self.dropped = self._redone(redo)
        #: The settings of each environment.
        self.envs = {env: self._settle_env(env) for env in dict.fromkeys(key[0] for key in keys)}
        #: Who has rows of each pair, first the one whose entry counts.
        self.holders = {key: self._settle_pair(key) for key in keys if self._naming(key)}
        for key, holders in self.holders.items():
            if not store.entry(key) and key not in self.dropped:
                store.require_adoptable(
                    key, identity_of(self.envs[key[0]], holders[0].entry_of(key))
                )
            for arm in () if keep_first else ARMS:
                self._require_same_rewards(key, arm)

    def _redone(self, redo: Collection[str]) -> set[Key]:
        """Rows go only where others take their place, as with a command's ``--redo``."""
        dropped: set[Key] = set()
        for source, key in ((each, key) for each in self._others for key in each.pairs()):
            if source.has_progress(key) and redoing.labels_of(source, key) & {*redo}:
                whole_env = redoing.env_labels(source, key[0]) & {*redo}
                dropped.update([key, *(self.store.pairs(key[0]) if whole_env else ())])
        for key in dropped:
            if key[1] in BASELINES and set(self.store.pairs(key[0])) - dropped - _baselines(key[0]):
                self._require_covered(key, self.store, self._others, "others need them")
        return dropped

    def _naming(self, key: Key) -> list[Store]:
        ours = [] if key in self.dropped else [self.store, *self._own]
        return [each for each in (*ours, *self._others) if each.entry(key)]

    def _settle_env(self, env: str) -> dict[str, Any]:
        def holds(store: Store) -> bool:
            return any(store in self._naming(k) and store.has_progress(k) for k in store.pairs(env))

        ours = set(self.store.pairs(env)) - self.dropped
        holders = list(filter(holds, self.sources))
        if any(admission.has_requested_work(self.store, key) for key in ours) or (
            ours and not holders
        ):
            holders.insert(0, self.store)
        holders = holders or [each for each in (*self._others, *self._own) if env in each.envs][:1]
        settings = {each: each.envs[env]["settings"] for each in holders}
        self._require_same(env, env, settings)
        if ours and not difference(self.store.envs[env]["settings"], settings[holders[0]]):
            return dict(self.store.envs[env]["settings"])
        self.dropped |= ours  # baselines, and agents that only ever failed
        return dict(settings[holders[0]])

    def _settle_pair(self, key: Key) -> list[Store]:
        naming = self._naming(key)
        holders = [each for each in naming if each.has_progress(key)] or naming[:1]
        settings = {each: admission.with_revision(each.entry_of(key)) for each in naming}
        if key[1] in BASELINES:  # one that nobody asked for gives way to one that was probed
            probed = [each for each in holders if settings[each]["probes"]]
            for each in set(holders) - set(probed) if probed else ():
                if not each.entry_of(key)["listed"]:
                    self._require_covered(key, each, probed, "only the others' were probed")
                    holders.remove(each)
        what, label = f"{key[1]} on {key[0]}", holders[0].entry_of(key).get("try_of", key[1])
        self._require_same(what, label, {each: settings[each] for each in holders})
        self._require_one_agent(key, holders)
        if self.store in naming and self.store not in holders:
            is_alike = not difference(settings[self.store], settings[holders[0]])
            if is_alike and not self.store.is_saved(key):
                return [self.store, *holders]
            self.dropped.add(key)
        return holders

    def _require_same(self, what: str, label: str, settings: dict[Store, Any]) -> None:
        # Not every store has a hash of each file, so each is held to one that has the most.
        first = max(settings, key=lambda each: len(settings[each].get("inputs", ())))
        for other, theirs in settings.items():
            if change := difference(settings[first], theirs):
                raise ConfigError(
                    f"{first.folder} and {other.folder} have rows of {what} with other settings "
                    f"({change}): {self._way_out(label, first, other)}keep them apart"
                )
            for name in settings[first].get("inputs", {}).keys() - theirs.get("inputs", {}).keys():
                print(admission.unhashed(other, name, label), file=sys.stderr)

    def _require_one_agent(self, key: Key, holders: list[Store]) -> None:
        first, ours = holders[0], holders[0].entry_of(key)
        for other in holders[1:] if first.is_saved(key) else ():
            both = f"{first.folder} and {other.folder} have saved results of {key[1]} on {key[0]}"
            if ours["baselines"] != other.entry_of(key)["baselines"]:
                raise ConfigError(f"{both} with other baselines: keep them apart")
            if ours.get("lineage") != other.entry_of(key).get("lineage") and not self._extend:
                raise ConfigError(f"{both}: --extend says that they are of the same agent")

    def _require_covered(self, key: Key, store: Store, others: list[Store], why: str) -> None:
        if store.seeds(key, "stateful").difference(*(o.seeds(key, "stateful") for o in others)):
            raise ConfigError(
                f"only {store.folder} has some worlds of {key[1]} on {key[0]}, and {why}: first "
                f"run {key[1]} there as it was run in the others"
            )

    def _require_same_rewards(self, key: Key, arm: str) -> None:
        jobs = [(each, job) for each in self.holders[key] for job in whole_jobs(each, key, arm)]
        places: dict[int, int] = {}  # by seed, of the first job that has it
        for place, (holder, job) in enumerate(jobs):
            for earlier in {places.setdefault(seed, place) for seed in job.seeds.tolist()} - {
                place
            }:
                first, theirs = jobs[earlier]
                if not np.array_equal(_rewards(job, theirs), _rewards(theirs, job), True):
                    raise ConfigError(
                        f"{first.folder} and {holder.folder} have other rewards of {key[1]} on "
                        f"{key[0]} in the same world: {self._way_out(key[1], first, holder)}"
                        "--keep-first takes each world from the first store that has it"
                    )

    def _way_out(self, label: str, *stores: Store) -> str:
        if sum(each in self._others for each in stores) != 1:
            return ""
        loss = ", saved results too" if label in self.store.envs else ""
        return f"--redo {shlex.quote(label)} replaces those in {self.store.folder}{loss}, or "


def _baselines(env: str) -> set[Key]:
    return {(env, name) for name in BASELINES}


def _rewards(job: Finished, other: Finished) -> Array:
    """A job's rewards in the worlds that it has in common with another, in their order."""
    rewards = tables.read(job.files["instances"], ["reward"])["reward"].to_numpy()
    rows = np.intersect1d(job.seeds, other.seeds, return_indices=True)[1]
    return np.asarray(rewards.reshape(len(job.seeds), -1)[rows])
