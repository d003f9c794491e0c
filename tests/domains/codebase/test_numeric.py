"""The numeric id plays the text id's instances, and shows only what was seen."""

import gymnasium as gym
import numpy as np

import clenvs
from clenvs.domains.codebase import flaws, layout
from clenvs.domains.codebase.world import ENTRIES


def parts(observation):
    return observation.view(layout.OBSERVATION)[0]


def reply_for(action, before, after, truth, files):
    """The text command for a numeric action that ran a tool."""
    simple = {
        layout.SUBMIT: "submit",
        layout.TEST: "test",
        layout.UNDO: "undo",
        layout.LIST: "list",
    }
    if action in simple:
        return simple[action]
    if action == layout.SEARCH:
        return f"search {truth['commands'][before['command'].argmax()]}"
    path = truth["paths"][after["folder"].argmax() * ENTRIES + after["open"].argmax()]
    if action < layout.PATCH:
        return f"read {path if after['open'].any() else 'missing.py'}"
    site = flaws.patches(files[path])[action - layout.PATCH]
    return f"edit {path} {site.line + 1}\n{site.replacement}"


def test_the_same_decisions_earn_the_same_reward_in_both_forms(numeric, text):
    rewards = []
    for instance, name in enumerate(["heuristic", "random"] * 8):
        agent, start = clenvs.make_agent(name, numeric), {"instance": 9 * instance}
        observation, info = numeric.reset(seed=1, options=start)
        text.reset(seed=1, options=start)
        truth, files, done = text.unwrapped.truth(), text.unwrapped.files(), False
        assert files == numeric.unwrapped.files()
        while not done:
            action, before = agent.act(observation, info), parts(observation)
            assert info["action_mask"][action]
            observation, reward, done, truncated, info = numeric.step(action)
            assert observation in numeric.observation_space
            assert not truncated
            if done or parts(observation)["used"] > before["used"]:
                outcome = text.step(reply_for(action, before, parts(observation), truth, files))
                assert outcome[1:3] == (reward, done)
        rewards.append(reward)
    assert min(rewards) == 0 < 0.8 < max(rewards)


def test_an_instance_starts_with_the_report_alone(numeric):
    for seed in range(5):
        observation, info = numeric.reset(seed=seed, options={"instance": 0})
        assert observation.sum() == 3  # the command, the symptom and the first folder
        assert info["action_mask"][layout.OPEN : layout.FOLLOW].all()
        assert not info["action_mask"][layout.FOLLOW :].any()


def test_listing_shows_a_folders_modules_and_masks_the_rest(numeric):
    numeric.reset(seed=0)
    observation, _, _, _, info = numeric.step(layout.LIST)
    exists = [bool(path) for path in numeric.unwrapped.truth()["paths"][:ENTRIES]]
    assert parts(observation)["exists"].tolist() == exists
    assert info["action_mask"][layout.OPEN : layout.FOLLOW].tolist() == exists


def test_moving_is_free_but_only_twice_in_a_row(numeric):
    numeric.reset(seed=0)
    numeric.step(layout.GO + 1)
    observation, _, _, _, info = numeric.step(layout.GO + 2)
    assert parts(observation)["used"] == 0
    assert not info["action_mask"][layout.GO : layout.OPEN].any()


def test_the_picture_follows_the_play():
    with gym.make("CL/Codebase-v0", render_mode="rgb_array") as env:
        env.reset(seed=0)
        frames = [env.render()]
        for action in (layout.SEARCH, layout.FOLLOW, layout.PATCH, layout.TEST, layout.SUBMIT):
            env.step(action)
            frames.append(env.render())
    assert np.shape(frames) == (6, 400, 640, 3)
    assert len({frame.tobytes() for frame in frames}) == 6
