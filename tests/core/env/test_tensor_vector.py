import gc
import pickle

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.error import ResetNeeded
from torch.utils import _pytree as pytree

import clenvs
from clenvs import ConfigError
from clenvs.core.config.errors import ActionError
from clenvs.domains.poker.domain import Poker
from clenvs.wrappers import vector
from tests.devices import (
    COMPILED,
    DEVICES,
    Tape,
    assert_same,
    pair,
    play,
    taped,
    traffic,
    with_graphs,
)

POKER, SPECTRUM, SALES, COHORT, FORAGE = COMPILED
MODES = ["next_step", "same_step", "disabled"]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("id", COMPILED)
def test_tensors_are_what_the_arrays_are_across_a_drift(id, mode, device):
    host, env = pair(id, device, autoreset_mode=mode, reveal="concept")
    assert play(host, env, 3 * host.lanes.domain.max_steps + 6) >= 3 * 5
    assert (env.clock.cursors["instance"] >= 2).all()
    for name in ("instance", "concept", "key", "world", "steps"):
        assert (env.clock.cursors[name] == host.clock.cursors[name]).all()
    truths = [pytree.tree_leaves(each.truth()) for each in (host, env)]
    for expected, found in zip(*truths, strict=True):
        assert found == pytest.approx(expected, abs=1e-5)
    if id in (POKER, SPECTRUM, FORAGE):
        assert_same(host.action_masks(), env.action_masks())


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("id", "keywords"),
    [
        (POKER, {"timing": "random", "schedule": "abrupt", "stretch": 0.2}),
        (POKER, {"world": 4, "salt": "secret", "split": "train"}),
        (SALES, {"schedule": "gradual", "stretch": 0.2}),
        (COHORT, {"world": "fresh"}),
        (FORAGE, {"pixels": True, "cue": "visible"}),
    ],
)
def test_keywords_mean_the_same(id, keywords, device):
    assert play(*pair(id, device, **keywords), 70)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("id", COMPILED)
def test_a_step_neither_transfers_nor_waits(id, mode):
    host, env = pair(id, "cpu", autoreset_mode=mode, world=0)
    env = vector.RecordLifetime(env, together=True)
    env.reset(seed=0)
    actions = torch.tensor(host.action_space.sample())

    def step():
        _, _, terminated, truncated, _ = env.step(actions)
        if mode == "disabled":
            env.reset(options={"reset_mask": terminated | truncated})

    step()
    with traffic() as counts:
        for _ in range(5):
            step()
    assert not counts.places
    with traffic() as counts:
        env.step(actions.numpy())
        env.unwrapped.synchronize()
    assert counts["transfers"] == 1
    assert counts["waits"]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("id", COMPILED)
def test_a_replayed_step_is_the_same_whatever_is_done_to_the_clock(id, mode):
    with taped():
        host, env = pair(id, "cpu", autoreset_mode=mode, world=1)
        before, actions = Tape.replays, host.action_space.sample()
        play(host, env, 3)
        expected, kept = host.step(actions), env.step(actions)
        assert Tape.replays >= before + 3
        envs = [vector.RecordLifetime(each, together=True) for each in (host, env)]
        for seed in (5, 11):
            assert_same(*(each.reset(seed=seed) for each in envs))
            play(*envs, host.lanes.domain.max_steps + 3)
        np.testing.assert_equal(envs[1].rewards, envs[0].rewards)
        host.clock.world = env.clock.world = "fresh"
        play(*envs, host.lanes.domain.max_steps + 3)
    assert_same(expected, kept)


@pytest.mark.parametrize("device", DEVICES)
def test_a_step_can_be_part_of_a_users_graph_whatever_is_read_between_replays(device):
    gc.collect()  # or it might free an earlier test's graph during the capture
    with with_graphs(device):
        host, env = pair(POKER, device, autoreset_mode="same_step")
        play(host, env, 1)
        actions, graph = torch.ones(5, dtype=torch.int64, device=device), torch.cuda.CUDAGraph()
        assert env.clock.started
        with torch.cuda.graph(graph):
            found = env.step(actions)
        for _ in range(3):
            for _ in range(6):
                graph.replay()
                assert_same(host.step(np.ones(5, np.int64)), found)
            assert (env.clock.cursors["instance"] == host.clock.cursors["instance"]).all()
        graph.replay()
        host.step(np.ones(5, np.int64))
        assert play(host, env, 6)


def test_what_a_users_graph_would_get_wrong_is_refused():
    with taped():
        env, actions = pair(POKER, "cpu")[1], torch.ones(5)
        record = vector.RecordLifetime(env)
        with pytest.raises(ConfigError, match="counts steps on the host"), torch.cuda.graph(Tape()):
            record.step(actions)
        env.clock.world = "fresh"
        with pytest.raises(ConfigError, match="step once before"), torch.cuda.graph(Tape()):
            env.step(actions)


@pytest.mark.parametrize("mode", [torch.inference_mode, lambda: torch.device("meta")])
def test_pytorchs_modes_leave_no_trace(mode):
    with mode():
        envs = [gym.make_vec(POKER, 5, world=0, device=device) for device in (None, "cpu")]
        host, env = (vector.RecordLifetime(each, together=True) for each in envs)
        for each in (host, env):
            each.reset(seed=0, options={"reset_mask": np.ones(5, bool)})
            each.step(np.ones(5, int))
    assert play(host, env, 9)
    np.testing.assert_equal(env.rewards, host.rewards)


def test_a_state_that_a_gpu_could_not_read_is_refused_on_the_cpu_too():
    packed = Poker(1)
    packed.state = np.dtype([("on", bool), ("x", float, (3,))])
    assert "align=True" in packed.host_only()
    assert Poker(1).host_only() is None


@pytest.mark.cuda
@pytest.mark.parametrize("id", COMPILED)
def test_cuda_itself_sees_no_wait_in_a_step(id):
    host, env = pair(id, "cuda", autoreset_mode="same_step")
    actions = torch.tensor(host.action_space.sample(), device="cuda")
    for _ in range(2):  # to compile, and to capture
        env.step(actions)
    torch.cuda.set_sync_debug_mode("error")
    try:
        observations, *_ = env.step(actions)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert observations.is_cuda


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("id", "value", "message"),
    [
        (POKER, 99, "was outside Discrete"),
        (POKER, -1, "was outside"),
        (POKER, 0.5, "was outside"),
        (POKER, np.nan, "was outside"),
        (SPECTRUM, 2, "was outside MultiBinary"),
        (SALES, np.nan, "held a NaN"),
    ],
)
def test_a_bad_action_is_told_at_the_next_wait_and_its_lane_stays(id, value, message, device):
    host, env = pair(id, device)
    actions = torch.tensor(host.action_space.sample(), device=device).float()
    actions.view(5, -1)[3, -1] = value
    _, rewards, terminated, *_ = env.step(actions)
    assert rewards[3] == 0
    assert not terminated.cpu()[3]  # by now the device has played it
    with pytest.raises(ActionError, match=f"action of lane 3 {message}"):
        env.step(actions)
    assert env.clock.cursors["steps"].tolist() == [1, 1, 1, 0, 1]


@pytest.mark.parametrize("ending", ["close", "synchronize", "reset"])
def test_a_bad_action_in_the_last_step_is_not_lost(ending):
    _, env = pair(POKER, "cpu")
    env.step(torch.full((5,), 99))
    with pytest.raises(ActionError):
        getattr(env, ending)()


def test_real_actions_are_clipped_and_may_need_a_gradient():
    host, env = pair(SALES, "cpu")
    actions = np.full(host.action_space.shape, np.inf, np.float32)
    assert_same(host.step(actions), env.step(torch.tensor(actions, requires_grad=True).half()))


def test_a_lane_that_is_done_must_be_reset():
    host, env = pair(SALES, "cpu", autoreset_mode="disabled")
    for _ in range(2):
        env.step(host.action_space.sample())
    with pytest.raises(ResetNeeded, match="was done in an earlier step"):
        env.synchronize()


def test_a_wrong_shape_or_a_step_before_reset_raises_at_once():
    with pytest.raises(ActionError, match=r"shape \(5,\).*not torch.int64 of shape \(5, 1\)"):
        pair(POKER, "cpu")[1].step(torch.zeros(5, 1, dtype=torch.int64))
    with pytest.raises(ResetNeeded):
        gym.make_vec(POKER, 2, device="cpu").step(torch.zeros(2))


def test_what_a_step_gave_is_not_overwritten_by_the_next():
    host, env = pair(POKER, "cpu")
    actions = host.action_space.sample()
    expected, found = host.step(actions), env.step(actions)
    play(host, env, 3)
    assert_same(expected, found)


@pytest.mark.parametrize("device", DEVICES)
def test_resets_mean_the_same(device):
    envs = pair(POKER, device)
    some = np.array([True, False, False, True, False])
    for keywords in (
        {},
        {"options": {"instance": 3}},
        {"seed": [7, None, 9, 9, None]},
        {"seed": 5, "options": {"reset_mask": some}},
        {"options": {"reset_mask": some}},
    ):
        play(*envs, 2)
        assert_same(*(env.reset(**keywords) for env in envs))
    assert play(*envs, 6)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("id", [POKER, FORAGE, SALES])
def test_a_pickle_goes_on_in_the_middle_of_an_instance(id, device):
    host, env = pair(id, device, render_mode="rgb_array")
    for _ in range(3):
        play(host, env, 5)
        env = pickle.loads(pickle.dumps(env))
    play(host, env, 5)
    assert np.array_equal(env.render()[2], host.render()[2])


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("keywords", [{}, {"world": 2}, {"world": 2, "together": True}])
def test_a_record_is_the_same(keywords, mode, device):
    envs = pair(POKER, device, autoreset_mode=mode, world=keywords.get("world"))
    host, env = (vector.RecordLifetime(env, keywords.get("together", False)) for env in envs)
    for seed in ([9, 4, 7, 5, 6], 20):
        assert_same(host.reset(seed=seed), env.reset(seed=seed))
        play(host, env, 3)
        env = pickle.loads(pickle.dumps(env))
        while not host.finished:
            assert not env.finished
            play(host, env, 1)
        assert env.finished
        assert (env.steps, env.ticks, env.passed) == (host.steps, host.ticks, host.passed)
        np.testing.assert_equal([env.ended_at, env.seeds], [host.ended_at, host.seeds])
        np.testing.assert_allclose(env.rewards, host.rewards)
    assert env.rewards.shape == (10, 4)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: gym.make(POKER, device="cpu"), "native vector environment only"),
        (lambda: gym.make_vec("CL/Database-v0", 2, device="cpu"), "not compiled functions"),
        (lambda: gym.make_vec(POKER, 2, device="cpu", record=True), "keeps hands on the host"),
        (lambda: gym.make_vec(POKER, 2, device="cuda:99"), "is not available here"),
        (lambda: gym.make_vec(POKER, 2, device="gpu"), "unknown device"),
        (lambda: clenvs.make_agent("pqn", pair(POKER, "cpu")[1]), "take NumPy arrays"),
        (lambda: vector.History(pair(POKER, "cpu")[1]), "History works on NumPy arrays"),
        (lambda: vector.StatelessReset(pair(POKER, "cpu")[1]), "works on NumPy arrays"),
        (lambda: vector.LifetimeEpisode(pair(POKER, "cpu")[1]), "works on NumPy arrays"),
    ],
)
def test_what_cannot_be_on_a_device_says_so(make, message):
    with pytest.raises(ConfigError, match=message):
        make()


def test_no_device_means_arrays():
    assert isinstance(gym.make_vec(POKER, 2, device=None).reset(seed=0)[0], np.ndarray)
