import itertools

import gymnasium as gym
import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.distance import pdist

import clenvs
from clenvs.domains.forage import observation, rules
from clenvs.domains.forage.world import KINDS, NOTHING, SIZE, WALL, cell_at

ID = "CL/Forage-v0"
MOVES = np.array([(-1, 0), (0, 1), (1, 0), (0, -1)])
ONE_EACH = [clenvs.Phase(concept, 1) for concept in range(5)]


def truths(size, instance=0, **keywords):
    envs = gym.make_vec(ID, size, schedule=ONE_EACH, **keywords)
    envs.reset(seed=0, options={"instance": instance})
    return envs.unwrapped.truth()


def place(seen):
    return np.rint((seen[[observation.ROW, observation.COLUMN]] + 1) * 5).astype(int)


def test_every_map_has_all_terrains_and_four_walls_that_cut_nothing_off():
    for ground in truths(500)["map"]:
        assert ndimage.label(ground != WALL)[1] == 1
        assert ndimage.label(ground == WALL, np.ones((3, 3)))[1] == 4
        assert set(ground.ravel()) == {0, 1, 2, WALL}


def test_a_concept_has_food_a_chain_of_three_and_two_poisons():
    found = truths(200)
    for worth, needs, habitat in zip(found["worth"], found["needs"], found["habitat"], strict=True):
        assert sorted(worth) == [-2, -2, 0, 1, 2, 3]
        prize = worth.argmax()
        assert (worth[needs[prize]], worth[needs[needs[prize]]]) == (2, 0)
        assert (needs != NOTHING).sum() == 2
        assert sorted(habitat) == [0, 0, 1, 1, 2, 2]


def test_neither_a_look_nor_a_habitat_tells_a_role_across_worlds():
    found = truths(4000)
    prize = found["worth"] == 3
    assert found["looks"][prize].mean(0) == pytest.approx([128] * 3, abs=4)
    assert np.bincount(found["habitat"][prize]) / 4000 == pytest.approx([1 / 3] * 3, abs=0.03)
    assert prize.mean(0) == pytest.approx([1 / 6] * 6, abs=0.03)


def test_a_hidden_drift_changes_nothing_but_what_the_kinds_pay():
    before, after = truths(100), truths(100, 1)
    for name in ("map", "looks", "habitat"):
        assert np.array_equal(before[name], after[name])
    assert (before["worth"] != after["worth"]).any(1).mean() > 0.95


def test_with_a_visible_cue_every_concept_has_looks_of_its_own():
    concepts = [truths(100, instance, cue="visible") for instance in range(5)]
    assert np.array_equal(concepts[0]["map"], concepts[4]["map"])
    looks = np.concatenate([each["looks"] for each in concepts], 1).astype(float)
    assert min(pdist(own).min() for own in looks) > 30
    assert np.linalg.norm(looks - 128, axis=2) == pytest.approx(127, abs=1)


def test_a_kind_grows_mostly_on_its_own_terrain():
    found = truths(500)
    for kind in range(KINDS):
        is_home = found["map"] == found["habitat"][:, kind, None, None]
        grows = found["items"] == kind
        assert grows[is_home].mean() == pytest.approx(rules.AT_HOME, rel=0.1)
        elsewhere = grows[~is_home & (found["map"] != WALL)]
        assert elsewhere.mean() == pytest.approx(rules.ELSEWHERE, rel=0.15)
        assert not grows[found["map"] == WALL].any()


def test_play_follows_the_rules_as_the_page_states_them():
    env, rng, surprises = gym.make(ID, world="fresh"), np.random.default_rng(0), {}
    for instance in range(400):
        seen, _ = env.reset(seed=None if instance else 0)
        truth, at, carried = env.unwrapped.truth(), place(seen), NOTHING
        ground = np.pad(truth["map"], 2, constant_values=WALL)
        items = np.pad(truth["items"], 2, constant_values=NOTHING)
        shades = np.vstack([(np.array(truth["looks"], float) - 128) / 127, np.zeros(3)])
        for step in range(1, 49):
            move = rng.integers(4)
            at = at + MOVES[move] * (ground[tuple(at + MOVES[move] + 2)] != WALL)
            kind, items[tuple(at + 2)] = items[tuple(at + 2)], NOTHING
            seen, reward, terminated, truncated, _ = env.step(move)
            if kind == NOTHING:
                assert reward == 0
            else:
                paid = truth["worth"][kind] * (truth["needs"][kind] in (NOTHING, carried))
                surprises.setdefault(paid, []).append(reward - paid)
                carried = kind
            assert (terminated, truncated) == (step == 48, False)
            window = np.s_[at[0] : at[0] + 5, at[1] : at[1] + 5]
            levels = np.array([-0.25, 0, 0.25, 1])[ground[window], None]
            cells = np.concatenate([shades[items[window]], levels], 2).ravel()
            status = [*shades[carried], np.clip(reward / 8, -1, 1), step / 24 - 1, *(at / 5 - 1)]
            assert np.abs(seen - np.r_[cells, status]).max() < 1e-6
    assert sorted(surprises) == [-2, 0, 1, 2, 3]
    for own in surprises.values():
        assert abs(np.mean(own)) < 3 * rules.NOISE / len(own) ** 0.5
    assert np.std([*itertools.chain(*surprises.values())]) == pytest.approx(2, rel=0.06)


def test_an_items_luck_does_not_depend_on_the_route_to_it():
    rewards = []
    for route in ([1], [2, 1, 0]):
        env = gym.make(ID)
        env.reset(seed=0)
        state = env.unwrapped.lanes.domain.states[0]
        state["cell"], state["items"][:] = cell_at(0, 0), NOTHING
        state["items"][cell_at(0, 1)], state["ground"][cell_at(1, 1)] = 0, 0
        rewards.append([env.step(move)[1] for move in route][-1])
    assert rewards[0] == rewards[1] != 0


@pytest.mark.parametrize("cue", ["hidden", "visible"])
def test_a_picture_tells_what_the_numbers_do(cue):
    both = [gym.make_vec(ID, 64, cue=cue, pixels=pixels) for pixels in (False, True)]
    results = [envs.reset(seed=0) for envs in both]
    both[0].action_space.seed(0)
    for _ in range(50):
        numbers, pictures = (result[0] for result in results)
        assert (pictures.dtype, pictures.shape) == (np.uint8, (64, 48, 40, 3))
        read = observation.numbers_in(pictures)
        assert np.array_equal(read[:, : observation.REWARD], numbers[:, : observation.REWARD])
        assert np.abs(read - numbers).max() < 0.5 / 127 + 1e-6
        actions = both[0].action_space.sample()
        results = [envs.step(actions) for envs in both]
        assert np.array_equal(results[0][1], results[1][1])


def test_pixels_suit_gymnasium_and_a_stock_cnn():
    from gymnasium.utils.env_checker import check_env

    check_env(gym.make(ID, pixels=True).unwrapped, skip_render_check=True)
    sb3 = pytest.importorskip("stable_baselines3")
    small = {"n_steps": 8, "batch_size": 8, "n_epochs": 1, "device": "cpu"}
    assert sb3.PPO("CnnPolicy", gym.make(ID, pixels=True), **small).learn(8).num_timesteps == 8


def test_only_a_hidden_cue_needs_a_warm_up_before_a_probe():
    domains = (gym.make(ID, cue=cue).unwrapped.lanes.domain for cue in ("hidden", "Visible"))
    assert [domain.probe_warmup for domain in domains] == [True, False]


def test_the_text_shows_the_window():
    env = gym.make(ID, render_mode="ansi")
    seen, _ = env.reset(seed=2)
    cells = np.array([line.split() for line in env.render().splitlines()[:5]])
    window = seen[: observation.CARRIED].reshape(5, 5, 4)
    assert cells[2, 2] == "@"
    assert np.array_equal(cells == "#", window[..., 3] == 1)
    assert np.array_equal(np.char.isalpha(cells), window[..., :3].any(2))
    assert np.shape(env.unwrapped.truth()["map"]) == (SIZE, SIZE)


@pytest.mark.parametrize(
    ("keywords", "words"), [({"cue": "visble"}, "visible"), ({"pixels": "yes"}, "pixels")]
)
def test_a_bad_keyword_is_refused(keywords, words):
    with pytest.raises(clenvs.ConfigError, match=words):
        gym.make(ID, **keywords)
