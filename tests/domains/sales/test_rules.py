import numpy as np
import pytest

from clenvs.domains.sales import rules
from clenvs.domains.sales.counts import DISPERSION, MOST_SALES, unscaled
from clenvs.domains.sales.rules import HISTORY, HORIZON, WEEKS
from clenvs.domains.sales.world import CALENDAR, COEFFICIENTS, CYCLE, PRODUCTS, STORES
from tests.one_step import worlds


def mean_sales(views, truth):
    """The documented demand, lanes by weeks by products."""
    lanes, stores = np.arange(len(views)), views["store"].argmax(axis=1)
    level, *slopes, elasticity = (truth[name][lanes, stores][:, None] for name in COEFFICIENTS)
    now = np.array([rules.week_of(view) for view in views])
    dates = CALENDAR[(now[:, None] + np.arange(WEEKS) - HISTORY) % CYCLE]
    drift = sum(slope * dates[:, :, [index]] for index, slope in enumerate(slopes))
    return np.exp((level + drift + elasticity * views["prices"]).clip(-1, 6))


@pytest.mark.parametrize("instance", [0, 10**9 + 1])
def test_sales_are_overdispersed_counts_about_the_demand(instance):
    _, views, truth = worlds("Sales", 1000, instance=instance)
    means, shown = mean_sales(views, truth), views["shown"][:, None].repeat(HISTORY, axis=1) > 0
    past = unscaled(views["sales"])[shown], means[:, :HISTORY][shown]
    for sales, mean in (past, (truth["future"], means[:, HISTORY:])):
        scores = (sales - mean) / np.sqrt(mean + mean**2 / DISPERSION)
        assert scores.mean() == pytest.approx(0, abs=0.02)
        assert scores.std() == pytest.approx(1, abs=0.02)
    assert 15 < np.median(truth["future"]) < 35


def test_only_some_products_are_shown_and_the_stores_take_turns():
    _, views, _ = worlds("Sales", 100, instance=7)
    hidden = views["shown"] == 0
    assert (views["shown"].sum(axis=1) == rules.SHOWN).all()
    assert not views["sales"].swapaxes(1, 2)[hidden].any()
    assert not views["prices"][:, :HISTORY].swapaxes(1, 2)[hidden].any()
    assert (views["store"].argmax(axis=1) == 7 % STORES).all()


def test_the_observation_tells_the_week():
    envs, views, _ = worlds("Sales", 3000, instance=5)
    weeks = (envs.lanes.domain.states["opening"] + 5) % CYCLE
    assert len(set(weeks)) == CYCLE
    assert [rules.week_of(view) for view in views] == weeks.tolist()


def test_clusters_share_their_slopes():
    _, _, truth = worlds("Sales", 20)
    for lane in range(20):
        groups = truth["store_cluster"][lane][:, None] + 2 * truth["product_cluster"][lane]
        for name in COEFFICIENTS[1:]:
            pairs = set(zip(groups.ravel(), truth[name][lane].ravel(), strict=True))
            assert len(pairs) == len(set(groups.ravel())) == len(set(truth[name][lane].ravel()))


def test_a_drift_changes_trends_prices_and_products_and_keeps_the_rest():
    first, second = (worlds("Sales", 200, concept)[2] for concept in (0, 1))
    changed = {name: (first[name] != second[name]).any(axis=1) for name in COEFFICIENTS}
    for name in ("growth", "elasticity"):
        assert 0.3 < changed[name].mean() < 0.6
    assert 0.1 < (first["product_cluster"] != second["product_cluster"]).mean() < 0.2
    assert 0.2 < 1 - np.any(list(changed.values()), axis=0).mean() < 0.5


def test_reward_is_one_minus_the_weighted_absolute_error_and_floored():
    envs, _, truth = worlds("Sales", 100)
    actual, rng = truth["future"], np.random.default_rng(0)
    forecasts = (actual * rng.uniform(0, np.linspace(1, 6, 100)[:, None, None], actual.shape)).clip(
        0, MOST_SALES
    )
    errors = np.abs(forecasts - actual).sum(axis=(1, 2)) / actual.sum(axis=(1, 2))
    assert errors.min() < 1 < errors.max()
    assert envs.step(rules.to_action(forecasts))[1] == pytest.approx((1 - errors).clip(0), abs=1e-3)


@pytest.mark.parametrize(
    ("first", "later", "units"),
    [(0, 0, (31, 31)), (0, 0.6, (31, 63)), (-1, -1, (0, 0)), (1, 1, (1023, 1023))],
)
def test_an_action_is_a_level_and_changes_from_it(first, later, units):
    forecast = np.empty((HORIZON, PRODUCTS), np.float32)
    rules.to_units(np.float32([first, *[later] * (HORIZON - 1)]).repeat(PRODUCTS), forecast)
    assert forecast[[0, -1], 3] == pytest.approx(units, abs=1e-2)


def test_feedback_is_the_nearest_week_alone():
    envs, views, truth = worlds("Sales", 10)
    info = envs.step(np.zeros(envs.action_space.shape))[-1]
    assert not views["actual"].any()
    assert info["target_mask"].tolist() == [[1] * PRODUCTS + [0] * 4 * PRODUCTS] * 10
    perfect = rules.to_action(truth["future"])
    assert info["target"] == pytest.approx(perfect * info["target_mask"], abs=1e-6)
