"""Probes: what an agent would earn on each concept just now."""

import numpy as np

from clenvs.core.batches import Array
from clenvs.core.kernels.cursor import WARMUP
from clenvs.evaluation.play.player import Player


def probe(player: Player, concepts: list[int], count: int, warmup: int) -> tuple[Array, Array]:
    """Mean reward on ``count`` held-out instances, worlds by concepts, and the steps taken.

    For each concept the agent first learns from ``warmup`` unscored instances. Nothing is carried
    from one scored instance to the next, and the agent ends as it began.
    """
    rewards = np.zeros((len(player.seeds), len(concepts)))
    steps = np.zeros(len(player.seeds), np.int64)
    before = player.snapshot()
    with player.arena.aside():
        for column, concept in enumerate(concepts):
            for index in range(warmup):
                steps += player.play(WARMUP + index, concept)[1]
            ready = player.snapshot() if warmup else before
            for index in range(count):
                earned, taken = player.play(index, concept, remember=False)
                rewards[:, column] += earned / count
                steps += taken
                player.restore(ready if index < count - 1 else before)
    return rewards, steps
