"""Brings a pair's work from one store into another, in which it has the same settings."""

from collections.abc import Collection, Iterable

import numpy as np

from clenvs.core.batches import Array
from clenvs.evaluation.evaluate import BASELINES
from clenvs.suite import copies, tables
from clenvs.suite.accounts import ACCOUNT, join_accounts
from clenvs.suite.store import Finished, Key, Store, first_seed, job_name

#: In the order of writing. Only a saved result has the baselines' as arms of its own.
ARMS = (*BASELINES, "stateful", "stateless")


def transfer(
    sources: Iterable[Store], store: Store, key: Key, worlds: Collection[int] | None = None
) -> int:
    """Add what a locked store lacks, in these worlds or all, and count the lifetimes."""
    sources, count = list(sources), 0
    have = {arm: store.seeds(key, arm) for arm in ARMS}
    for source in sources:
        _carry_marks(source, store, key)
        for arm in ARMS:
            for job in whole_jobs(source, key, arm):
                new = [seed for seed in job.seeds.tolist() if seed not in have[arm]]
                if new := [seed for seed in new if worlds is None or seed in worlds]:
                    _copy(job, store, key, arm, np.array(new))
                    have[arm].update(new)
                    count += len(new) * (arm not in BASELINES)
    for source in sources:
        for name in set(source.checkpoints(key)) - {ACCOUNT}:
            arm, seed = first_seed(name)
            is_wanted = seed not in have.get(arm, ()) and (worlds is None or seed in worlds)
            is_later = source.checkpoint_time(key, name) > store.checkpoint_time(key, name)
            if is_wanted and is_later and (checkpoint := source.checkpoint(key, name)):
                store.save_checkpoint(key, name, checkpoint)
    join_accounts(store, key, sources)
    return count


def whole_jobs(store: Store, key: Key, arm: str) -> list[Finished]:
    """An arm's finished jobs, but for those of a saving that was cut short."""
    jobs = store.finished(key, arm)
    if not store.is_saved(key):
        return jobs
    saved = store.seeds(key, "stateless")
    return [job for job in jobs if saved.issuperset(job.seeds.tolist())]


def _carry_marks(source: Store, store: Store, key: Key) -> None:
    ours, theirs = (each.entry_of(key) for each in (store, source))
    store.mark(key, source.warnings(key), source.devices(key))
    for name in ("stateless_warnings", "stateless_from"):
        store.note(key, name, tuple(theirs.get(name, ())))
    # A stateless arm can be shared only if all of it is known to be of one model.
    digest = theirs.get("stateless_digest")
    if source.has_progress(key) and ours.get("stateless_digest") != digest:
        ours["stateless_digest"] = None if store.has_progress(key) else digest
        store.save_manifest()


def _copy(job: Finished, store: Store, key: Key, arm: str, seeds: Array) -> None:
    stamp = job.stamp._replace(identity=store.identity(key))
    if len(seeds) == len(job.seeds) and tables.read_stamp(job.files["instances"]) == stamp:
        files = {table: path.read_bytes() for table, path in job.files.items() if path.exists()}
    else:
        files = copies.copy_job(job.files, seeds, stamp)
    store.commit(key, job_name(arm, seeds), files)
