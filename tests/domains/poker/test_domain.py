import gymnasium as gym
import numpy as np
import pytest

import clenvs
from clenvs.domains.poker import cards, observation, opponent, rules, world
from clenvs.domains.poker.observation import FIELDS
from clenvs.domains.poker.rules import ALL_IN, CALL, FOLD, HALF_POT, MIN_RAISE, POT
from clenvs.domains.poker.strength import GRADE, GRADES
from clenvs.domains.poker.tables import TABLES

ID = "CL/Poker-v0"


def played(*actions, dealt="As Ad Kh Qh 2h 7h Tc 3s 9d"):
    """A hand in which seat 0 has the button."""
    hand = np.zeros(1, rules.HAND)[0]
    hand["cards"] = cards.parse(dealt)
    rules.start(hand, 0, TABLES)
    for action in actions:
        assert rules.MASKS[hand["legal"], action]
        rules.play(hand, action, TABLES)
    return hand


def view(hand, seat=0):
    seen = np.empty(observation.SIZE, np.float32)
    observation.encode(hand, seat, 0.0, seen, TABLES)
    return seen


@pytest.mark.parametrize(
    ("actions", "bets"),
    [
        ([HALF_POT], [4, 2]),
        ([POT, MIN_RAISE], [6, 10]),
        ([POT, POT, MIN_RAISE], [30, 18]),
        ([POT, CALL, MIN_RAISE], [6, 8]),
        ([POT, CALL, HALF_POT, POT], [36, 12]),
    ],
)
def test_raises_have_their_sizes(actions, bets):
    assert played(*actions)["bets"].tolist() == bets


@pytest.mark.parametrize(
    ("actions", "nearest"),
    [
        ([], [FOLD, CALL, HALF_POT, HALF_POT, POT, ALL_IN]),
        ([CALL, CALL], [CALL, CALL, HALF_POT, HALF_POT, POT, ALL_IN]),
        ([POT, POT, HALF_POT, HALF_POT], [FOLD, CALL, MIN_RAISE, HALF_POT, ALL_IN, ALL_IN]),
        ([POT, POT, POT, POT], [FOLD, CALL, ALL_IN, ALL_IN, ALL_IN, ALL_IN]),
        ([POT, POT, POT, POT, CALL], [CALL, CALL, MIN_RAISE, ALL_IN, ALL_IN, ALL_IN]),
        ([ALL_IN], [FOLD, CALL, CALL, CALL, CALL, CALL]),
    ],
)
def test_an_illegal_action_becomes_the_nearest_in_chips(actions, nearest):
    assert rules.NEAREST[played(*actions)["legal"]].tolist() == nearest


def test_the_opponents_cards_are_seen_only_at_a_showdown():
    other = "As Ad 4c 5d 2h 7h Tc 8s 8d"
    for actions in [], [POT, CALL], [POT, CALL, POT, FOLD], [POT, CALL, POT, ALL_IN]:
        assert (view(played(*actions)) == view(played(*actions, dealt=other))).all()
    seen = view(played(ALL_IN, CALL))
    shown = [observation.card_at(seen, observation.THEIR_CARDS + index) for index in (0, 2)]
    assert cards.name(shown) == "Kh Qh"


def test_an_observation_has_its_fields():
    seen = view(played(POT, CALL, CALL, HALF_POT), seat=1)
    expected = {
        "street": [0, 1, 0, 0],
        "button": [0],
        "holding": [0, 1, 0, 0, 0, 0],
        "stacks": [194 / 200, 188 / 200],
        "to_call": [6 / 200, 0.5],
        "raises": [0, 0.5],
        "betting": np.array([5, 2, 0, 0, 0, 0, 2, 4] + [0] * 16) / 6,
        "cards": [12 / 13, 0.75, 11 / 13, 0.75],
        "board": [1 / 13, 0.75, 6 / 13, 0.75, 9 / 13, 0.25, 0, 0, 0, 0],
    }
    for name, values in expected.items():
        assert seen[FIELDS[name]] == pytest.approx(values), name


def test_a_hand_that_the_opponent_folds_at_once_takes_a_step():
    envs = gym.make_vec(ID, 64)
    seen, info = envs.reset(seed=0, options={"instance": 1})
    folded = seen[:, observation.OVER] == 1
    assert 0 < folded.sum() < 64
    assert (info["action_mask"][folded] == [0, 1, 0, 0, 0, 0]).all()
    _, rewards, done, _, _ = envs.step(np.full(64, ALL_IN))
    assert done[folded].all()
    assert (rewards[folded] == 0.5).all()


def test_runouts_give_an_all_in_its_equity():
    hand = played(CALL, CALL, CALL, CALL, ALL_IN, CALL)
    # On this turn, 9 hearts of 44 cards win for seat 1.
    assert rules.winnings(hand, 1, TABLES) == 100
    assert rules.winnings(hand, 10_000, TABLES) == pytest.approx(100 * (35 - 9) / 44, abs=2.5)
    assert rules.winnings(played(*[CALL] * 6, ALL_IN, CALL), 100, TABLES) == 100


def test_runouts_cut_noise_without_bias():
    rewards = []
    for runouts in (1, 32):
        envs = gym.make_vec(ID, 20_000, runouts=runouts)
        envs.reset(seed=0)
        rewards.append(envs.step(np.full(20_000, ALL_IN))[1])
    difference = rewards[1] - rewards[0]
    assert abs(difference.mean()) < 3 * difference.std() / len(difference) ** 0.5
    assert rewards[1].std() < 0.6 * rewards[0].std()


@pytest.mark.parametrize("keywords", [{"runouts": 0}, {"runouts": 1.5}, {"record": "yes"}])
def test_a_bad_keyword_is_refused(keywords):
    with pytest.raises(clenvs.ConfigError, match=next(iter(keywords))):
        gym.make(ID, **keywords)


@pytest.mark.parametrize("actions", [[], [POT], [CALL, CALL], [POT, CALL, CALL, CALL, POT]])
def test_an_opponent_plays_by_its_table(actions):
    traits, hand = np.array([0.8, -0.3, 0.9, 0.7, -0.6, 0.4]), played(*actions)
    policy = np.empty((4, opponent.SPOTS, len(opponent.MOVES), GRADES), np.float32)
    opponent.tabulate(traits, policy, TABLES)
    assert policy.sum(axis=2) == pytest.approx(1, abs=1e-6)
    seat, street = int(hand["turn"]), hand["street"]
    spot = opponent.SPOT[hand["bets"][seat], hand["bets"][1 - seat]]
    for equity in (80, 140, 240):
        hand["equity"] = equity
        chosen = np.bincount(
            [opponent.choose(hand, traits, TABLES) for _ in range(5000)], minlength=6
        )
        tabled = policy[street, spot, :, GRADE[street, equity]]
        assert chosen[opponent.MOVES] / 5000 == pytest.approx(tabled, abs=0.025)


def test_the_opponents_of_a_world_share_a_tendency():
    drawn = np.zeros((2000, 2), world.OPPONENT)
    for key, concept in np.ndindex(drawn.shape):
        world.draw_opponent(drawn[key, concept], key, concept)
    for first, second in drawn["traits"].transpose(2, 1, 0):
        assert 0.15 < np.corrcoef(first, second)[0, 1] < 0.35
