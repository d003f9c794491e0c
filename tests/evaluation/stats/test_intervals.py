import numpy as np
import pytest
from scipy import stats

from clenvs import Estimate, Phase, Result, Schedule
from clenvs.evaluation.stats.intervals import mean_estimate, ratio_estimate
from clenvs.evaluation.stats.terms import Terms


def test_a_mean_has_students_interval():
    samples = np.array([1.0, 2.0, 4.0, 9.0])
    expected = stats.ttest_1samp(samples, 0).confidence_interval()
    assert mean_estimate(samples) == pytest.approx((4.0, *expected))


def test_fiellers_limits_are_where_the_t_test_turns():
    above, below = np.array([1.0, 2.0, 4.0, 3.0, 1.0]), np.array([4.0, 6.0, 5.0, 7.0, 3.0])
    ratio = ratio_estimate(above, below)
    assert ratio.mean == pytest.approx(11 / 25)
    for limit in (ratio.low, ratio.high):
        assert stats.ttest_1samp(above - limit * below, 0).pvalue == pytest.approx(0.05)


def test_edges():
    below = np.array([4.0, 6.0, 5.0])
    assert ratio_estimate(below * 0, below) == (0, 0, 0)
    assert ratio_estimate(below, below) == (1, 1, 1)
    assert ratio_estimate(below, np.array([1.0, -1.0, 0.5])) is None
    assert ratio_estimate(below, below * 0) is None
    assert mean_estimate(below[:1]) == Estimate(4.0, None, None)
    assert ratio_estimate(below[:1], below[1:2]) == Estimate(4 / 6, None, None)


@pytest.mark.parametrize("lifetimes", [8, 100])
def test_intervals_cover_a_known_gain_95_times_in_100(lifetimes):
    """Worlds differ in headroom and in what is learned, and the arms share heavy-tailed luck."""
    terms = Terms("", 1, Schedule([Phase(0, 20)]), 1, None, "test", "nothing", {}, 5, "")
    truths = {"gain": 1.2, "normalized_gain": 0.6, "normalized_reward": 0.6}
    rng, covered, trials = np.random.default_rng(0), dict.fromkeys(truths, 0), 1500
    for _ in range(trials):
        headroom = rng.gamma(16, 2 / 16, (lifetimes, 1))
        learned = rng.beta(6, 4, (lifetimes, 1))
        luck = 3 * rng.standard_t(4, (lifetimes, 20))
        base, stateful, oracle = (
            luck + share * headroom + rng.standard_t(4, luck.shape) for share in (0, learned, 1)
        )
        result = Result(terms, "", np.arange(lifetimes), stateful, base, oracle, base)
        for name, truth in truths.items():
            found = result.metrics[name]
            covered[name] += found.low <= truth <= found.high
    for count in covered.values():
        assert count / trials == pytest.approx(0.95, abs=0.015)


@pytest.mark.parametrize("lifetimes", [8, 100])
def test_the_interval_of_recall_covers_95_times_in_100(lifetimes):
    """A return earns 0.3 more of the headroom than a new concept, in worlds that differ in both."""
    schedule = Schedule([Phase(concept, 5) for concept in (0, 1, 0)])
    terms = Terms("", 1, schedule, 1, None, "test", "nothing", {}, 5, "")
    rng, covered, trials = np.random.default_rng(0), 0, 1500
    for _ in range(trials):
        headroom = rng.gamma(16, 4 / 16, (lifetimes, 1))
        learned = rng.beta(4, 6, (lifetimes, 1)) + np.repeat([0, 0, 0.3], 5)
        base, stateful, oracle = (
            share * headroom + rng.standard_t(4, learned.shape) for share in (0, learned, 1)
        )
        found = Result(terms, "", np.arange(lifetimes), stateful, base, oracle, base).recall
        covered += found.low <= 0.3 <= found.high
    assert covered / trials == pytest.approx(0.95, abs=0.015)
