"""Replays a lifetime's first instances from snapshots, to see whether an agent plays them alike."""

import zlib
from typing import Any, NamedTuple

import numpy as np

from clenvs.core.agent import memory
from clenvs.core.agent.base import Step
from clenvs.core.batches import Array, Batch
from clenvs.evaluation.play import generators
from clenvs.evaluation.play.player import Player, Watcher

_RESTORED = (
    "{agent} played instance {instance} differently after restore: either {cause}, or it draws "
    "from a generator other than self.rng. {cure}"
)
_SURVIVES = {
    "cause": "memory survives restore, so that the stateless arm is not wiped",
    "cure": "Keep all that it learns in its own attributes, and none in its class, a global, a "
    "closure, a view of an array, a file or not_memory; or else override snapshot and restore",
}
_ALIASED = {
    "cause": "learning changes the snapshot that was restored",
    "cure": "Have restore copy what it is given",
}
_LACKING = {
    "cause": "a snapshot lacks part of the memory, which probes and a resumed run then lose",
    "cure": "Have snapshot copy all that it learns",
}
_SHARED = (
    "{agent} played instance {instance} of a world differently beside other worlds: its lifetimes "
    "share {parts}, so they are not independent. Give each lane a memory of its own and draw from "
    "self.rng, or set max_worlds = 1"
)


class _Move(NamedTuple):
    """A step: who played, a checksum of what they saw, and what they did."""

    lanes: Array
    seen: int
    actions: Array


class _IncomparableError(Exception):
    """The environment, or a wrapper, did not repeat itself. That tells nothing of the agent."""


class Recording:
    """The first instances that a new agent plays. It holds no player, so it can be pickled.

    Unless it is ``strict``, generators other than ``self.rng`` are rewound for each replay, and
    real actions may differ by as much as sums on a GPU do.
    """

    def __init__(self, player: Player, strict: bool = False) -> None:
        self.blank = player.snapshot()
        self.instances: list[list[_Move]] = []
        self._strict = strict
        self._generators: list[generators.States] = []

    def play(self, player: Player, watch: Watcher | None = None) -> tuple[Array, Array]:
        """Play the next instance, as ``Player.play`` does."""
        self._generators.append({} if self._strict else generators.states(player.agent))
        self.instances.append([])
        return _play(player, len(self.instances) - 1, self.instances[-1], watch)

    def replay(self, player: Player) -> str | None:
        """What is wrong with the agent's memory, with its cure. None if nothing shows."""
        try:
            return self._replay(player)
        except _IncomparableError:
            return None

    def _replay(self, player: Player) -> str | None:
        whole = range(len(self.instances))
        early, late = whole[: len(whole) // 2], whole[len(whole) // 2 :]

        def finding(span: range, fault: dict[str, str]) -> str | None:
            if (instance := self._first_difference(player, span)) is None:
                return None
            return _RESTORED.format(agent=player.name, instance=instance, **fault)

        self._restart(player, player.seeds)
        if found := finding(early, _SURVIVES):
            return found
        halfway = player.snapshot()
        if found := finding(late, _SURVIVES):
            return found
        learned = player.snapshot()

        self._restart(player, player.seeds)
        if found := finding(early, _ALIASED):
            return found
        player.restore(self.blank)  # so that what the snapshot lacks is not there by chance
        player.restore(halfway)
        return finding(late, _LACKING) or self._sharing(player, learned)

    def _sharing(self, player: Player, learned: tuple[Any, Any]) -> str | None:
        """Replay the first world with copies of itself in the other worlds' places."""
        if (size := len(player.seeds)) == 1:
            return None
        changed = dict(memory.without_lanes(learned[0], self.blank[0], size, "self"))
        parts = [path for path, value in changed.items() if not generators.is_generator(value)]
        # A generator that all lanes draw from changes their play too, and carries no knowledge.
        if len(parts) < len(changed) or self._drew_together():
            parts = [path for path in parts if not np.isscalar(changed[path])]
            if not parts:
                return None
        self._restart(player, np.full(size, player.seeds[0]))
        instance = self._first_difference(player, range(len(self.instances)), first_lane=True)
        if instance is None:
            return None
        named = ", ".join(parts[:3]) + ", and more" * (len(parts) > 3) or "some memory"
        return _SHARED.format(agent=player.name, instance=instance, parts=named)

    def _drew_together(self) -> bool:
        first, last = (
            {name: state for name, state in states.items() if name[0] is None}
            for states in (self._generators[0], self._generators[-1])
        )
        return any(memory.without_lanes(last, first, -1, ""))

    def _restart(self, player: Player, seeds: Array) -> None:
        player.arena.restart(seeds)
        player.restore(self.blank)

    def _first_difference(
        self, player: Player, instances: range, first_lane: bool = False
    ) -> int | None:
        rows = slice(1 if first_lane else None)
        for instance in instances:
            moves: list[_Move] = []
            generators.rewind(player.agent, self._generators[instance])
            _play(player, instance, moves)
            for then, now in zip(self.instances[instance], moves, strict=False):
                if first_lane and (then.lanes[0] or now.lanes[0]):
                    break
                if not first_lane and then.seen != now.seen:
                    raise _IncomparableError
                if not self._alike(then.actions[rows], now.actions[rows]):
                    return instance
        return None

    def _alike(self, then: Array, now: Array) -> bool:
        if then.dtype.kind == "f" and then.shape == now.shape:
            return np.allclose(then, now, *((1e-5, 1e-7) if self._strict else (1e-3, 1e-4)))
        return np.array_equal(then, now)


def _play(
    player: Player, instance: int, moves: list[_Move], watch: Watcher | None = None
) -> tuple[Array, Array]:
    def note(step: Step, lanes: Array) -> None:
        moves.append(_Move(lanes.copy(), _checksum(step.observation), step.action.copy()))
        if watch:
            watch(step, lanes)

    return player.play(instance, watch=note)


def _checksum(batch: Batch) -> int:
    if isinstance(batch, dict):
        return _checksum(np.array([_checksum(part) for part in batch.values()]))
    return zlib.crc32(ascii(batch.tolist()).encode() if batch.dtype == object else batch.tobytes())
