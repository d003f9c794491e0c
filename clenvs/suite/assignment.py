"""Assigns a run's jobs to its shards. Every shard works out the same assignment by itself."""

import hashlib
import json
import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, NamedTuple

from clenvs.core.config.errors import ConfigError
from clenvs.suite.plan import Plan
from clenvs.suite.sharing import stateless_digest
from clenvs.suite.store import Key, Store

MAX_SHARDS = 100_000


class Shard(NamedTuple):
    """The ``number``-th of ``total``, from 1."""

    number: int
    total: int

    @classmethod
    def parse(cls, text: Any) -> "Shard":
        """Read ``"I/N"``. 0 stands for N, so that an array may count from 0 or from 1."""
        match = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", str(text))
        number, total = map(int, match.groups()) if match else (0, 0)
        if not 1 <= total <= MAX_SHARDS or number > total:
            raise ConfigError(
                f"a shard is I/N, such as 3/8, with I at most N and N from 1 to {MAX_SHARDS:,}, "
                f"not {text!r}"
            )
        return cls(number or total, total)

    def __str__(self) -> str:
        return f"{self.number}/{self.total}"


class Part(NamedTuple):
    """Some worlds of a pair, and the shard that plays them."""

    env: str
    agent: str
    arms: tuple[str, ...]
    seeds: list[int]
    shard: int

    @property
    def key(self) -> Key:
        return self.env, self.agent


@dataclass
class Assignment:
    total: int
    parts: list[Part]

    @classmethod
    def of(cls, plan: Plan, total: int, tuned: Collection[str]) -> "Assignment":
        """Both arms of a chunk go together, with those of the agents that share its stateless arm.

        An agent that is ``tuned`` goes whole, since its tries choose what it then plays.
        """
        labels = list(dict.fromkeys(pair.label for pair in plan.pairs))
        turns: dict[tuple[str, str, int], int] = {}
        parts = []
        # Agent by agent, so that the jobs of a slow one are spread over the shards.
        for pair in sorted(plan.pairs, key=lambda pair: labels.index(pair.label)):
            is_tuned = pair.label in tuned
            group = pair.label if is_tuned else stateless_digest(pair) or pair.label
            for chunk, seeds in enumerate([pair.env.seeds] if is_tuned else pair.chunks()):
                turn = turns.setdefault((pair.env.label, group, chunk), len(turns))
                parts.append(Part(*pair.key, pair.arms, seeds.tolist(), turn % total + 1))
        return cls(total, parts)

    def of_tries(self, tries: Plan) -> "Assignment":
        """Each try goes to the shard that has its agent."""
        shards = {part.key: part.shard for part in self.parts}
        parts = [
            Part(*pair.key, pair.arms, seeds.tolist(), shard)
            for pair in tries.pairs
            if (shard := shards.get((pair.env.label, str(pair.try_of))))
            for seeds in pair.chunks()
        ]
        return Assignment(self.total, parts)

    @classmethod
    def from_json(cls, data: bytes) -> "Assignment":
        total, parts = json.loads(data)
        return cls(total, [Part(*fields) for fields in parts])

    def to_json(self) -> bytes:
        return json.dumps([self.total, self.parts]).encode()

    @property
    def name(self) -> str:
        """What its file is called."""
        return f"deal-{hashlib.sha256(self.to_json()).hexdigest()[:16]}.json"

    def lacking(self, store: Store) -> list[Part]:
        """The parts of which a store lacks a lifetime."""
        arms = {(part.key, arm) for part in self.parts for arm in part.arms}
        have = {(key, arm): store.seeds(key, arm) for key, arm in arms}
        return [
            part
            for part in self.parts
            if not all(have[part.key, arm].issuperset(part.seeds) for arm in part.arms)
        ]
