import numpy as np
import pytest
from scipy import stats

from clenvs.domains.cohort.estimators import LEAVING, bits_gained, kaplan_meier
from clenvs.domains.cohort.world import HORIZONS, MONTHS


@pytest.mark.parametrize(("count", "longest"), [(1, 48), (5, 20), (30, 48), (240, MONTHS)])
def test_kaplan_meier_agrees_with_scipy(count, longest):
    rng, survival = np.random.default_rng(count), np.empty(len(HORIZONS), np.float32)
    leaving = np.ones(LEAVING, np.int32)
    for _ in range(10):
        months = rng.integers(1, longest + 1, count, np.uint8)
        died, members = rng.integers(2, size=(2, count), dtype=np.uint8)
        members[0] = 1
        assert kaplan_meier(months, died, members, survival, leaving) == members.sum()
        sample = stats.CensoredData.right_censored(months[members > 0], died[members > 0] == 0)
        assert survival == pytest.approx(stats.ecdf(sample).sf.evaluate(HORIZONS), abs=1e-6)


@pytest.mark.parametrize("chances", [(0.3, 0.4, 0.8), (0.9, 0.2, 0.7), (0.0, 0.1, 0.5)])
def test_bits_gained_is_a_difference_of_scipys_divergences(chances):
    truth, estimate, baseline = ([chance, 1 - chance] for chance in chances)
    expected = stats.entropy(truth, baseline, base=2) - stats.entropy(truth, estimate, base=2)
    assert bits_gained(*chances) == pytest.approx(expected)


def test_a_certain_estimate_costs_a_finite_amount():
    assert bits_gained(0.0, 1.0, 0.0) == pytest.approx(np.log2(0.005 / 0.995))
