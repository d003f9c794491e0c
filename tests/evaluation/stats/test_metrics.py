"""Each metric, on numbers small enough to check by hand."""

from dataclasses import replace

import numpy as np
import pytest

from clenvs import ConfigError, Phase, Result, Schedule, compare
from clenvs.evaluation.stats.terms import Terms

SCHEDULE = Schedule([Phase(0, 2), Phase(1, 4), Phase(0, 2)])
TERMS = Terms("Toy", 1, SCHEDULE, 1, None, "test", "nothing", {}, 1, "normalized_reward")
STATEFUL = np.array([[2.0, 4.0, 3.0, 5.0, 8.0, 10.0, 7.0, 9.0]])
RESULT = Result(
    TERMS,
    "agent",
    np.array([0]),
    STATEFUL,
    stateless=np.zeros((1, 8)),
    oracle=np.full((1, 8), 12.0),
    heuristic=np.full((1, 8), 2.0),
    retention=np.array([[[9.0, 3.0], [5.0, 8.0], [10.0, 6.0]]]),
    untrained=np.array([[1.0, 2.0]]),
)


@pytest.mark.parametrize(
    ("metric", "value"),
    [
        ("reward", 48 / 8),
        ("gain", 6 - 0),
        ("normalized_gain", 6 / (12 - 0)),
        ("normalized_reward", (6 - 2) / (12 - 2)),
        ("sample_efficiency", (3 - 2) / 10),
        ("plasticity", ((8 + 10) / 2 - 2) / 10),
        ("stability", (7 - 2) / 10),
        ("final_reward", (10 + 6) / 2),
        ("forgetting", ((9 - 5) + (8 - 6)) / 2),
        ("forward_transfer", 3 - 2),
        ("normalized_final_reward", (8 - 2) / (12 - 2)),
    ],
)
def test_worked(metric, value):
    assert getattr(RESULT, metric) == (pytest.approx(value), None, None)


def test_the_final_reward_is_normalized_concept_by_concept():
    schedule = Schedule([Phase(0, 6), Phase(1, 2, blend=1)])
    oracle = np.array([[10.0] * 6 + [99.0, 30.0]])
    result = replace(RESULT, terms=replace(TERMS, schedule=schedule), oracle=oracle)
    assert result.normalized_final_reward.mean == pytest.approx((8 - 2) / ((10 + 30) / 2 - 2))


def test_early_and_late_are_the_outer_fifths_of_ten_phases_or_more():
    assert RESULT.normalized_early_reward is RESULT.normalized_late_reward is None
    schedule = Schedule([Phase(0, 3), *(Phase(concept, 1) for concept in range(1, 10))])
    zeros = np.zeros((1, 12))
    arms = np.arange(12.0)[None], zeros, zeros + 10, zeros
    result = Result(replace(TERMS, schedule=schedule), "agent", np.array([0]), *arms)
    assert result.normalized_early_reward.mean == pytest.approx((0 + 1 + 2 + 3) / 4 / 10)
    assert result.normalized_late_reward.mean == pytest.approx((10 + 11) / 2 / 10)


def test_phase_gains():
    assert [gain.mean for gain in RESULT.phase_gains] == [3, 6.5, 8]


def test_what_is_undefined_is_none():
    still = replace(
        RESULT, terms=replace(TERMS, schedule=Schedule([Phase(0, 8)])), retention=np.ones((1, 1, 1))
    )
    missing = {"sample_efficiency", "plasticity", "stability", "recall"}
    missing |= {"forgetting", "forward_transfer"}
    missing |= {"normalized_early_reward", "normalized_late_reward"}
    assert {name for name, each in still.metrics.items() if each is None} == missing
    assert replace(RESULT, oracle=None).normalized_gain is None
    assert replace(RESULT, heuristic=None).normalized_reward is None


def several(seeds, lead, base=0.0):
    luck = np.array(seeds, float)[:, None] * 100 + np.zeros(8)
    return Result(TERMS, "", np.array(seeds), luck + lead, luck + base, luck + 10, luck)


def test_compare_pairs_worlds_by_seed():
    a, b = several([0, 1, 2, 3], 5), several([3, 9, 1], 3, base=2)
    assert compare(a, b) == (2, 2, 2)
    assert compare(a, b, "normalized_reward") == pytest.approx((0.2, 0.2, 0.2))
    assert compare(a, b, "normalized_gain") == pytest.approx((5 / 10 - 1 / 8,) * 3)
    assert compare(a, b, "forgetting") is None


def test_compare_refuses_what_is_not_comparable():
    a = several([0, 1], 5)
    with pytest.raises(ConfigError, match="differ in reveal"):
        compare(a, replace(a, terms=replace(TERMS, reveal="drift")))
    with pytest.raises(ConfigError, match="no seed in common"):
        compare(a, several([2, 3], 5))


def test_a_metric_goes_by_its_released_name_too():
    a, b = RESULT, replace(RESULT, stateless=RESULT.stateless + 1)
    assert compare(a, b, metric="gain") == compare(a, b, figure="gain") == (1, None, None)
    assert compare(a, b).mean == 0
    assert a.samples(metric="gain") == a.samples(figure="gain") == ([a.gain.mean], None)
    assert a.figures is a.metrics
