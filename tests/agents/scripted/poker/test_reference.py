import pickle

import gymnasium as gym
import numba
import numpy as np
import pytest
from numpy.lib.recfunctions import repack_fields
from scipy import stats

import clenvs
from clenvs.agents.scripted.poker import belief, evidence, library, planner, vectors
from clenvs.domains.poker import observation, opponent, rules, world
from clenvs.domains.poker.tables import TABLES

ID = "CL/Poker-v0"


def play(name, worlds=192, told=lambda truth: truth, **keywords):
    """Rewards, worlds by hands."""
    envs = gym.make_vec(ID, worlds, autoreset_mode="disabled", **keywords)
    lanes, agent = envs.lanes, clenvs.make_agent(name, envs)
    envs.reset(seed=0)
    rewards = np.zeros((worlds, len(envs.schedule)))
    for number in range(rewards.shape[1]):
        lanes.jump(playing := lanes.all, number)
        agent.tell(told(lanes.domain.parameters(playing)))
        while len(playing):
            seen = lanes.domain.observe(playing)
            actions = agent.act(seen, {}, playing)
            assert lanes.action_mask(playing)[np.arange(len(playing)), actions].all()
            _, rewards[playing, number], done, cut, _ = lanes.play(playing, actions)
            after = lanes.domain.observe(playing)
            agent.learn(clenvs.Step(seen, actions, None, after, done, cut, {}), playing)
            playing = playing[~done]
    return rewards


def beats(ahead, behind):
    return stats.ttest_rel(ahead.mean(1), behind.mean(1), alternative="greater").pvalue < 0.01


def phases(*concepts, hands=60):
    return [{"concept": concept, "instances": hands} for concept in concepts]


def test_the_agents_rank_as_they_should():
    keywords = {"schedule": phases(0, 1, 0), "runouts": 8}
    names = ["oracle", "adaptive", "stubborn", "forgetful", "heuristic"]
    oracle, adaptive, stubborn, forgetful, heuristic = (play(n, **keywords) for n in names)
    assert beats(oracle, adaptive)
    assert beats(adaptive[:, 60:120], stubborn[:, 60:120])
    assert beats(adaptive, forgetful)
    assert beats(forgetful, heuristic)
    assert heuristic.mean() > 0


def test_what_beats_one_opponent_loses_to_another():
    def opposite(truth):
        return {name: -trait for name, trait in truth.items()}

    assert play("oracle", told=opposite, schedule=phases(0)).mean() < 0


def test_adaptive_with_empty_memory_is_the_heuristic():
    adaptive, heuristic = (
        play(n, 512, schedule=phases(0, hands=1)) for n in ("adaptive", "heuristic")
    )
    assert (adaptive == heuristic).all()


def test_a_remembered_decision_is_the_one_that_a_search_finds():
    envs, plan = gym.make_vec(ID, 128), library.library().prior.copy()
    seen, _ = envs.reset(seed=0)
    envs.action_space.seed(0)
    for _ in range(30):
        remembered = planner.decide(plan, np.zeros(128, int), seen)
        blank = plan.repeat(128)
        blank["decisions"] = 0
        assert (remembered == planner.decide(blank, np.arange(128), seen)).all()
        seen, *_ = envs.step(envs.action_space.sample())
    assert np.count_nonzero(plan["decisions"]) > 100
    planner.solve(plan[0])
    assert not plan["decisions"].any()


def test_an_agent_pickled_with_the_plans_of_an_earlier_release_plays_on():
    envs = gym.make_vec(ID, 32)
    seen, _ = envs.reset(seed=0)
    agent = clenvs.make_agent("adaptive", envs)
    expected = agent.act(seen, {}, np.arange(32))
    agent.plans = repack_fields(agent.plans[["policy", "endings"]])
    assert (pickle.loads(pickle.dumps(agent)).act(seen, {}, np.arange(32)) == expected).all()


def test_the_evidence_is_what_the_opponent_did():
    hand, rng = np.zeros(1, rules.HAND)[0], np.random.default_rng(0)
    seen = np.empty(observation.SIZE, np.float32)
    moves = np.empty(evidence.MAX_EVIDENCE, evidence.EVIDENCE)
    for key in range(500):
        rules.deal(hand, key, key % 2, TABLES)
        made = []
        while not hand["over"]:
            nearest = rules.NEAREST[hand["legal"]]
            action = nearest[rng.choice(opponent.MOVES, p=[0.05, 0.5, 0.2, 0.2, 0.05])]
            if hand["turn"] == 1:
                alike = np.flatnonzero(nearest[opponent.MOVES] == action)
                alike = alike[alike > 0] if action != rules.FOLD else alike
                spot = opponent.SPOT[hand["bets"][1], hand["bets"][0]]
                made.append((hand["street"], spot, alike[0], alike[-1]))
            rules.play(hand, action, TABLES)
        observation.encode(hand, 0, 0.0, seen, TABLES)
        gathered = moves[: evidence.gather(seen, moves)].tolist()
        assert gathered == (
            made if hand["counts"].max() <= observation.SLOTS else made[: len(gathered)]
        )


def test_the_likelihoods_point_to_the_true_traits():
    envs, known = gym.make_vec(ID, 64, schedule="stationary"), library.library()
    envs.reset(seed=0)
    logs, rng = np.zeros((64, library.SIZE)), np.random.default_rng(0)
    for _ in range(500):
        seen, _, done, _, _ = envs.step(rng.choice([1, 1, 1, 1, 3, 4, 5], 64))
        hands = np.empty((done.sum(), library.SIZE), np.float32)
        belief.likelihoods(known.chances, seen[done], hands, TABLES)
        logs[done] += np.log(hands)
    for name, guesses in zip(world.TRAITS, known.traits[:, logs.argmax(1)], strict=True):
        assert np.corrcoef(guesses, envs.truth()[name])[0, 1] > 0.6, name


def test_vectors_compute_in_kernels_what_arrays_do():
    def compute(rows):
        mixed = 2 * vectors.load(rows[0]) - vectors.load(rows[1]) * vectors.load(rows[0]) + 1
        mixed += vectors.filled(0.5) + vectors.spread(vectors.load(rows.ravel(), 5), 3)
        vectors.store(rows[1], 3 - mixed)
        return vectors.total(mixed)

    plain, compiled = (
        np.arange(2 * vectors.WIDTH, dtype=np.float32).reshape(2, -1) for _ in range(2)
    )
    assert numba.njit(compute)(compiled) == compute(plain)
    assert (compiled == plain).all()


@pytest.mark.parametrize(
    ("name", "keywords"), [("adaptive", {"hazard": 2}), ("forgetful", {"span": 0})]
)
def test_a_bad_argument_is_refused(name, keywords):
    with pytest.raises(clenvs.ConfigError, match=next(iter(keywords))):
        clenvs.make_agent(name, gym.make(ID), **keywords)
