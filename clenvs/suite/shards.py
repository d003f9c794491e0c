"""Shards: commands that each play a part of one run, in a store of their own within its store."""

import hashlib
import re
import sys
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import Any

from clenvs.core.config.errors import ConfigError
from clenvs.suite import admission
from clenvs.suite.plan import Pair, Plan
from clenvs.suite.sharing import stateless_digest
from clenvs.suite.store import Key, Store
from clenvs.suite.transfer import transfer

MAX_SHARDS = 100_000


@dataclass(frozen=True)
class Shard:
    """The ``index``-th of ``count``, from 1."""

    index: int
    count: int

    @classmethod
    def parse(cls, text: Any) -> "Shard":
        """Read ``"I/N"``. 0 stands for N, so that an array may count from 0 or from 1."""
        match = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", str(text))
        index, count = map(int, match.groups()) if match else (0, 0)
        if not 1 <= count <= MAX_SHARDS or index > count:
            raise ConfigError(
                f"a shard is I/N, such as 3/8, with I at most N and N from 1 to {MAX_SHARDS:,}, "
                f"not {text!r}"
            )
        return cls(index or count, count)

    def store(self, whole: Store) -> Store:
        return Store(whole.folder / "shards" / f"{self.index}-of-{self.count}")

    def __str__(self) -> str:
        return f"{self.index}/{self.count}"


class Hand:
    """The jobs that are dealt to a shard. Every shard works out the same deal by itself.

    Both arms of a chunk of worlds go together, with those of the agents that share its stateless
    arm. An agent that is ``tuned`` goes whole, with its tries, which choose what it then plays.
    """

    def __init__(self, shard: Shard, plan: Plan, tuned: Collection[str]) -> None:
        self.shard = shard
        labels = list(dict.fromkeys(pair.label for pair in plan.pairs))
        turns: dict[tuple[str, str, int], int] = {}
        self._chunks: dict[Key, set[int]] = {}
        digest = hashlib.sha256(b"%d" % shard.count)
        # Agent by agent, so that the jobs of a slow one are spread over the shards.
        for pair in sorted(plan.pairs, key=lambda pair: labels.index(pair.label)):
            is_tuned = pair.label in tuned
            group = pair.label if is_tuned else stateless_digest(pair) or pair.label
            for number, seeds in enumerate([pair.env.seeds] if is_tuned else pair.chunks()):
                turn = turns.setdefault((pair.env.label, group, number), len(turns))
                digest.update(repr((pair.key, turn)).encode() + seeds.tobytes())
                if turn % shard.count + 1 == shard.index:
                    self._chunks.setdefault(pair.key, set()).add(number)
        self._tuned = tuned
        #: The same for all shards of one run.
        self.deal = digest.hexdigest()[:16]
        self._turns = len(turns)

    def of(self, plan: Plan, whole: Store) -> Plan:
        """A plan, of the run or of its tries, with this shard's jobs alone."""
        pairs = [own for pair in plan.pairs if (own := self._own(pair, whole))]
        broken = {pair.key: plan.broken[pair.key] for pair in pairs if pair.key in plan.broken}
        return replace(plan, pairs=pairs, broken=broken)

    def begin(self, store: Store, whole: Store) -> None:
        """Note in the shard's store whose it is."""
        # Only now, or the finished shards of an array that is sent again would lose their work.
        if is_merged(store, whole) and not lacking([store], whole):
            admission.end_redo(store, store.pairs())
        self._note(store, None)
        if not self._chunks:
            print(
                f"clenvs: this run has work for {self._turns:,} shards, and none for "
                f"{self.shard}: a smaller batch_size makes more jobs",
                file=sys.stderr,
            )

    def finish(self, store: Store) -> None:
        """Note that all is played, with a digest that any further play would change."""
        files = sorted(store.folder.glob("**/instances/*/*/*.parquet"))
        written = [(file.name, file.stat().st_mtime_ns) for file in files]
        self._note(store, hashlib.sha256(repr(written).encode()).hexdigest()[:16])

    def _note(self, store: Store, finished: str | None) -> None:
        with store.locked():
            store.manifest["shard"] = {**vars(self.shard), "deal": self.deal, "finished": finished}
            store.save_manifest()

    def _own(self, pair: Pair, whole: Store) -> Pair | None:
        if (label := pair.try_of or pair.label) in self._tuned:
            return pair if (pair.env.label, label) in self._chunks else None
        entry = whole.entry(pair.key)  # a baseline must go on being probed as it is there
        probes = entry["settings"]["probes"] if entry else 0
        return replace(pair, dealt=self._chunks.get(pair.key, ()), unlisted_probes=probes)


def take_over(whole: Store, store: Store, pairs: Iterable[Pair]) -> None:
    """Give a shard's store what the whole one has of its jobs, so that they aren't played again."""
    for pair in pairs:
        ours: Any = store.entry(pair.key)
        theirs = whole.entry(pair.key)
        if (
            theirs
            and "redoing" not in ours
            and theirs["settings"]["probes"] == ours["settings"]["probes"]
        ):
            worlds = {seed for seeds in pair.own_chunks() for seed in seeds.tolist()}
            transfer([whole], store, pair.key, worlds)


def within(store: Store) -> list[Store]:
    """The stores of a store's shards."""
    shards = [Store(file.parent) for file in store.folder.glob("shards/*/manifest.json")]
    return sorted(shards, key=lambda shard: (len(shard.folder.name), shard.folder.name))


def is_merged(shard: Store, whole: Store) -> bool:
    """Whether a store is a finished shard, of which ``whole`` has had everything."""
    record = shard.manifest.get("shard", {})
    merged = whole.manifest.get("merged", {}).get(record.get("deal"), {})
    return bool(record.get("finished")) and merged.get(str(record["index"])) == record["finished"]


def note_merged(shard: Store, whole: Store) -> None:
    if record := shard.manifest.get("shard"):
        merged = whole.manifest.setdefault("merged", {}).setdefault(record["deal"], {})
        merged[str(record["index"])] = record["finished"]


def lacking(stores: Iterable[Store], whole: Store) -> list[Shard]:
    """Of the runs that these are shards of, the shards that ``whole`` has not had finished."""
    records = filter(None, (store.manifest.get("shard") for store in stores))
    merged = whole.manifest.get("merged", {})
    return [
        Shard(index, count)
        for deal, count in {record["deal"]: record["count"] for record in records}.items()
        for index in range(1, count + 1)
        if not merged.get(deal, {}).get(str(index))
    ]


def unmerged(store: Store) -> str | None:
    """What to say of a store whose shards may have rows that it lacks."""
    if all(is_merged(shard, store) for shard in within(store)):
        return None
    return (
        f"{store.folder} has shards that are unfinished or not merged: run clenvs merge on it, or "
        "delete its folder shards if they are of no more use"
    )
