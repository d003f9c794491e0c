"""Why the results of a user's own loop may be wrong. Each function gives one finding, or none."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from clenvs.evaluation.stats.terms import Terms
from clenvs.wrappers.chain import clocks_of

#: Lanes did not drift together if this share of their steps was outside the middle lane's phase.
APART = 0.02


def one_world(name: str, lifetimes: int, terms: Terms) -> tuple[str, ...]:
    """Lifetimes of one lane each, in one world, may be the lanes of one learner."""
    if lifetimes == 1 or terms.lanes > 1 or not isinstance(terms.world, int):
        return ()
    return (
        f"the {lifetimes} lifetimes of {name} are all of world {terms.world}. If they are lanes "
        "that fed one learner they are one sample, and every interval is too narrow: pass a list "
        "of recorded vector environments, one for each training run. If they are not, say "
        "independent=True",
    )


def same_luck(name: str, records: Sequence[Any]) -> tuple[str, ...]:
    """Lanes with one seed are dealt the same cards, whatever their worlds."""
    seeds = [seed for record in records for seed in set(record.seeds)]
    if len(set(seeds)) == len(seeds):
        return ()
    lanes = len(records[0].seeds)
    return (
        f"the runs of {name} share their luck: {len(records) * lanes:,} lanes have "
        f"{len(set(seeds)):,} different seeds, so the runs are not independent and the intervals "
        f"may be too narrow. Reset run i with seed=i * {lanes}, or give its model that seed",
    )


def apart(name: str, records: Sequence[Any]) -> tuple[str, ...]:
    """Lanes at their own pace may meet the drifts at times of their own."""
    shares = [0.0]
    for record in records:
        if (ended_at := getattr(record, "ended_at", None)) is not None:
            lasts = np.array(clocks_of(record)[0].schedule_of(0).starts[1:]) - 1
            drifts = ended_at[:, lasts]
            away = np.abs(drifts - np.median(drifts, axis=0)).sum(axis=1).mean()
            shares.append(min(1.0, away / drifts.max()))
    if max(shares) <= APART:
        return ()
    return (
        f"the lanes of {name} did not drift together: in one run they spent {max(shares):.0%} of "
        "their steps in another phase than the middle lane, so it met each drift blurred. Record "
        "with RecordLifetime(envs, together=True)",
    )
