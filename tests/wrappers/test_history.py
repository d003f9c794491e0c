import functools

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import AutoresetMode

import clenvs
from clenvs.core.agent.factory import AgentFactory
from clenvs.evaluation.play.arm_run import ArmRun
from clenvs.evaluation.play.env_config import EnvConfig
from clenvs.wrappers import History, LifetimeEpisode, StatelessReset, vector
from clenvs.wrappers.features import Extension
from tests.contract import finish, lifetime, same
from tests.toys import ARMS, DOORS, BatchLatest, First

SEEN = ARMS + 1


class Reader(clenvs.Agent):
    """Has no memory, and asks for the door that the summary shows most."""

    def act(self, observation, info):
        return int(observation[SEEN : SEEN + ARMS].argmax())


def test_the_summary_holds_the_means_of_past_instances():
    env = History(gym.make(DOORS), spans=8)
    *past, now = lifetime(env, 0, 4)
    assert all(env.observation_space.contains(step[0]) for trace in past for step in trace)
    assert not past[0][-1][0][SEEN:].any(), "an instance's own feedback is not yet the past"
    summary, totals = now[0][0][SEEN:], np.array([sum(s[1] for s in t[1:]) for t in past])
    assert summary[:SEEN] == pytest.approx(np.mean([t[-1][0][:SEEN] for t in past], axis=0))
    assert summary[SEEN : SEEN + ARMS].sum() == pytest.approx(1)
    assert summary[-2] == pytest.approx(np.mean(np.sign(totals) * np.log1p(abs(totals))))
    assert summary[-1] == 3 / 8
    assert not env.reset(seed=0)[0][SEEN:].any()


def test_it_is_the_memory_that_evaluation_wipes_and_resumes():
    recent = functools.partial(History, spans=1)
    result = clenvs.evaluate(DOORS, Reader, 8, wrappers=[recent], probes=1)
    assert np.array_equal(result.stateless, result.heuristic)
    assert result.gain.low > 0

    config, factory = EnvConfig(DOORS, wrappers=[recent]), AgentFactory(Reader, DOORS)
    first, second = (ArmRun(config, factory, np.arange(8), stateful=True) for _ in range(2))
    for _ in range(5):
        first.advance()
    second.resume(first.checkpoint())
    while not second.finished:
        second.advance()
    assert np.array_equal(second.arm.rewards, result.stateful)


@pytest.mark.parametrize("outside", [True, False])
@pytest.mark.parametrize("agent", [None, First(None, None)])
def test_stateless_reset_clears_it_in_either_order(outside, agent):
    env = gym.make(DOORS)
    env = History(StatelessReset(env, agent)) if outside else StatelessReset(History(env), agent)
    assert not any(step[0][SEEN:].any() for trace in lifetime(env, 0, 5) for step in trace)


@pytest.mark.parametrize("outside", [True, False])
def test_vector_stateless_reset_clears_it_in_either_order(outside):
    envs = gym.make_vec(DOORS, 3)
    wipe = functools.partial(vector.StatelessReset, agent=clenvs.make_agent(BatchLatest, envs))
    envs = vector.History(wipe(envs)) if outside else wipe(vector.History(envs))
    envs.reset(seed=0)
    assert not any(envs.step(np.zeros(3, int))[0][:, SEEN:].any() for _ in range(12))


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("name", ["History", "LifetimeEpisode"])
def test_the_vector_wrappers_equal_the_single_ones(name, mode):
    def single():
        return getattr(clenvs.wrappers, name)(gym.make(DOORS, schedule="short"))

    native = getattr(vector, name)(gym.make_vec(DOORS, 3, schedule="short", autoreset_mode=mode))
    synced = gym.vector.SyncVectorEnv([single] * 3, autoreset_mode=mode)
    assert native.single_observation_space == synced.single_observation_space
    assert same(native.reset(seed=2), synced.reset(seed=2))
    ends = 0
    for actions in np.random.default_rng(0).integers(ARMS, size=(50, 3)):
        ours, theirs = native.step(actions), synced.step(actions)
        assert same(ours[:4], theirs[:4])
        for key in ("instance", "action_mask", "final_obs"):
            assert same(ours[4].get(key), theirs[4].get(key))
        ends += ours[2].sum()
        if mode == AutoresetMode.DISABLED and ours[2].any():
            assert same(*(each.reset(options={"reset_mask": ours[2]}) for each in (native, synced)))
    assert ends >= 6


JUMPS = [{"unknown": 1}, {"instance": 0}, {"instance": 3}]


@pytest.mark.parametrize("options", JUMPS)
@pytest.mark.parametrize(
    "wrapper", [History, LifetimeEpisode, lambda e: LifetimeEpisode(History(e))]
)
def test_a_seeded_reset_with_options_leaves_no_past(wrapper, options):
    used, new = (wrapper(gym.make(DOORS)) for _ in "12")
    lifetime(used, 0, 1)
    assert same(*(finish(env, env.reset(seed=0, options=options)) for env in (used, new)))


@pytest.mark.parametrize("options", JUMPS)
@pytest.mark.parametrize("vectorization", ["vector_entry_point", "sync"])
@pytest.mark.parametrize("wrapper", [vector.History, vector.LifetimeEpisode])
def test_it_leaves_none_in_the_lanes_of_a_reset_mask_alone(wrapper, vectorization, options):
    used, new = (wrapper(gym.make_vec(DOORS, 2, vectorization)) for _ in "12")
    used.reset(seed=0)
    for _ in range(7):
        before = used.step(np.zeros(2, int))[0]
    after = used.reset(seed=0, options={**options, "reset_mask": np.array([True, False])})[0]
    assert same(after[0], new.reset(seed=0, options=options)[0][0])
    assert after[1, SEEN:].any()
    assert wrapper is vector.History or same(after[1], before[1])


def test_only_a_jump_straight_after_restore_keeps_the_summary():
    first, second = (History(gym.make(DOORS)) for _ in "12")
    lifetime(first, 0, 3)
    second.restore(first.snapshot())
    assert same(second.reset(seed=0, options={"instance": 3}), first.reset())
    assert not second.reset(seed=0, options={"instance": 3})[0][SEEN:].any()
    second.restore(first.snapshot())
    assert not second.reset(seed=0, options={"unknown": 1})[0][SEEN:].any()


def test_images_and_dicts_get_a_key_of_their_own():
    image, ends = spaces.Box(0, 255, (3, 4, 4), np.uint8), (np.zeros(2), np.ones(2))
    assert set(Extension(image, "more", *ends).space) == {"observation", "more"}
    assert set(Extension(spaces.Dict(a=image), "more", *ends).space) == {"a", "more"}
    joined = Extension(spaces.Discrete(3, start=1), "more", *ends).join([2], np.ones((1, 2)))
    assert joined.tolist() == [[0, 1, 0, 1, 1]]


@pytest.mark.parametrize(
    ("wrap", "message"),
    [
        (lambda: History(gym.make(DOORS), spans=[]), "spans is empty"),
        (lambda: History(gym.make(DOORS), spans=0), "a span must be a whole number"),
        (lambda: History(gym.make("CL/PokerText-v0")), "only numeric spaces"),
        (lambda: History(gym.make_vec(DOORS, 2)), "takes a single environment"),
        (lambda: vector.History(gym.make(DOORS)), "takes a vector environment"),
        (lambda: History(LifetimeEpisode(gym.make(DOORS))), "inside LifetimeEpisode"),
        (
            lambda: vector.StatelessReset(
                vector.History(gym.make_vec(DOORS, 2, autoreset_mode="same_step"))
            ),
            "put StatelessReset inside it",
        ),
        (
            lambda: vector.StatelessReset(gym.make_vec(DOORS, 2, "sync", wrappers=[History])),
            "can't wipe the wrappers of a vector's members",
        ),
    ],
)
def test_a_mistake_gets_one_line(wrap, message):
    with pytest.raises(clenvs.ConfigError, match=message):
        wrap()
