import pytest
from scipy.stats import binom

from clenvs.core.agent.certificate import lower_limit, upper_limit


def test_each_limit_leaves_the_risk_in_its_tail():
    assert binom.cdf(3, 50, upper_limit(3, 50, 0.01)) == pytest.approx(0.01)
    assert binom.sf(2, 50, lower_limit(3, 50, 0.01)) == pytest.approx(0.01)
    assert upper_limit(0, 100, 0.05) == pytest.approx(1 - 0.05 ** (1 / 100))


def test_the_ends():
    assert (lower_limit(0, 9, 0.05), upper_limit(9, 9, 0.05)) == (0, 1)
    assert (lower_limit(0, 0, 0.05), upper_limit(0, 0, 0.05)) == (0, 1)
