import gymnasium as gym
import numpy as np
import pytest

import clenvs
from clenvs.agents.scripted.codebase.hard.reference import Lesson
from tests.toys import own_loop

#: Rules to learn, a refactoring with a change of rules, and a return.
SCHEDULE = [clenvs.Phase(0, 12), clenvs.Phase(2, 7), clenvs.Phase(0, 4)]


@pytest.fixture(scope="module")
def env():
    with gym.make("CL/CodebaseHard-v0", schedule=SCHEDULE) as env:
        yield env


def rewards(env, name):
    return np.array(own_loop(env, clenvs.make_agent(name, env, 3), 3))


def test_the_oracle_solves_every_instance(env):
    assert rewards(env, "oracle").min() > 0.95


def test_memory_pays_and_a_return_costs_one_instance(env):
    heuristic, adaptive, stubborn = (rewards(env, n) for n in ("heuristic", "adaptive", "stubborn"))
    first, drifted, returned = np.split(adaptive == 0, [12, 19])
    assert heuristic.mean() < 0.2
    assert first.sum() <= 5
    assert drifted.sum() == 2
    assert returned.tolist() == [True, False, False, False]
    assert not stubborn[12:19].any()


@pytest.mark.parametrize(
    ("name", "believed"),
    [
        ("adaptive", {"log": "news", "errors": "typed", "mark": "tag"}),
        ("forgetful", {"log": "news", "errors": "abort"}),
    ],
)
def test_one_remark_recalls_the_rules_that_went_with_it(env, name, believed):
    agent = clenvs.make_agent(name, env, 3)
    agent.act(*env.reset(seed=3))
    first = {"log": "news", "errors": "typed", "mark": "tag"}
    for rules in (first, {"log": "history"}, {"errors": "abort"}, {"log": "news"}):
        agent.study(Lesson(rules, "", {}))
    assert {rule: key for rules in agent.rule_sets for rule, key in rules.items()} == believed
