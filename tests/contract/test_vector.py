"""The native vector environment against Gymnasium's own."""

import copy

import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import AutoresetMode

from tests.contract import action_for, same

LANES = 2


def agree(native, other, mode, instances):
    """Step both alike until every lane has passed ``instances``, comparing all that they return."""
    found = native.reset(seed=3)
    assert same(found, other.reset(seed=3))
    info, step = found[1], 0
    while info["instance"].min() < instances:
        step += 1
        lanes = [
            {key: rows[i] for key, rows in info.items() if "final" not in key} for i in range(LANES)
        ]
        actions = [
            action_for(native.single_action_space, own, step + i) for i, own in enumerate(lanes)
        ]
        actions = tuple(actions) if isinstance(actions[0], str) else np.array(actions)
        found = native.step(actions)
        assert same(found, other.step(actions))
        assert native.observation_space.contains(found[0])
        info, done = found[-1], found[2] | found[3]
        if mode == AutoresetMode.DISABLED and done.any():
            options = {"reset_mask": done}
            found = native.reset(options=options)
            assert same(found, other.reset(options=options))
            for key in info.keys() & {"instance", "action_mask"}:
                info[key][done] = found[1][key][done]
    return step


@pytest.mark.parametrize("mode", AutoresetMode)
def test_native_equals_sync_across_a_drift(make_vec, mode):
    native = make_vec(LANES, autoreset_mode=mode, reveal="concept")
    own = {"vectorization_mode": "sync", "vector_kwargs": {"autoreset_mode": mode}}
    assert native.metadata["autoreset_mode"] is mode
    assert agree(native, make_vec(LANES, reveal="concept", **own), mode, instances=4) >= 4


@pytest.mark.parametrize("context", ["fork", "spawn"])
def test_native_equals_async(make, make_vec, context):
    env = make()
    env.reset(seed=3)
    env.step(env.action_space.sample())  # whatever a first step starts, a fork now inherits
    workers = make_vec(LANES, vectorization_mode="async", vector_kwargs={"context": context})
    assert agree(make_vec(LANES), workers, AutoresetMode.NEXT_STEP, instances=2) >= 2


def test_returned_arrays_are_never_reused(make_vec):
    envs = make_vec(LANES)
    envs.action_space.seed(0)
    given = [envs.reset(seed=3), envs.step(envs.action_space.sample())]
    kept = copy.deepcopy(given)
    for _ in range(3):
        envs.step(envs.action_space.sample())
    assert same(given, kept)


def test_a_vector_copy_goes_on_identically(make_vec, closing):
    envs = make_vec(LANES, render_mode="ansi")
    envs.action_space.seed(0)
    envs.reset(seed=3)
    envs.step(envs.action_space.sample())
    twin = closing(copy.deepcopy(envs))
    for _ in range(4):
        actions = envs.action_space.sample()
        assert same(envs.step(actions), twin.step(actions))
    assert envs.render() == twin.render()
    if isinstance(envs.single_action_space, spaces.Discrete):
        assert envs.action_masks().shape == (LANES, envs.single_action_space.n)
