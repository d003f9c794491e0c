"""The numbered rules of docs/environments.md."""

import copy
import pickle
import warnings

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env

import clenvs
from tests.contract import BRIEF, action_for, finish, lifetime, same

INFO_KEYS = {"instance", "action_mask", "target", "target_mask", "instructions"}


def test_1_only_a_seeded_reset_starts_a_lifetime(make):
    env = make()
    start = env.reset(seed=np.int64(3))
    world = env.unwrapped.truth()["world"]
    assert same(env.reset(), start), "an instance without a step is served again"
    finish(env, start)
    assert env.reset(options={"unheard of": 1})[1]["instance"] == 1
    assert env.unwrapped.truth()["world"] == world
    env.step(action_for(env.action_space, env.reset()[1], 0))
    assert env.reset()[1]["instance"] == 2, "an abandoned instance counts as played"
    assert same(env.reset(seed=3), start)
    env.reset(seed=4)
    assert env.unwrapped.truth()["world"] != world


def test_1_reseeding_every_episode_warns_once(make):
    env = make()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for episode in range(1, 23):
            env.step(action_for(env.action_space, env.reset(seed=3)[1], 0))
            ours = [each for each in caught if "throws the world away" in str(each.message)]
            assert len(ours) == (episode >= 20)


def test_2_an_instance_depends_on_the_seed_its_number_and_its_own_actions(make):
    played, other = lifetime(make(), 3, 6), make()
    other.reset(seed=3)
    for k in (5, 2, 3, 0):
        finish(other, other.reset(options={"instance": 4}), step=100)
        assert same(finish(other, other.reset(options={"instance": k})), played[k])
    assert not same(lifetime(other, 4, 6), played)


def test_3_and_4_observations_and_infos(make):
    env = make()
    space = env.action_space
    for k, trace in enumerate(lifetime(env, 3, 4)):
        assert ("instructions" in trace[0][-1]) == isinstance(space, spaces.Text)
        for step in trace:
            observation, info = step[0], step[-1]
            assert env.observation_space.contains(observation)
            assert info.keys() <= INFO_KEYS
            assert info["instance"] == k
            assert ("action_mask" in info) == isinstance(space, spaces.Discrete)
            if "action_mask" in info:
                assert info["action_mask"].dtype == np.int8
                assert info["action_mask"].shape == (space.n,)
                assert info["action_mask"].any()
            if "target" in info:
                assert step is trace[-1]
                assert (
                    np.shape(info["target"]) == np.shape(info["target_mask"]) == (space.shape or ())
                )
    if isinstance(space, spaces.Discrete):
        assert same(env.reset()[1]["action_mask"], env.unwrapped.action_masks())
    assert env.unwrapped.truth().keys() > {"world", "concept"}


def test_5_the_schedule_repeats_with_new_instances(make):
    env = make(reveal="concept")
    assert len(env.unwrapped.schedule) == 6
    env.reset(seed=3)
    laps = []
    for first in (0, 6, 6 * 10**9):
        traces = [finish(env, env.reset(options={"instance": first + k})) for k in (0, 1, 3, 4)]
        assert [trace[0][1]["concept"] for trace in traces] == [0, 0, 1, 0]
        assert [trace[0][1]["drift"] for trace in traces] == [True, False, False, True]
        assert all(env.observation_space.contains(s[0]) for trace in traces for s in trace)
        assert all(np.isfinite(step[1]) for trace in traces for step in trace[1:])
        laps.append([[step[0] for step in trace] for trace in traces])
    assert not same(laps[0], laps[1])


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_6_a_copy_goes_on_identically(make, closing, clone):
    env = make()
    finish(env, env.reset(seed=3))
    first = env.step(action_for(env.action_space, env.reset()[1], 0))

    def rest(each):
        ending = [] if first[2] or first[3] else finish(each, first, step=1)
        return [ending, finish(each, each.reset()), finish(each, each.reset())]

    twin = closing(clone(env))
    assert same(rest(env), rest(twin))


def test_7_numeric_ids_suit_stable_baselines3(make):
    env = make()
    if isinstance(env.action_space, spaces.Text):
        pytest.skip("a text id")
    space = env.observation_space
    for part in space.values() if isinstance(space, spaces.Dict) else [space]:
        assert part.shape is not None
        if isinstance(part, spaces.Box) and part.dtype != np.uint8:
            assert max(-part.low.min(), part.high.max()) <= 100
    pytest.importorskip("stable_baselines3.common.env_checker").check_env(env, warn=False)


def invalid_actions(space):
    if isinstance(space, spaces.Text):
        return [3, None, b"bytes"]
    valid = np.zeros(space.shape)
    wrong = [np.zeros((*space.shape, 2)), valid + np.nan, "text", None]
    return (
        wrong if isinstance(space, spaces.Box) else [*wrong, valid + 10**6, valid - 9, valid + 0.5]
    )


def test_8_an_invalid_action_changes_nothing(make):
    env = make()
    (expected,) = lifetime(env, 3, 1)
    start = env.reset(seed=3)
    for action in invalid_actions(env.action_space):
        with pytest.raises(ValueError, match="action"):
            env.step(action)
    assert same(finish(env, start), expected)


def test_8_an_invalid_action_changes_no_lane(make_vec):
    envs = make_vec(2)
    info = envs.reset(seed=3)[1]
    lanes = [{key: rows[lane] for key, rows in info.items()} for lane in range(2)]
    valid = [action_for(envs.single_action_space, own, 0) for own in lanes]
    expected = envs.step(valid)
    envs.reset(seed=3)
    for actions in [valid[:1], *([valid[0], a] for a in invalid_actions(envs.single_action_space))]:
        with pytest.raises(ValueError, match=r"action|strings"):
            envs.step(actions)
    assert same(envs.step(valid), expected)


def test_8_an_illegal_action_becomes_a_legal_one(make):
    env = make()
    space = env.action_space

    def after(action, k=0):
        env.reset(options={"instance": k})
        return env.step(action)

    env.reset(seed=3)
    if isinstance(space, spaces.Box):
        assert same(after(space.high + 5), after(space.high))
        assert same(after(space.low - np.inf), after(space.low))
    elif isinstance(space, spaces.Discrete):
        for k in range(3):
            mask = env.reset(options={"instance": k})[1]["action_mask"]
            for illegal in np.flatnonzero(mask == 0)[:2]:
                played = after(illegal, k)
                assert any(same(played, after(legal, k)) for legal in np.flatnonzero(mask))
    elif isinstance(space, spaces.Text):
        replies = [env.step("¿qué?")[0] for _ in range(3)]
        assert replies[0] == replies[1]
        assert replies[0].startswith("Not understood. ")
        assert "played: " in replies[2]


def test_8_an_instance_that_has_ended_takes_no_step(make):
    env = make()
    lifetime(env, 5, 1)
    with pytest.raises(gym.error.ResetNeeded):
        env.step(env.action_space.sample())


def test_9_it_draws_itself(make):
    drawn = {}
    for mode in ("ansi", "rgb_array"):
        env = make(render_mode=mode)
        start = env.reset(seed=3)
        before = env.render()
        finish(env, start)
        drawn[mode] = before, env.render()
    assert all(isinstance(text, str) and text.strip() for text in drawn["ansi"])
    first, last = drawn["rgb_array"]
    assert first.dtype == np.uint8
    assert first.shape == last.shape == (*first.shape[:2], 3)
    assert first.std() > 0
    assert not np.array_equal(first, last)


def test_gymnasium_checker(make):
    check_env(make().unwrapped)


def test_the_spec_rebuilds_it_through_json(make, closing):
    env = make()
    twin = closing(gym.make(gym.envs.registration.EnvSpec.from_json(env.spec.to_json())))
    assert same(twin.reset(seed=3), env.reset(seed=3))


def test_world_and_split(make):
    def worlds(seed, **more):
        env = make(**more)
        env.reset(seed=seed)
        first = env.unwrapped.truth()["world"]
        env.reset(options={"instance": 1})
        return {first, env.unwrapped.truth()["world"]}

    assert worlds(4, world=3) == worlds(3) != worlds(3, split="train")
    assert len(worlds(3) | worlds(3, world="fresh")) == 3


def test_presets_and_stretch(make):
    presets = make().unwrapped.lanes.domain.presets()
    assert presets.keys() >= {
        "default",
        "stationary",
        "abrupt",
        "gradual",
        "recurring",
        "short",
        "long",
    }
    assert len(presets["long"].phases) == 10 * len(presets["default"].phases)
    assert make(schedule="short").unwrapped.schedule == presets["short"]
    assert len(make(schedule=clenvs.Schedule(BRIEF), stretch=50).unwrapped.schedule) == 300


def test_an_unknown_keyword_names_the_nearest(make):
    with pytest.raises(clenvs.ConfigError, match="did you mean 'schedule'"):
        make(shedule="short")
