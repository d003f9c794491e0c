"""Finds memory that survives ``restore``, which would make an agent's gain too small."""

from collections.abc import Mapping
from contextlib import closing
from typing import Any

import numpy as np

from clenvs.core.agent.factory import AgentFactory
from clenvs.core.batches import Array
from clenvs.core.config import checks
from clenvs.core.config.errors import AgentError
from clenvs.evaluation.play.env_config import EnvConfig, seed_array
from clenvs.evaluation.play.player import Player

Trace = list[tuple[int, Array, Array]]  # each step's instance, lanes and actions


def check_agent(
    id: str,
    agent: Any,
    *,
    seeds: int = 4,
    instances: int | None = None,
    env_kwargs: Mapping[str, Any] | None = None,
    agent_kwargs: Mapping[str, Any] | None = None,
) -> None:
    """Raise ``AgentError`` unless an agent, once restored, plays and learns just as it did before.

    The agent plays ``instances`` instances, by default two phases, several times from the same
    snapshots. A leak is found if it changes an action within them.
    """
    config = EnvConfig(id, env_kwargs)
    factory = AgentFactory(agent, config.id, agent_kwargs)
    count = config.terms.schedule.starts[:3][-1] if instances is None else instances
    half = checks.whole("instances", count, 1) // 2
    early, late = range(half), range(half, count)

    with closing(Player(config, factory, seed_array(seeds))) as player:
        blank = player.snapshot()
        first = _trace(player, early)
        learned = player.snapshot()
        second = _trace(player, late)
        trials = [
            (blank, early, first, "memory survives restore"),
            (blank, early, first, "learning changes the snapshot that was restored"),
            (learned, late, second, "a snapshot lacks part of the memory"),
        ]
        for state, span, expected, cause in trials:
            player.restore(blank)  # so that what the snapshot lacks is not there by chance
            player.restore(state)
            if (instance := _first_difference(expected, _trace(player, span))) is not None:
                raise AgentError(
                    f"{factory.name} played instance {instance} differently after restore: either "
                    f"{cause}, or it draws from a generator other than self.rng"
                )


def _trace(player: Player, instances: range) -> Trace:
    trace: Trace = []

    def watch(step: Any, lanes: Array) -> None:
        trace.append((instance, lanes.copy(), step.action.copy()))

    for instance in instances:
        player.play(instance, watch=watch)
    return trace


def _first_difference(expected: Trace, found: Trace) -> int | None:
    for (instance, lanes, actions), (_, other_lanes, others) in zip(expected, found, strict=False):
        if not np.array_equal(lanes, other_lanes):
            return instance
        is_real = actions.dtype.kind == "f"
        if not (
            np.allclose(actions, others, 1e-5, 1e-7) if is_real else np.array_equal(actions, others)
        ):
            return instance
    return None
