import gymnasium as gym
import numpy as np
import pytest

import clenvs
from clenvs.agents.scripted.database import analysts, reading, schemas
from clenvs.domains.database import naming, questions, surveys, wording
from clenvs.domains.database.subjects import SUBJECTS
from clenvs.domains.parts.sql.result import Result

NUMERIC, TEXT = "CL/Database-v0", "CL/DatabaseText-v0"
ONE_QUERY = 1 - 1 / 15


def phases(*concepts, instances=20):
    return {"schedule": [{"concept": concept, "instances": instances} for concept in concepts]}


def lifetime(id, name, seed=0, **keywords):
    rewards = []
    with gym.make(id, **keywords) as env:
        agent = clenvs.make_agent(name, env, seed)
        for instance in range(len(env.unwrapped.schedule)):
            seen, info = env.reset(seed=None if instance else seed)
            done = False
            while not done:
                action = agent.act(seen, info)
                after, reward, done, truncated, info = env.step(action)
                agent.learn(clenvs.Step(seen, action, reward, after, done, truncated, info))
                seen = after
            rewards.append(reward)
    return np.array(rewards)


def test_the_oracle_solves_every_instance_before_and_after_each_drift():
    """Its SQL and the NumPy behind the true answers share nothing but the records."""
    for seed in range(12):
        assert (
            lifetime(NUMERIC, "oracle", seed, **phases(0, 1, 2, instances=5)) == ONE_QUERY
        ).all()


def test_the_heuristic_is_always_right_and_needs_a_few_queries():
    rewards = np.array([lifetime(NUMERIC, "heuristic", seed, **phases(0, 1)) for seed in range(3)])
    assert 1 - 7 / 15 <= rewards.min() < rewards.max() <= 1 - 3 / 15


def test_the_oracle_earns_the_same_reward_in_text():
    numeric, text = (lifetime(id, "oracle", **phases(0, 1, instances=12)) for id in (NUMERIC, TEXT))
    assert np.array_equal(numeric, text)


def queries(name, seed=0, **keywords):
    """The queries that each instance took in text. A wrong answer counts as all 15."""
    return np.rint(15 * (1 - lifetime(TEXT, name, seed, **keywords))).astype(int)


@pytest.mark.parametrize("seed", range(4))
def test_in_text_the_heuristic_is_always_right_with_two_queries(seed):
    assert (queries("heuristic", seed, **phases(0, 1, 2, instances=8)) == 2).all()


def test_in_text_adaptive_pays_for_a_migration_once_and_is_never_wrong():
    for seed in range(3):
        used = queries("adaptive", seed, **phases(0, 1, 0, 2, instances=6)).reshape(4, -1)
        assert used[0, 0] == 2
        assert (used[:, 1:] == 1).all()
        assert used.max() <= 4


def test_in_text_adaptive_recalls_the_schema_that_explains_a_failure():
    used = queries("adaptive", **phases(*[0, 1] * 15, instances=1))
    assert used[2:].max() == 2


def test_in_text_only_adaptive_gains_and_without_memory_it_is_the_heuristic():
    heuristic, adaptive = (
        clenvs.evaluate(TEXT, name, 2, env_kwargs=phases(0, 1, instances=4))
        for name in ("heuristic", "adaptive")
    )
    assert heuristic.gain.mean == 0 < adaptive.gain.mean
    assert np.array_equal(adaptive.stateless, heuristic.stateful)


def test_in_text_the_schema_of_another_world_costs_queries_but_no_answer():
    assert queries("adaptive", world="fresh", **phases(0, instances=16)).max() == 3


@pytest.mark.parametrize("name", ["heuristic", "adaptive"])
def test_in_text_a_schema_query_that_was_stopped_is_sent_again(name):
    with gym.make(TEXT) as env:
        agent, (question, info) = clenvs.make_agent(name, env), env.reset(seed=0)
    stopped = f"{Result.failed('The query was stopped.').text}\n\n{question}"
    assert agent.act(question, info) == agent.act(stopped, info) == schemas.QUERY


def test_adaptive_learns_notices_a_migration_and_recalls_a_rollback():
    heuristic, adaptive, stubborn, forgetful = (
        np.mean(
            [lifetime(NUMERIC, name, seed, **phases(0, 1, 0, 1)) for seed in range(3)], 0
        ).reshape(4, -1)
        for name in ("heuristic", "adaptive", "stubborn", "forgetful")
    )
    assert adaptive[0, 0] == heuristic[0, 0]
    assert adaptive[:, 10:].mean() > 0.9 > forgetful[:, 10:].mean() > heuristic.mean()
    assert stubborn[1].mean() < 0.6 < adaptive[1].mean()
    assert adaptive[3, 5:].mean() > adaptive[1, 5:].mean()


def test_adaptive_checks_the_tables_while_migrations_come_thick_and_fast():
    rewards = lifetime(NUMERIC, "adaptive", **phases(*[0, 1] * 20, instances=1))
    assert (rewards[10:] == 0).sum() <= 1


def test_adaptive_keeps_notes_on_a_bounded_number_of_schemas():
    analyst = analysts.Recaller()
    for number in range(100):
        analyst.begin()
        analyst.take({surveys.LISTING: (number,)})
    assert list(analyst.schemas) == [(number,) for number in range(100 - analysts.SCHEMAS, 100)]


@pytest.mark.parametrize("subject", range(len(SUBJECTS)))
def test_every_wording_is_read_back_as_its_question(subject):
    rng = np.random.default_rng(subject)
    for _ in range(300):
        question, _ = questions.draw_question(0, rng)
        text = wording.phrase(question, SUBJECTS[subject], rng)
        assert reading.read_question(text) == (subject, question), text


@pytest.mark.parametrize("subject", range(len(SUBJECTS)))
def test_every_style_is_recognised_from_the_tables_that_all_worlds_have(subject):
    always = [0, 5, 10, *range(naming.DIMENSION, naming.LOOKUP), naming.STAFF, naming.LOG]
    for style in range(len(naming.STYLES)):
        rows = tuple((naming.naming_of(subject, style).tables[slot],) for slot in always)
        assert reading.read_style(subject, Result(("name",), rows)) == style
