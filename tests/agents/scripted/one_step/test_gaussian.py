import numpy as np
import pytest
from scipy import stats

from clenvs.agents.scripted.one_step import gaussian


def test_measurements_give_the_posterior_and_evidence_of_a_bayesian_regression():
    rng = np.random.default_rng(0)
    root, means = rng.normal(size=(3, 3)), rng.normal(size=(2, 3))
    covariance, noise = root @ root.T + np.eye(3), 0.5
    features, values = rng.normal(size=(6, 3)).astype(np.float32), rng.normal(size=(6, 2))
    belief, gain = np.vstack([covariance, means]).astype(np.float32), np.empty(3, np.float32)

    fit = sum(
        gaussian.measure(belief, *pair, noise, gain) for pair in zip(features, values, strict=True)
    )

    precision = np.linalg.inv(covariance)
    posterior = np.linalg.inv(precision + features.T @ features / noise)
    centres = (means @ precision + values.T @ features / noise) @ posterior
    assert belief == pytest.approx(np.vstack([posterior, centres]), abs=1e-4)
    marginal = stats.multivariate_normal(cov=features @ covariance @ features.T + noise * np.eye(6))
    evidence = marginal.logpdf(values.T - means @ features.T).sum()
    assert fit - values.size / 2 * np.log(2 * np.pi) == pytest.approx(evidence, abs=1e-3)


@pytest.mark.parametrize(("renewal", "expected"), [(0, [0, 3]), (0.36, [1.44, 2.6]), (1, [4, 1])])
def test_loosening_moves_a_belief_towards_the_prior(renewal, expected):
    belief, prior = np.float32([[0], [3]]), np.float32([[4], [1]])
    assert gaussian.loosened(belief, prior, renewal).ravel() == pytest.approx(expected)
