import numpy as np
import pytest
from scipy import stats

from clenvs.domains.spectrum import rules, wording
from clenvs.domains.spectrum.world import BINS
from tests.one_step import worlds


@pytest.mark.parametrize("concept", [0, 10**6])
def test_resident_bins_are_those_of_about_a_dozen_separate_transmitters(concept):
    _, _, truth = worlds("Spectrum", 200, concept)
    for resident, centres, widths in zip(
        *map(truth.get, ("resident", "centre", "width")), strict=True
    ):
        spans = [
            (c - (w - 1) / 2, c + (w - 1) / 2) for c, w in zip(centres, widths, strict=True) if w
        ]
        assert wording.runs(resident) == sorted(spans)
        assert 11 <= len(spans) <= 13


def test_a_drift_changes_some_transmitters_and_keeps_others():
    first, second = (worlds("Spectrum", 200, concept)[2]["resident"] for concept in (0, 1))
    kept = (first & second).sum(axis=1) / first.sum(axis=1)
    assert kept.min() > 0.15
    assert kept.max() < 1
    assert 0.5 < kept.mean() < 0.75


def test_reward_is_intersection_over_union():
    envs, _, truth = worlds("Spectrum", 50)
    marks, resident = np.random.default_rng(0).random((50, BINS)) < 0.3, truth["resident"] > 0
    expected = (marks & resident).sum(axis=1) / (marks | resident).sum(axis=1)
    assert envs.step(marks)[1] == pytest.approx(expected)


@pytest.mark.parametrize(("mark", "most"), [(0, 0.0), (1, 0.3)])
def test_marking_nothing_or_everything_scores_poorly(mark, most):
    envs, _, _ = worlds("Spectrum", 200)
    assert envs.step(np.full((200, BINS), mark))[1].max() <= most


def test_feedback_is_the_truth_of_a_few_bins_and_reaches_every_bin():
    envs, views, truth = worlds("Spectrum", 500)
    after, *_, info = envs.step(np.zeros((500, BINS), np.int8))
    mask = info["target_mask"]
    assert not views["checks"].any()
    assert (mask.sum(axis=1) == rules.SPOT_CHECKS).all()
    assert mask.any(axis=0).all()
    assert (info["target"] == truth["resident"] * mask).all()
    assert (after[:, BINS:] == (2 * truth["resident"] - 1) * mask).all()


def test_noise_is_an_average_of_periodograms():
    envs, views, truth = worlds("Spectrum", 200)
    quiet = envs.lanes.domain.states["lift"] == 0
    power = 10 ** ((wording.decibels(views) - truth["floor_db"][:, None])[quiet] / 10)
    assert stats.kstest(power, stats.gamma(rules.LOOKS, scale=1 / rules.LOOKS).cdf)[0] < 0.025


def test_transmitters_keep_their_duty_and_period():
    envs, _, truth = worlds("Spectrum", 8)
    on_air = []
    for instance in range(840):  # a multiple of every period
        envs.reset(options={"instance": 10**9 + instance})
        on_air.append(envs.truth()["on_air"])
    on_air, periodic = np.array(on_air), truth["period"] > 0
    assert on_air.mean(axis=0) == pytest.approx(truth["duty"], abs=0.06)
    assert on_air.mean(axis=0)[periodic] == pytest.approx(truth["duty"][periodic])
    for lane, index in np.argwhere(periodic):
        pattern = on_air[:, lane, index]
        assert (pattern == np.roll(pattern, truth["period"][lane, index])).all()


def test_a_signal_fades_about_its_mean_power():
    envs, _, truth = worlds("Spectrum", 1000)
    lanes, senders = np.nonzero(truth["on_air"])
    lift = envs.lanes.domain.states["lift"][lanes, truth["centre"][lanes, senders].astype(int)]
    fades = (10 ** (lift / 100) - 1) / truth["power"][lanes, senders]
    assert stats.kstest(fades, "expon")[0] < 0.03
