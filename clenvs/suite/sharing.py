"""Agents that play alike without memory pay for one stateless arm, and the others copy it."""

import hashlib
import json
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from clenvs.core.agent.paying import is_paying
from clenvs.core.batches import Array
from clenvs.suite import copies, identity, tables
from clenvs.suite.job import Job
from clenvs.suite.plan import Pair
from clenvs.suite.stamps import Stamp
from clenvs.suite.store import Key, Store, job_name

ARM = "stateless"


class Sharing:
    """Who in a store may take whose stateless arm.

    Only a job that was paid for is copied. So ``--redo`` of the agent that paid plays the arm
    again, and doesn't get its own rows back from a copy.
    """

    def __init__(self, store: Store, pairs: list[Pair], stale: set[Key], share: bool) -> None:
        """The ``stale`` pairs count as not there. Without ``share``, these pairs take nothing."""
        self.store, self.stale, self.share = store, stale, share
        #: Equal for the pairs of an environment that play alike without memory. None if unknown.
        self.digests: dict[Key, str | None] = {
            (env, agent): entry.get("stateless_digest")
            for env, stored in store.envs.items()
            for agent, entry in stored["agents"].items()
            if (env, agent) not in stale
        }
        for pair in pairs:
            digest = stateless_digest(pair)
            if digest and (pair.key in stale or not store.has_progress(pair.key)):
                self.digests[pair.key] = digest if share else None
            elif self.digests.get(pair.key) != digest:  # its rows may be of another address
                self.digests[pair.key] = None

    def enter(self) -> None:
        """Write the digests into the manifest, for later commands."""
        for key, digest in self.digests.items():
            entry = self.store.entry_of(key)
            if entry.get("stateless_digest") != digest:
                entry["stateless_digest"] = digest
                self.store.save_manifest()

    def equivalents(self, key: Key) -> list[Key]:
        """The other pairs whose stateless arm would do for this one's."""
        if not (self.share and (own := self.digests.get(key))):
            return []
        alike = [other for other, digest in self.digests.items() if digest == own]
        return [other for other in alike if other[0] == key[0] and other != key]

    def paid_jobs(self, keys: list[Key]) -> Iterator[tuple[Key, dict[str, Path]]]:
        """The finished stateless jobs of these pairs, but for copies."""
        for key in keys:
            jobs = [] if key in self.stale else self.store.jobs(key, ARM)
            yield from ((key, files) for files in jobs if not copies.is_copy(files))

    def checkpoints(self, key: Key, arm: str) -> dict[str, Key]:
        """By name, who holds each checkpoint that a pair's arm may go on from."""
        holders = [*(self.equivalents(key) if arm == ARM else ()), key]
        held = (each for each in holders if each not in self.stale)
        return {name: each for each in held for name in self.store.checkpoints(each)}

    def take(self, job: Job) -> None:
        """Copy what equivalents have finished of a job, or take over the checkpoint of one.

        The job keeps the seeds that are still to be played.
        """
        if job.arm != ARM or not self.equivalents(job.key):
            return
        store, whole = self.store, job_name(ARM, job.seeds)
        offers, job.seeds = self._offers(job, set())
        for donor, files, seeds in offers:
            found = (store.entry(donor) or {}).get("stateless_warnings", ())
            where = f"in the stateless arm, which {job.key[1]} has from {donor[1]}"
            warnings = tuple(f"{where}, {text}" for text in found)
            stamp = Stamp(store.identity(job.key), warnings, store.devices(donor))
            store.mark(job.key, stamp.warnings, stamp.devices)
            store.note(job.key, "stateless_from", (donor[1],))
            shared = copies.share_job(files, seeds, stamp, job.key[1])
            store.commit(job.key, job_name(ARM, seeds), shared)
            print(
                f"clenvs: {job.key[1]} on {job.key[0]} has the stateless arm of {donor[1]} in "
                f"{len(seeds):,} world{'s' * (len(seeds) > 1)}",
                file=sys.stderr,
            )
        if not len(job.seeds):
            store.delete_checkpoint(job.key, whole)
            return
        name = job_name(ARM, job.seeds)
        if (holder := self.checkpoints(job.key, ARM).get(name, job.key)) != job.key:
            if checkpoint := store.checkpoint(holder, name):
                store.save_checkpoint(job.key, name, checkpoint)
            store.delete_checkpoint(holder, name)

    def foresee(self, jobs: list[Job]) -> Counter[Key]:
        """Leave each job the seeds that it would play itself, and count the others."""
        taken: Counter[Key] = Counter()
        played: dict[Key, set[int]] = {}
        for job in jobs:
            if job.arm == ARM and (equivalents := self.equivalents(job.key)):
                coming = {seed for equivalent in equivalents for seed in played.get(equivalent, ())}
                before, job.seeds = len(job.seeds), self._offers(job, coming)[1]
                taken[job.key] += before - len(job.seeds)
                played.setdefault(job.key, set()).update(job.seeds.tolist())
        return taken

    def _offers(
        self, job: Job, coming: set[int]
    ) -> tuple[list[tuple[Key, dict[str, Path], Array]], Array]:
        """The equivalents' jobs to copy some seeds from, and the seeds that are left."""
        offers, left = [], job.seeds[~np.isin(job.seeds, list(coming))]
        for donor, files in self.paid_jobs(self.equivalents(job.key)):
            theirs = tables.read_seeds(files["costs"])
            if len(seeds := theirs[np.isin(theirs, left)]):
                offers.append((donor, files, seeds))
                left = left[~np.isin(left, seeds)]
        # A checkpoint is of all its worlds at once, and has been paid for.
        if len(left) and job_name(ARM, job.seeds) in self.checkpoints(job.key, ARM):
            return [], job.seeds
        return offers, left


def stateless_digest(pair: Pair) -> str | None:
    """A digest of all that decides a pair's stateless arm, beside its environment."""
    factory = pair.factory
    if ARM not in pair.arms or not is_paying(factory.cls):
        return None
    if (settings := factory.cls.stateless_settings(factory.keywords)) is None:
        return None
    code = identity.of_code(factory.cls, settings["keywords"])
    text = json.dumps(identity.plain({**settings, **code}), sort_keys=True)
    return hashlib.sha256(f"{factory.revision} {text}".encode()).hexdigest()[:16]
