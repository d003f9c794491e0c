import itertools

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

import clenvs
from clenvs.agents.scripted.one_step import recall
from clenvs.agents.scripted.spectrum.model import best_marks
from tests.one_step import NAMES, play

LANE = np.zeros(1, np.int64)


class Level(recall.Model):
    """A number seen with unit noise. A belief is its total and its count."""

    def prior(self):
        return np.float32([0, 1e-4])

    def evidence(self, observations):
        return observations

    def absorb(self, beliefs, evidence, rows):
        means, variances = beliefs[:, 0] / beliefs[:, 1], 1 + 1 / beliefs[:, 1]
        beliefs += np.column_stack([evidence[rows], np.ones(len(rows))])
        return -0.5 * ((evidence[rows] - means) ** 2 / variances + np.log(variances))

    def loosen(self, beliefs):
        return np.tile(self.prior(), (len(beliefs), 1))

    def decide(self, beliefs, evidence):
        return beliefs


class Learner(recall.Recalling):
    model = Level()

    def __init__(self, **switches):
        super().__init__(spaces.Box(-1, 1), spaces.Box(-1, 1), [0], **switches)

    def meet(self, values):
        for value in values:
            self.learn(clenvs.Step(None, None, None, np.array([value]), True, False, {}), LANE)
        return self

    def behind(self, value):
        """The total and the count of the remembered values that it would pool this one with."""
        total, count = self.act(np.array([value]), {}, LANE)[0]
        return round(total - value), round(count - 1)


def test_it_keeps_concepts_apart_and_recalls_them():
    learner = Learner().meet([10] * 20 + [30] * 5 + [10] * 5)
    assert [learner.behind(value) for value in (10, 30, 70)] == [(250, 25), (150, 5), (0, 0)]


def test_noise_founds_no_concept():
    learner = Learner().meet(np.random.default_rng(0).normal(size=500))
    assert learner.behind(0)[1] == 500


def test_the_concept_longest_out_of_use_gives_way():
    values = [20 * n for n in range(recall.CONCEPTS + 1)]
    learner = Learner().meet(np.repeat([*values[:-1], values[0], values[-1]], 3))
    assert [learner.behind(value)[1] for value in values] == [6, 0, *[3] * (recall.CONCEPTS - 1)]


def test_dormant_concepts_cost_nothing_while_the_leader_predicts_well(monkeypatch):
    learner, tried = Learner().meet(np.repeat([0, 20, 40, 60, 80], 10)), []
    absorb = learner.model.absorb
    monkeypatch.setattr(
        learner.model, "absorb", lambda *args: tried.append(len(args[0])) or absorb(*args)
    )
    learner.meet([80])
    assert tried == [2]
    learner.meet([20])
    assert tried == [2, 2, 4]


def test_without_drift_handling_everything_is_pooled():
    assert Learner(handles_drift=False).meet([10] * 20 + [30] * 5).behind(30) == (350, 25)


@pytest.mark.parametrize("span", [1, 3])
def test_with_a_span_just_the_last_instances_are_remembered(span):
    learner, values = Learner(span=span), [2**n for n in range(9)]
    for met, value in enumerate(values, 1):
        latest = values[:met][-span:]
        assert learner.meet([value]).behind(0) == (sum(latest), len(latest))


def test_restoring_forgets_later_concepts_and_acting_changes_nothing():
    learner = Learner().meet([10] * 4)
    state = learner.snapshot()
    for _ in range(2):
        learner.meet([30] * 4 + [10]).restore(state)
        assert [learner.behind(value) for value in (10, 30, 10)] == [(40, 4), (0, 0), (40, 4)]


def test_a_bad_switch_is_refused():
    with pytest.raises(clenvs.ConfigError, match="span must be a whole number from 1"):
        Learner(span=0)


@pytest.mark.parametrize("name", NAMES)
def test_the_reference_agents_learn_and_fail_as_they_should(name):
    schedule = [{"concept": concept, "instances": 25} for concept in (0, 1, 0)]
    rewards = {}
    for agent in ("heuristic", "adaptive", "stubborn", "forgetful", "oracle"):
        envs = gym.make_vec(f"CL/{name}-v0", 16, schedule=schedule)
        envs.reset(seed=0)
        player = clenvs.make_agent(agent, envs)
        rewards[agent] = np.array([play(envs, player) for _ in range(75)])

    def normalized(agent, span):
        own, floor, ceiling = (
            rewards[each][span].mean() for each in (agent, "heuristic", "oracle")
        )
        return (own - floor) / (ceiling - floor)

    whole, drifted, returned = slice(None), slice(25, 50), slice(50, 60)
    for agent in ("adaptive", "stubborn", "forgetful"):
        assert np.array_equal(rewards[agent][0], rewards["heuristic"][0])
    assert 0.5 < normalized("adaptive", whole) < 0.9
    assert normalized("adaptive", drifted) > normalized("stubborn", drifted) + 0.05
    assert normalized("adaptive", returned) > normalized("forgetful", returned) + 0.1
    assert normalized("adaptive", returned) > normalized("adaptive", slice(25, 35)) + 0.1


def test_spectrum_picks_the_best_of_all_sets_of_marks():
    chances = np.random.default_rng(0).random((20, 8)).astype(np.float32) ** 3
    every = np.array(list(itertools.product([0, 1], repeat=8)))
    for own, marks in zip(chances, best_marks(chances), strict=True):
        overlaps = every @ own / (every.sum(axis=1) + (1 - every) @ own)
        assert marks.tolist() == every[overlaps.argmax()].tolist()
