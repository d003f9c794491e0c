import os
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest

import clenvs
from clenvs.agents.scripted.database.analysts import informed
from clenvs.domains.database import drafts, observation, questions, rules, surveys, warehouse
from clenvs.domains.database.answers import is_right
from clenvs.domains.database.world import layout_of

ID = "CL/Database-v0"


def answered(question, believed, actual, **overrides):
    """A desk after the query that is right for one layout has run on another."""
    desk, told = rules.Desk(question), believed.parameters()
    while desk.choice:
        desk.choose(informed(observation.decode(observation.encode(desk)), told))
    desk.draft |= overrides
    desk.record(rules.RUN, warehouse.run(actual, desk.sql(rules.RUN, actual.naming)), actual.naming)
    return desk


def test_after_a_migration_old_queries_fail_or_mislead_or_still_work():
    rng, fates = np.random.default_rng(0), []
    for world in range(3):
        for _ in range(30):
            question, answer = questions.draw_question(world, rng)
            desk = answered(question, layout_of(world, 0), layout_of(world, 1))
            fates.append((desk.outcome, is_right(desk.value, answer)))
    for fate in [(rules.FAILED, False), (rules.FOUND, False), (rules.FOUND, True)]:
        assert fates.count(fate) >= 10


def test_each_quirk_spoils_a_query_that_ignores_it():
    layout = layout_of(0, 0)
    [stale] = layout.stale
    ignored = [(stale.fact, {"table": stale.table})]
    for fact in layout.live:
        ignored += [(fact.fact, {"unit": 0})] * fact.cents
        ignored += [(fact.fact, {"deleted": 0})] * (fact.deleted > 0)
        ignored += [(fact.fact, {"distinct": 0})] * fact.duplicated
    for fact, mistake in ignored:
        question = questions.Question(fact, questions.TOTAL, 0, attribute=0, value=0)
        answer = questions.true_answer(0, question)
        assert is_right(answered(question, layout, layout).value, answer)
        careless = answered(question, layout, layout, **mistake)
        assert (careless.outcome, is_right(careless.value, answer)) == (rules.FOUND, False)


def test_a_profile_reveals_the_clock_the_unit_and_duplicates():
    layout = layout_of(0, 0)

    def profile(fact, *column):
        survey = surveys.Survey(surveys.PROFILE, 5 * fact.fact + fact.table, *column)
        return survey.read(warehouse.run(layout, survey.sql(layout.naming)), layout.naming)

    for fact in layout.live:
        assert (profile(fact)[2] < 1) == fact.duplicated
        assert (profile(fact, fact.money)[1] == surveys.WHOLE) == fact.cents
        assert round(13 * profile(fact, 6 + fact.date)[0]) == [0, 9, 12][fact.clock]


def test_only_queries_spend_the_budget_and_the_last_ends_the_instance():
    env = gym.make(ID)
    for seed in range(2):
        _, info = env.reset(seed=seed)
        runs, done = 0, False
        while not done:
            action = next(each for each in np.flatnonzero(info["action_mask"]) if each > 3)
            seen, reward, done, truncated, info = env.step(action)
            runs += action == rules.RUN
            assert observation.decode(seen).used == runs
        assert (runs, reward, truncated) == (15, 0.0, False)
        assert seen[observation.PARTS["right"]] == -1
        assert seen[observation.PARTS["truth"]] > 0


def test_before_any_query_nothing_shows_the_concept():
    """Not the masks either: they narrow only by what a query has shown."""
    envs = [gym.make(ID, schedule=[{"concept": c, "instances": 9}]) for c in (0, 1)]
    rng = np.random.default_rng(0)
    for instance in range(8):
        steps = [env.reset(seed=0, options={"instance": instance}) for env in envs]
        while not steps[0][-1]["action_mask"][rules.RUN]:
            assert np.array_equal(steps[0][0], steps[1][0])
            assert np.array_equal(steps[0][-1]["action_mask"], steps[1][-1]["action_mask"])
            legal = np.flatnonzero(steps[0][-1]["action_mask"])
            action = rng.choice(legal[legal >= rules.OPTIONS.start])
            steps = [env.step(action) for env in envs]


def test_a_listing_narrows_the_tables_to_those_that_exist():
    env = gym.make(ID)
    seen, before = env.reset(seed=0)
    after = env.step(surveys.LIST)[-1]
    layout, fact = (
        layout_of(env.unwrapped.truth()["world"], 0),
        observation.decode(seen).question.fact,
    )
    existing = {each.table for each in layout.live + layout.stale if each.fact == fact}
    assert before["action_mask"].sum() == 1 + drafts.CHOICES["table"]
    assert set(np.flatnonzero(after["action_mask"]) - rules.FIRST["table"]) == existing


def test_caches_change_nothing(monkeypatch):
    def play():
        env = gym.make(ID)
        agent, trace = clenvs.make_agent("random", env), []
        seen, info = env.reset(seed=0)
        for _ in range(150):
            seen, _, done, _, info = env.step(agent.act(seen, info))
            trace.append((seen.tobytes(), env.unwrapped.lanes.domain.describe(0)))
            if done:
                seen, info = env.reset()
        return trace

    first = play()
    assert play() == first
    warehouse._OPEN.clear()
    monkeypatch.setattr(warehouse._RESULTS, "get", lambda key: None)
    assert play() == first


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_queries_and_exits_cleanly():
    program = """
import os
from clenvs.domains.database import warehouse, world
ask = lambda sql: warehouse.run(world.layout_of(0, 0), sql).rows
ask("SELECT 1")
if child := os.fork():
    assert os.waitpid(child, 0)[1] == 0
else:
    assert len(warehouse._INHERITED) == 1
assert ask("SELECT 2") == (("2",),)
"""
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", program], check=True, env=env)
