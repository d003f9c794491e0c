import pickle

import numpy as np
import pytest
import torch
from gymnasium import spaces

import clenvs
from clenvs.agents.neural.networks import each
from clenvs.agents.neural.remedies import experts_scores as scoring
from clenvs.agents.neural.remedies.base import Remedy
from clenvs.agents.neural.remedies.experts_gate import Gate
from clenvs.core.agent.factory import AgentFactory
from clenvs.evaluation.play.env_config import EnvConfig
from clenvs.evaluation.play.player import Player

LANES, PHASE = 16, 40


class Keys(clenvs.Domain):
    """A cue asks for a key, and concepts disagree on every cue. ``lit`` ones show themselves.

    The second step shows the first one's action, so what is observed changes as a policy does.
    """

    observation_space = spaces.Box(0.0, 1.0, (12,))
    action_space = spaces.Discrete(4)
    max_steps = 2

    def __init__(self, lit=False):
        self.lit = lit

    def make_concept(self, world, concept, rng):
        return {"concept": concept}

    def begin(self, parameters, rng):
        self.concept, self.cue, self.seen = parameters["concept"], rng.integers(4), np.zeros(12)
        self.seen[self.cue], self.seen[4 + self.concept] = 1, self.lit
        return self.seen.copy()

    def step(self, action):
        done, self.seen[8 + action] = self.seen[8:].any(), 1
        return self.seen.copy(), float(action == (self.cue + self.concept) % 4), done


class Colours(clenvs.Domain):
    """A dot in a picture, whose colour is the concept's."""

    observation_space = spaces.Box(0, 255, (8, 8, 3), np.uint8)
    action_space = spaces.Box(-1.0, 1.0, (2,))
    max_steps = 1

    def make_concept(self, world, concept, rng):
        return {"colour": concept}

    def begin(self, parameters, rng):
        self.picture = np.zeros((8, 8, 3), np.uint8)
        self.picture[*rng.integers(8, size=2), parameters["colour"]] = 255
        return self.picture

    def step(self, action):
        return self.picture, 0.0, True


KEYS, COLOURS = "Toy/Keys-v0", "Toy/Hues-v0"
clenvs.register(KEYS, Keys)
clenvs.register(COLOURS, Colours)


def player(name, concepts, seeds=(0, 1), lit=False, **kwargs):
    schedule = [{"concept": concept, "instances": PHASE} for concept in concepts]
    config = EnvConfig(KEYS, {"schedule": schedule, "lit": lit}, lanes=LANES)
    settings = {"n_steps": 2, "learning_rate": 0.01, "gamma": 0, "hidden": [32], "device": "cpu"}
    factory = AgentFactory(name, KEYS, {"remedies": ["experts"], **settings, **kwargs})
    return Player(config, factory, np.array(seeds))


def play(player, start, stop):
    """Rewards, as instances by worlds."""
    return np.array([player.play(k)[0].reshape(-1, LANES).mean(1) for k in range(start, stop)])


def gate(player):
    return Gate(*player.agent.population.networks["gate"])


@pytest.mark.parametrize(("name", "own"), [("pqn", {}), ("batch-ppo", {"ent_coef": 0.3})])
def test_a_return_goes_better_than_without_it(name, own):
    concepts = 0, 1, 0, 1
    experts, plain = (
        play(player(name, concepts, remedies=remedies, **own), 0, 4 * PHASE).reshape(4, PHASE, -1)
        for remedies in (["experts"], [])
    )
    assert experts[2:, :10].mean() > plain[2:, :10].mean() + 0.4


@pytest.mark.parametrize("name", ["pqn", "batch-ppo"])
def test_a_world_that_stays_has_one_expert_and_plays_as_without(name):
    experts, plain = (
        player(name, [0] * 3, learning_rate=0.003, remedies=each) for each in (["experts"], [])
    )
    assert np.array_equal(play(experts, 0, 3 * PHASE), play(plain, 0, 3 * PHASE))
    assert gate(experts).experts.tolist() == [1, 1]


@pytest.mark.parametrize(
    ("max_experts", "expected"), [(6, [0, 1, 0, 2, 1]), (2, [0, 1, 0, 1, 0]), (1, [0] * 5)]
)
def test_inputs_alone_tell_concepts_apart_and_the_idlest_expert_makes_room(max_experts, expected):
    remedies = [{"name": "experts", "max_experts": max_experts}]
    # A network that stays at 0 has the same loss under every expert.
    playing = player("pqn", (0, 1, 0, 2, 1), [0], lit=True, learning_rate=0, remedies=remedies)
    used = []
    for phase in range(5):
        play(playing, phase * PHASE, (phase + 1) * PHASE)
        used.append(gate(playing).current.item())
    assert used == expected


def test_the_expert_that_is_left_learns_nothing_while_it_is_doubted():
    playing = player("pqn", (0, 1), [0], True, remedies=[{"name": "experts", "threshold": 10}])
    play(playing, 0, PHASE)
    for instance in range(PHASE, PHASE + 5):
        play(playing, instance, instance + 1)
        if gate(playing).surprise.max() > 2.5:
            break
    doubted = each(playing.agent.population.networks, torch.clone)
    assert gate(playing).current.item() == 0
    assert not torch.equal(doubted["saved"][-1][:, 0], doubted["biases"][-1])
    play(playing, instance + 1, 2 * PHASE)
    assert gate(playing).current.item() != 0
    saved = playing.agent.population.networks["saved"]
    assert torch.equal(saved[-1][:, 0], doubted["saved"][-1][:, 0])


def test_a_world_plays_alike_in_any_batch_and_from_a_pickled_snapshot():
    concepts = 0, 1, 0
    alone = play(player("pqn", concepts, [1]), 0, 100)
    many = player("pqn", concepts)
    first = play(many, 0, PHASE + 2)  # the drift is suspected, and not yet certain
    state = pickle.loads(pickle.dumps(many.agent.snapshot()))
    rest = play(many, PHASE + 2, 100)
    assert np.concatenate([first, rest])[:, 1:] == pytest.approx(alone)
    many.agent.restore(state, LANES + np.arange(LANES))
    assert (play(many, PHASE + 2, 100) == rest).all(0).tolist() == [False, True]


def test_it_tells_pictures_apart_beside_other_remedies():
    schedule = [{"concept": concept, "instances": 20} for concept in (0, 1, 0)]
    own = {"n_steps": 1, "remedies": ["replay", "experts", "ewc"], "device": "cpu"}
    result = clenvs.evaluate(
        COLOURS, "batch-ppo", 1, lanes=LANES, env_kwargs={"schedule": schedule}, agent_kwargs=own
    )
    assert result.logs["expert"][0, 19::20].tolist() == [0, 1, 0]


def test_remedies_are_told_which_rows_begin_an_episode():
    class Checks(Remedy):
        def after_update(self, update):
            seen.append(torch.equal(update.first[..., 0], 1 - update.inputs[..., 8:].sum(2)))

    seen = []
    play(player("pqn", [0], n_steps=3, remedies=[Checks]), 0, 8)
    assert seen == [True] * 5


def test_a_gaussian_pools_its_samples_and_skips_an_empty_one():
    rows, gaussian = torch.tensor([[[1.0], [3.0], [5.0], [11.0]]]), torch.zeros(1, 3, 1)
    for chosen in ([1.0, 1, 0, 0], [0.0, 0, 0, 0], [0.0, 0, 1, 1]):
        scoring.track(gaussian, scoring.Sample.of(rows, torch.tensor(chosen).view(1, 4, 1)), 10)
    assert gaussian.flatten().tolist() == [5, 14, 2]


def test_one_outlier_is_no_drift_and_two_are():
    gate = Gate(*(t.clone() for t in Gate.start(torch.zeros(2), 3)))
    usual = torch.tensor([[0.0, 0], [1, 1], [30, 30]]).expand(2, 3, 2)
    for losses in ([0, 0], [1e6, 1e6], [0, 1e6]):
        scores = torch.tensor([[[loss, 0.0]] for loss in losses])
        gate.weigh(scores, usual, torch.ones(2, 2))
        verdict = gate.choose(5)
    assert verdict.adds.tolist() == [False, True]
    assert gate.current.tolist() == [0, 1]
