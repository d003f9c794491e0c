"""The statistics of Agarwal et al. (2021), "Deep RL at the edge of the statistical precipice".

Each takes rows by lifetimes and answers for every row, so a bootstrap's resamples go in at once.
"""

import numpy as np

from clenvs.core.batches import Array


def interquartile_mean(scores: Array, weights: Array) -> Array:
    """For each row, the mean of the middle half by weight. The weights add up to 1.

    That is 2 ∫ Q(p) dp from 1/4 to 3/4, where Q is the quantile function: a score that straddles a
    quartile counts in part.
    """
    if np.ptp(weights) == 0:
        ordered, reached = np.sort(scores, axis=1), np.cumsum(weights)[None]
    else:
        order = np.argsort(scores, axis=1)
        ordered = np.take_along_axis(scores, order, axis=1)
        reached = np.cumsum(weights[order], axis=1)
    shares = np.diff(reached.clip(0.25, 0.75), axis=1, prepend=0.25)
    return np.asarray((ordered * shares).sum(axis=1) * 2)


def performance_profile(scores: Array, thresholds: Array) -> Array:
    """Rows by thresholds: F(τ) = (1/n) Σ_i [score_i > τ], the share of scores above each."""
    at_most = [row.searchsorted(thresholds, "right") for row in np.sort(scores, axis=1)]
    return 1 - np.array(at_most) / scores.shape[1]


def probability_of_improvement(x: Array, y: Array, counts: Array) -> Array:
    """P(X > Y): the mean of [x_i > y_j] + [x_i = y_j] / 2 over the pairs of worlds i ≠ j.

    ``x`` and ``y`` are two agents' scores in the same worlds. A row of ``counts`` says how many
    times each world is in the sample. This is the Mann-Whitney statistic without the pairs of one
    world, which share their luck and would bias it. A sample of one world has only those.
    """
    order = np.argsort(y)
    reached = np.pad(counts[:, order].cumsum(axis=1), [(0, 0), (1, 0)])
    below, at_most = y[order].searchsorted(x, "left"), y[order].searchsorted(x, "right")
    wins, pairs = (
        (counts * (reached[:, below] + reached[:, at_most])).sum(axis=1) / 2,
        reached[:, -1] ** 2,
    )
    own_wins, own_pairs = counts**2 @ (1 + np.sign(x - y)) / 2, (counts**2).sum(axis=1)
    has_others = pairs > own_pairs
    return np.asarray((wins - has_others * own_wins) / (pairs - has_others * own_pairs))
