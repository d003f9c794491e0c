"""Reads the episodes that ``histories`` writes."""

import numpy as np


def instance_rewards(episode):
    return np.bincount(episode.infos["instance"][:-1], episode.rewards)


def row(column, t):
    if isinstance(column, dict):
        return {key: row(part, t) for key, part in column.items()}
    if isinstance(column, tuple):
        return tuple(row(part, t) for part in column)
    return column[t].decode() if isinstance(column[t], bytes) else column[t]


def assert_replays(episode, env, seed):
    """The environment, given the episode's actions, shows all that the episode holds."""
    infos, done = episode.infos, True
    for t, action in enumerate(episode.actions):
        if done:
            observation, info = env.reset(seed=None if t else seed)
        np.testing.assert_equal(row(episode.observations, t), observation)
        assert infos["instance"][t] == info["instance"]
        assert infos["concept"][t] == env.unwrapped.truth()["concept"]
        assert ("action_mask" in infos) == ("action_mask" in info)
        if "action_mask" in info:
            np.testing.assert_equal(infos["action_mask"][t], info["action_mask"])
            assert info["action_mask"][action - env.action_space.start]
        observation, reward, terminated, truncated, info = env.step(action)
        assert episode.rewards[t] == reward
        assert (infos["terminated"][t], infos["truncated"][t]) == (terminated, truncated)
        assert infos["target_mask"][t].any() == ("target" in info)
        if "target" in info:
            np.testing.assert_equal(row(infos["target"], t), info["target"])
            np.testing.assert_equal(infos["target_mask"][t], info["target_mask"])
        if done := terminated or truncated:
            np.testing.assert_equal(row(infos["feedback"], t), observation)
    assert done
    assert info["instance"] == len(env.unwrapped.schedule) - 1
    np.testing.assert_equal(row(episode.observations, len(episode)), observation)
    assert np.flatnonzero(episode.terminations | episode.truncations).tolist() == [len(episode) - 1]
    assert len(infos["instance"]) == len(infos["target"]) == len(episode) + 1
