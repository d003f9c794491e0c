"""Metrics, probes, plots and scores when every world has a schedule of its own."""

import gymnasium as gym
import numpy as np
import pytest

import clenvs
from clenvs import Phase, Schedule
from clenvs.evaluation.stats.curves import aligned, curves_of
from clenvs.wrappers import RecordLifetime, StatelessReset
from tests.toys import DOORS, BatchLatest, Latest, own_loop

RANDOM = {"timing": "random"}


@pytest.mark.parametrize("agent", [Latest, BatchLatest])
@pytest.mark.parametrize("wrappers", [None, [gym.wrappers.RecordEpisodeStatistics]])
@pytest.mark.parametrize("schedule", ["default", "gradual", "revisits"])
def test_each_world_is_scored_as_if_its_draw_had_been_the_schedule(agent, wrappers, schedule):
    options = {"probes": 2, "wrappers": wrappers}
    result = clenvs.evaluate(
        DOORS, agent, 3, env_kwargs={**RANDOM, "schedule": schedule}, **options
    )
    assert len({str(own.phases) for own in result.schedules}) == 3
    for row, own in enumerate(result.schedules):
        alone = clenvs.evaluate(DOORS, agent, [row], env_kwargs={"schedule": own}, **options)
        for name in ("stateful", "stateless", "oracle", "concepts", "retention", "untrained"):
            assert np.array_equal(getattr(result, name)[row], getattr(alone, name)[0]), name
        for metric in result.metrics.keys() - {"recall"}:
            # Some metrics need more phases than a schedule has.
            samples = (each.samples(metric) or () for each in (result, alone))
            for found, expected in zip(*samples, strict=True):
                assert found is expected or found[row] == pytest.approx(expected[0]), metric
        assert result.total_costs["steps"][row] == alone.total_costs["steps"][0]


def test_recall_is_stability_minus_sample_efficiency():
    result = clenvs.evaluate(DOORS, Latest, 16, env_kwargs={**RANDOM, "schedule": "revisits"})
    expected = result.stability.mean - result.sample_efficiency.mean
    assert result.recall.mean == pytest.approx(expected)
    assert result.recall.low < 0 < result.recall.high  # it keeps no record of past concepts
    assert clenvs.evaluate(DOORS, Latest, 16, env_kwargs={"schedule": "abrupt"}).recall is None
    assert clenvs.evaluate(DOORS, "oracle", 16).recall == pytest.approx((0, 0, 0))


def test_recall_is_compared_world_by_world():
    ours, theirs = (clenvs.evaluate(DOORS, a, 32, env_kwargs=RANDOM) for a in (Latest, "random"))
    lead = clenvs.compare(ours, theirs, "recall")
    assert lead.mean == pytest.approx(ours.recall.mean - theirs.recall.mean)


def test_curves_line_up_on_the_drifts():
    keywords = {**RANDOM, "noise": 0.0, "schedule": [Phase(c, 12) for c in (0, 1, 2, 3)]}
    curve = curves_of(clenvs.evaluate(DOORS, Latest, 16, env_kwargs=keywords))["stateful"]
    misses = curve.instances[curve.mean < 1].astype(int)
    assert misses.tolist() == [0, 12, 24, 36]


def test_returns_meet_returns():
    schedule = Schedule([Phase(0, 2), Phase(1, 2), Phase(0, 2), Phase(2, 2)])
    own = Schedule([Phase(0, 3), Phase(1, 1), Phase(2, 2), Phase(0, 2)])
    assert aligned(own, schedule).tolist() == [0, 1, 3, -1, 6, 7, 4, 5]


@pytest.mark.parametrize("keywords", [RANDOM, {"salt": "pepper"}, {**RANDOM, "salt": "pepper"}])
def test_a_users_loop_is_scored_alike_and_only_on_its_own_terms(keywords):
    records = []
    for stateful in (True, False):
        env = gym.make(DOORS, **keywords)
        agent = clenvs.make_agent(Latest, env, 2)
        records.append(RecordLifetime(env if stateful else StatelessReset(env, agent)))
        own_loop(records[-1], agent, 2)
    expected = clenvs.evaluate(DOORS, Latest, [2], env_kwargs=keywords)
    assert clenvs.score(DOORS, *records, env_kwargs=keywords).metrics == expected.metrics
    with pytest.raises(clenvs.ConfigError, match=f"another {next(iter(keywords))}"):
        clenvs.score(DOORS, *records)


def test_a_stateless_arm_in_fresh_worlds_must_drift_when_the_stateful_one_does():
    def played(env):
        own_loop(record := RecordLifetime(env), clenvs.make_agent(Latest, env, 2), 2)
        return record

    keywords = {**RANDOM, "world": 5}
    stateful = played(gym.make(DOORS, **keywords))
    aligned = played(StatelessReset(gym.make(DOORS, **keywords)))
    assert clenvs.score(DOORS, stateful, aligned, env_kwargs=keywords).gain.mean > 0
    apart = played(gym.make(DOORS, **RANDOM, world="fresh"))
    with pytest.raises(clenvs.ConfigError, match="drifted at other times"):
        clenvs.score(DOORS, stateful, apart, env_kwargs=keywords)


@pytest.mark.parametrize("other", [{}, {"salt": "paprika"}, {"salt": "pepper", **RANDOM}])
def test_other_salts_and_timings_are_not_compared(other):
    ours = clenvs.evaluate(DOORS, Latest, 2, env_kwargs={"salt": "pepper"})
    with pytest.raises(clenvs.ConfigError) as refusal:
        clenvs.compare(ours, clenvs.evaluate(DOORS, Latest, 2, env_kwargs=other))
    assert "pepper" not in f"{refusal.value} {ours} {ours.to_dict()} {vars(ours.terms)}"
