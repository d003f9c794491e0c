"""Finds memory that a batch's lifetimes share, by giving its first world other neighbours."""

from collections.abc import Callable
from typing import Any

import numpy as np

from clenvs.core.agent import memory
from clenvs.core.batches import Array
from clenvs.evaluation.play import generators
from clenvs.evaluation.play.player import Player
from clenvs.evaluation.play.replay import Recording, State

#: The share of a lifetime that is replayed for a part that first changes after the recording.
LATE_SHARE = 0.25

_SHARED = (
    "{agent} played instance {instance} of a world differently beside other worlds: its lifetimes "
    "share {parts}, so they are not independent. Give each world a memory of its own and draw from "
    "self.rng, or set max_worlds = 1"
)


def shared_early(player: Player, recording: Recording, learned: State) -> str | None:
    """What shows within the recording, at whose end the memory was ``learned``."""

    def first_difference() -> int | None:
        recording.restart(player, _copies_of_first(player))
        return recording.first_difference(player, range(len(recording.instances)), first_world=True)

    return _finding(player, recording, learned, recording.generators[-1], first_difference)


def shared_late(
    player: Player,
    recording: Recording,
    learned: State,
    last: State,
    drawn: generators.States,
    rewards: Array,
) -> str | None:
    """What shows only later, as with a learner that waits for a minibatch.

    The lifetime earned ``rewards``, and left the memory ``last`` and the generators ``drawn``.
    """
    early, late = (_tables(_without_lanes(player, recording, state)) for state in (learned, last))
    if set(late) <= set(early):
        return None

    def differs(seeds: Array, instances: int) -> int | None:
        recording.restart(player, seeds)
        generators.rewind(player.agent, recording.generators[0])
        earned = (
            player.mean_by_world(player.play(instance)[0])[0] for instance in range(instances)
        )
        alike = (
            np.isclose(now, then, 1e-3, 1e-4) for now, then in zip(earned, rewards[0], strict=False)
        )
        return next((instance for instance, same in enumerate(alike) if not same), None)

    def first_difference() -> int | None:
        instance = differs(_copies_of_first(player), int(LATE_SHARE * rewards.shape[1]))
        # Sums on a GPU drift apart over so long, whoever the neighbours are.
        is_repeatable = instance is not None and differs(player.seeds, instance + 1) is None
        return instance if is_repeatable else None

    return _finding(player, recording, last, drawn, first_difference)


def _finding(
    player: Player,
    recording: Recording,
    state: State,
    drawn: generators.States,
    first_difference: Callable[[], int | None],
) -> str | None:
    if len(player.seeds) == 1:
        return None
    changed = _without_lanes(player, recording, state)
    parts = [path for path, value in changed.items() if not generators.is_generator(value)]
    # A generator that all lanes draw from changes their play too, and carries no knowledge. Only a
    # table that is acted on is then held against the agent.
    draws_together = len(parts) < len(changed) or _moved(recording.generators[0], drawn)
    if draws_together and not (parts := _tables(changed)):
        return None
    instance = first_difference()
    if instance is None or (draws_together and not _is_acted_on(player, recording, state, parts)):
        return None
    named = ", ".join(parts[:3]) + ", and more" * (len(parts) > 3) or "some memory"
    return _SHARED.format(agent=player.name, instance=instance, parts=named)


def _is_acted_on(player: Player, recording: Recording, state: State, parts: list[str]) -> bool:
    """Whether the agent plays otherwise from ``state`` once these parts are blank again."""
    if not isinstance(own := state[0], dict):
        return True
    trial = recording.like(player, state, player.seeds, len(recording.instances))
    names = {path.split(".")[1] for path in parts}
    kept = {name: value for name, value in own.items() if name not in names}
    trial.blank = {**recording.blank[0], **kept}, state[1]
    trial.restart(player, player.seeds)
    return trial.first_difference(player, range(len(trial.instances))) is not None


def _without_lanes(player: Player, recording: Recording, state: State) -> dict[str, Any]:
    """The parts that have changed, and have an axis neither for the worlds nor for the lanes."""
    first, *others = (
        dict(memory.without_lanes(state[0], recording.blank[0], size, "self"))
        for size in {len(player.seeds), player.size}
    )
    return {path: part for path, part in first.items() if all(path in each for each in others)}


def _tables(parts: dict[str, Any]) -> list[str]:
    """The parts that are neither generators nor single numbers, such as a count of steps."""
    return [
        p for p, each in parts.items() if not (np.isscalar(each) or generators.is_generator(each))
    ]


def _moved(before: generators.States, after: generators.States) -> bool:
    """Whether a generator that belongs to no lane was drawn from."""
    then, now = ({n: each for n, each in own.items() if n[0] is None} for own in (before, after))
    return any(memory.without_lanes(now, then, -1, ""))


def _copies_of_first(player: Player) -> Array:
    return np.full(len(player.seeds), player.seeds[0])
