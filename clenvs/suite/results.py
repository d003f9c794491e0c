"""Reads a store's results back."""

import os
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from clenvs.core.batches import Array
from clenvs.core.config.errors import ConfigError, unknown
from clenvs.core.config.registry import short_name
from clenvs.evaluation.evaluate import BASELINES
from clenvs.evaluation.stats.arm import Arm
from clenvs.evaluation.stats.result import Result
from clenvs.evaluation.stats.terms import Terms
from clenvs.suite import shards, tables
from clenvs.suite.identity import CODE
from clenvs.suite.kept import StoredAgents
from clenvs.suite.store import Key, Store, stored_revision


class Results(Mapping[Key, Result]):
    """A store's results by ``(env, agent)``, each read from disk when it is asked for.

    A result holds the worlds in which both arms are finished.
    """

    def __init__(self, store: Store) -> None:
        self.store = store
        self._seeds: dict[Key, Array] = {}
        #: By baseline: the jobs and worlds last read, and their rewards. Agents share them.
        self._last_read: dict[str, tuple[Any, Array | None]] = {}
        for key in store.pairs():
            try:
                if seeds := store.seeds(key, "stateful") & store.seeds(key, "stateless"):
                    self._seeds[key] = np.array(sorted(seeds), np.int64)
            except ConfigError:  # it is raised again if this result is asked for
                self._seeds[key] = np.zeros(0, np.int64)

    @property
    def failures(self) -> dict[Key, str]:
        """The traceback of each pair, or try of tuning, that failed when it was last run."""
        return {
            (env, agent): entry["failure"]
            for store in (self.store, self.store.of_tries())
            for env, stored in store.envs.items()
            for agent, entry in stored["agents"].items()
            if "failure" in entry
        }

    def __iter__(self) -> Iterator[Key]:
        return iter(self._seeds)

    def __len__(self) -> int:
        return len(self._seeds)

    def __contains__(self, key: object) -> bool:
        return self._spelled(key) in self._seeds

    def __getitem__(self, key: Key) -> Result:
        return self.result(key)

    def result(self, key: Key, seeds: Array | None = None) -> Result:
        """A pair's result, in all its worlds or in these."""
        key = self._spelled(key)
        if key not in self._seeds:
            raise KeyError(str(unknown("result", key, map(str, self._seeds))))
        env, agent = key
        seeds, entry = self._seeds[key] if seeds is None else seeds, self.store.entry(key)
        stateful, stateless = self.arm(key, "stateful", seeds), self.arm(key, "stateless", seeds)
        if entry is None or stateful is None or stateless is None:
            raise ConfigError(
                f"{self.store.folder} lacks some of these worlds for {agent} on {env}"
            )
        baselines = {name: each for name in BASELINES if (each := self._baseline(key, name, seeds))}
        settings, kept = self.store.envs[env]["settings"], self.store.agents(key)
        code = {name: settings[name] for name in CODE if name in settings}
        return Result.of_arms(
            self.terms(env),
            agent,
            seeds,
            stateful,
            stateless,
            privileged=entry["privileged"],
            warnings=self.store.warnings(key),
            devices=self.store.devices(key),
            agent_revision=stored_revision(entry),
            baseline_revisions={name: revision for name, (_, revision) in baselines.items()},
            agents=StoredAgents(seeds.tolist(), kept) if kept else None,
            origin={"agent": entry["settings"], "env": code, "control": entry["control"]},
            **{name: rewards for name, (rewards, _) in baselines.items()},
        )

    def terms(self, env: str) -> Terms:
        """The terms of an environment's results."""
        settings = self.store.envs[env]["settings"]
        return Terms.from_dict({key: value for key, value in settings.items() if key not in CODE})

    def ranked_by(self, env: str) -> str:
        """The metric that ranks an environment's agents: its suite's choice, or the domain's."""
        return str(self.store.envs[env].get("ranked_by", self.terms(env).ranked_by))

    def transcript(
        self, env: str, agent: str, seed: int, arm: str = "stateful"
    ) -> list[dict[str, Any]]:
        """A lifetime's steps in a text run, in its first lane. Empty if there are none.

        Each has its ``asides``: dicts of ``kind``, ``text`` and ``after``.
        """
        for job in self.store.jobs(self._spelled((env, agent)), arm):
            if job["transcripts"].exists() and seed in tables.read_seeds(job["costs"]):
                return tables.read_transcript(job, seed)
        return []

    def __repr__(self) -> str:
        return f"Results({list(self)})"

    def _spelled(self, key: Any) -> Any:
        """The key with a short name such as ``poker`` written out."""
        if not (isinstance(key, tuple) and len(key) == 2) or key[0] in self.store.envs:
            return key
        return next((env for env in self.store.envs if short_name(env) == key[0]), key[0]), key[1]

    def _baseline(self, key: Key, name: str, seeds: Array) -> tuple[Array, int] | None:
        """A baseline's rewards and revision: the store's, or those that a result was saved with."""
        if not self.store.is_saved(key):
            shared = key[0], name
            jobs = [(job.files, job.stamp) for job in self.store.finished(shared, "stateful")]
            source = jobs, seeds.tolist()
            if self._last_read.get(name, [None])[0] != source:
                arm = self.arm(shared, "stateful", seeds)
                self._last_read[name] = source, None if arm is None else arm.rewards
            if (rewards := self._last_read[name][1]) is not None:
                return rewards.copy(), stored_revision(self.store.entry_of(shared))
        arm = self.arm(key, name, seeds)
        return None if arm is None else (arm.rewards, self.store.entry_of(key)["baselines"][name])

    def arm(self, key: Key, name: str, seeds: Array) -> Arm | None:
        """An arm's rows for exactly these seeds, or None if some are missing."""
        entry, jobs = self.store.entry(key), self.store.finished(key, name)
        if entry is None or not jobs:
            return None
        stored = np.concatenate([job.seeds for job in jobs])
        if not np.isin(seeds, stored).all():
            return None
        probed, terms = name == "stateful" and entry["settings"]["probes"] > 0, self.terms(key[0])
        saved = self.store.is_saved(key)
        arm = Arm.join(
            [tables.read_arm(job.files, len(job.seeds), terms, probed, saved) for job in jobs]
        )
        if np.array_equal(stored, seeds):
            return arm
        worlds, first, world = np.unique(stored, return_index=True, return_inverse=True)
        repeats = np.setdiff1d(np.arange(len(stored)), first)
        if not np.array_equal(arm.rewards[repeats], arm.rewards[first[world[repeats]]], True):
            raise ConfigError(
                f"{self.store.folder} has a world of {key[1]} on {key[0]} twice, with other "
                "rewards, as when two stores are copied together: --redo its label"
            )
        return arm.take(first[np.searchsorted(worlds, seeds)])


def load(folder: str | os.PathLike[str]) -> Results:
    """The results in a store, by ``(env, agent)``. It needs none of the code that made them."""
    store = Store(folder)
    unmerged = shards.unmerged(store)
    if not store.exists:
        raise ConfigError(unmerged or f"{store.folder} is not a store: it has no manifest.json")
    if unmerged:
        warnings.warn(unmerged, stacklevel=2)
    if orphans := store.orphans():
        warnings.warn(
            f"the manifest doesn't name the rows in {orphans[0]}, as when two stores are copied "
            "together, so they are left out until their command is run again",
            stacklevel=2,
        )
    return Results(store)
