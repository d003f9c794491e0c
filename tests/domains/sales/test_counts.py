import numpy as np
import pytest
from scipy import stats

from clenvs.domains.sales import counts


@pytest.mark.parametrize("log_mean", [-1.0, 0.5, 3.25, 6.0])
def test_the_table_holds_scipys_negative_binomial_quantiles(log_mean):
    law = stats.nbinom(
        counts.DISPERSION, counts.DISPERSION / (counts.DISPERSION + np.exp(log_mean))
    )
    levels = (np.arange(counts.QUANTILES) + 0.5) / counts.QUANTILES
    assert (counts.TABLE[counts.row(log_mean)] == law.ppf(levels)).all()


def test_extreme_means_stay_inside_the_table():
    assert (counts.row(-50.0), counts.row(50.0)) == (0, len(counts.TABLE) - 1)
    assert counts.TABLE.max() <= counts.MOST_SALES


def test_scaling_loses_no_count():
    assert counts.unscaled(counts.SCALED).tolist() == list(range(counts.MOST_SALES + 1))
    assert counts.SCALED[[0, 31, -1]] == pytest.approx([-1, 0, 1], abs=1e-6)
