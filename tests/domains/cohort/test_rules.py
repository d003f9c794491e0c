import numpy as np
import pytest
from scipy import stats

from clenvs.domains.cohort import rules, wording
from clenvs.domains.cohort.world import COHORTS, HORIZONS, MONTHS, N_COHORTS, months_survived
from tests.one_step import worlds


def profile_survival(truth, months=HORIZONS):
    """Lanes by profiles by months."""
    shape, scale = (truth[f"weibull_{name}"][:, :, None] for name in ("shape", "scale"))
    return stats.weibull_min.sf(months, shape, scale=scale)


def cohort_survival(truth, mix):
    weights = np.stack(
        [
            mix
            * np.prod([truth["levels"][:, :, v, level] for v, level in {(a, b), (c, d)}], axis=0)
            for a, b, c, d in COHORTS
        ],
        axis=1,
    )
    return weights @ profile_survival(truth) / weights.sum(axis=2, keepdims=True)


def test_a_cohort_survives_as_its_mixture_of_weibulls():
    _, _, truth = worlds("Cohort", 50, concept=10**6)
    assert truth["survival"] == pytest.approx(cohort_survival(truth, truth["mix"]), abs=1e-6)


def test_months_survived_inverts_the_weibull():
    envs, _, truth = worlds("Cohort", 1)
    state, curves = envs.lanes.domain.states[0], profile_survival(truth, np.arange(MONTHS) + 1)[0]
    for fate in np.random.default_rng(0).random(2000):
        drawn = [months_survived(state, profile, fate) for profile in range(len(curves))]
        assert drawn == (fate < curves).sum(axis=1).tolist()


def test_a_studys_estimates_are_unbiased_for_whom_it_enrols_and_biased_for_the_population():
    _, views, truth = worlds("Cohort", 2000)
    own, everyone = (
        np.einsum("lp,lph->lh", truth[name], profile_survival(truth))
        for name in ("enrolled", "mix")
    )
    assert (views["pooled"] - own).mean(axis=0) == pytest.approx(0, abs=0.003)
    assert (views["pooled"] - everyone).std() > 2 * (views["pooled"] - own).std()
    errors = views["survival"] - cohort_survival(truth, truth["enrolled"])
    assert errors[views["members"] > 0.1].mean(axis=0) == pytest.approx(0, abs=0.003)


def test_the_summary_is_scipys_estimate_from_the_patients_and_the_codebook():
    _, views, _ = worlds("Cohort", 12)
    for view in views:
        months, died = wording.outcomes(view)
        assert rules.FEWEST <= len(months) <= rules.MOST
        assert 0 < died.sum() < (months < MONTHS).sum()  # some leave early
        codes = dict(zip(np.flatnonzero(view["codebook"][:, 0]), view["codes"], strict=True))
        for cohort in np.flatnonzero(view["members"]):
            conditions = COHORTS[cohort].reshape(2, 2)
            met = [codes[v][: len(months)] == view["codebook"][v, level] for v, level in conditions]
            members = met[0] & met[1]
            sample = stats.CensoredData.right_censored(months[members], ~died[members])
            assert view["members"][cohort] == pytest.approx(members.sum() / rules.MOST)
            expected = stats.ecdf(sample).sf.evaluate(HORIZONS)
            assert view["survival"][cohort] == pytest.approx(expected, abs=1e-6)


def test_a_study_covers_few_cohorts_and_no_study_covers_a_third_of_them():
    _, views, _ = worlds("Cohort", 2000)
    covered = views["members"] > 0
    assert len(set(wording.DEFINITIONS)) == N_COHORTS == 36
    assert covered.sum(axis=1).max() <= 9
    assert covered.any(axis=0).tolist() == [True] * 24 + [False] * 12
    assert not views["survival"][~covered].any()


def test_a_drift_moves_a_treatment_or_the_mix_and_keeps_the_profiles():
    first, second = (worlds("Cohort", 200, concept)[2] for concept in (0, 1))
    assert ((first["weibull_scale"] != second["weibull_scale"]).sum(axis=1) == 2).all()
    assert 0.6 < (first["mix"] != second["mix"]).any(axis=1).mean() < 0.9
    assert np.array_equal(first["levels"], second["levels"])


def test_the_pooled_estimate_earns_nothing_and_the_truth_its_divergence():
    envs, views, truth = worlds("Cohort", 20)
    pooled = views["pooled"][:, None].repeat(N_COHORTS, axis=1)
    assert envs.step(rules.to_action(pooled))[1] == pytest.approx(0, abs=1e-6)
    envs.reset(seed=0)
    fates = [np.stack([each, 1 - each]) for each in (truth["survival"], pooled)]
    expected = stats.entropy(*fates, base=2).mean(axis=(1, 2))
    assert envs.step(rules.to_action(truth["survival"]))[1] == pytest.approx(expected, abs=1e-3)
