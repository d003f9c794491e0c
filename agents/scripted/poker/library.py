"""A sample of opponents from training worlds, which stands for the prior over all of them."""

import functools
from typing import NamedTuple

import numpy as np

from clenvs.agents.scripted.poker import planner
from clenvs.agents.scripted.poker.planner import GROUPS, PLAN
from clenvs.agents.scripted.poker.vectors import WIDTH, aligned_zeros
from clenvs.core.batches import Array
from clenvs.domains.poker import opponent, world
from clenvs.domains.poker.strength import GRADES
from clenvs.domains.poker.tables import TABLES

SIZE = 512


class Library(NamedTuple):
    """The opponents: the half that folds more and then the rest, each from honest to bluffing.

    Equal shares of them, or of a sample in the same order, are the planner's groups.
    """

    traits: Array  # trait, opponent
    policies: Array  # opponent, street, spot, move, grade
    chances: Array  # street, spot, move, block of WIDTH opponents, grade, opponent in the block
    #: The best response to an opponent of whom nothing is known, as an array of one plan.
    prior: Array


def policy_of(traits: Array) -> Array:
    """An opponent's chance of each move, by street, spot, move and grade."""
    policy = np.empty((*PLAN["policy"].shape[:-1], GRADES), np.float32)
    opponent.tabulate(traits, policy, TABLES)
    return policy


@functools.cache
def library() -> Library:
    """The library, built on first use."""
    drawn = np.zeros(SIZE // 2, world.OPPONENT)
    for number, each in enumerate(drawn):
        world.draw_opponent(each, 2 * number + 1, 0)  # odd keys are the training split's
    traits = np.concatenate([drawn["traits"], -drawn["traits"]])  # the family is symmetric
    policies = np.array([policy_of(each) for each in traits])
    folding = policies[:, :, :, 0].mean(axis=(1, 2, 3), dtype=float)
    bluffing = policies[:, :, :, 2:, : GRADES // 2].mean(axis=(1, 2, 3, 4), dtype=float)
    order = np.lexsort([bluffing, folding < np.median(folding)])
    traits, policies = traits[order], policies[order]
    prior = aligned_zeros(1, PLAN)
    groups = [group.mean(axis=0) for group in np.split(policies, GROUPS)]
    prior["policy"] = np.concatenate(groups, axis=-1)
    planner.solve_each(prior, np.arange(1))
    blocks = policies.reshape(-1, WIDTH, *policies.shape[1:])
    chances = np.moveaxis(blocks, (0, 1), (-3, -1))
    return Library(_aligned(traits.T), _aligned(policies), _aligned(chances), prior)


def _aligned(table: Array) -> Array:
    copy = aligned_zeros(table.shape)
    copy[...] = table
    return copy
