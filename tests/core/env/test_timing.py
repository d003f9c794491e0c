import pickle
from collections import Counter
from itertools import pairwise

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clenvs import ConfigError, Phase, Schedule
from clenvs.core.env.clock import Clock
from clenvs.core.env.timing import as_schedule, draw_phases
from tests.toys import DOORS


def concepts(schedule):
    return [phase.concept for phase in schedule.phases]


def drawn(seed, **keywords):
    env = gym.make(DOORS, timing="random", **keywords)
    env.reset(seed=seed)
    return env.unwrapped.clock.schedule_of(0)


@st.composite
def schedules(draw):
    order = [draw(st.integers(0, 3))]
    for step in draw(st.lists(st.integers(1, 3), max_size=12)):
        order.append((order[-1] + step) % 4)
    lengths = [draw(st.integers(1, 50)) for _ in order]
    blends = [0, *(draw(st.integers(0, length)) for length in lengths[1:])]
    return Schedule(map(Phase, [7 * concept for concept in order], lengths, blends))


@given(schedules(), st.integers(0, 2**63 - 1))
def test_a_draw_has_the_same_total_and_concepts_and_no_concept_twice_in_a_row(schedule, seed):
    own = as_schedule(draw_phases(schedule, np.array([seed]), 0)[0], "")
    assert len(own) == len(schedule)
    assert Counter(concepts(own)) == Counter(concepts(schedule))
    assert all(a != b for a, b in pairwise(concepts(own)))
    assert (len(own.arrivals), len(own.returns)) == (len(schedule.arrivals), len(schedule.returns))


def test_counting_tells_little_of_the_concept():
    clock = Clock(2000, {}, [Phase(c, 100) for c in (0, 1, 0, 2, 1)], timing="random")
    clock.set_seeds(np.arange(2000))
    played = clock.survey()
    likeliest = np.max([(played == concept).mean(axis=0) for concept in range(3)], axis=0)
    assert likeliest.max() < 0.47  # the commonest concept has 0.4 of all instances
    assert (np.diff(played) != 0).mean(axis=0).max() < 0.03
    assert len({tuple(row) for row in clock.phases[..., 0].tolist()}) == 12  # all that are allowed


def test_the_environment_plays_what_it_drew_and_then_repeats_it():
    env, own = gym.make(DOORS, timing="random", reveal="concept"), drawn(3)
    expected = [(p.concept, not k) for p in own.phases for k in range(p.instances)] * 2
    infos = [env.reset(seed=3, options={"instance": k})[1] for k in range(len(expected))]
    assert [(info["concept"], info["drift"]) for info in infos] == expected
    assert env.unwrapped.schedule == own != env.unwrapped.clock.schedule


def test_timing_belongs_to_the_world():
    assert drawn(1) != drawn(2)
    assert drawn(1) != drawn(1, split="train")
    assert drawn(1, world=5) == drawn(2, world=5) == drawn(5)
    assert drawn(1, world="fresh") == drawn(1)


def test_a_lane_that_is_reseeded_draws_anew_and_alone():
    envs = gym.make_vec(DOORS, 3, timing="random")
    envs.reset(seed=10)
    envs.reset(seed=[None, 40, None])
    assert envs.unwrapped.schedules == [drawn(10), drawn(40), drawn(12)]


def test_a_pickle_keeps_its_timing():
    env = gym.make(DOORS, timing="random", salt="pepper").unwrapped
    env.reset(seed=4, options={"instance": 9})
    twin = pickle.loads(pickle.dumps(env))
    assert twin.schedule == env.schedule != drawn(4)
    assert twin.step(1)[1] == env.step(1)[1]


def test_a_blend_stays_with_its_drift():
    for seed in range(10):
        first, *others = drawn(seed, schedule="gradual", stretch=10).phases
        assert first.blend == 0
        assert all(abs(phase.blend - phase.instances / 2) <= 0.5 for phase in others)


def test_one_concept_needs_no_order():
    assert set(concepts(drawn(0, schedule="stationary"))) == {0}


def test_mistakes():
    with pytest.raises(ConfigError, match="did you mean 'random'"):
        gym.make(DOORS, timing="randon")
    with pytest.raises(ConfigError, match="concept 0 has 3 of the 4 phases"):
        gym.make(DOORS, timing="random", schedule=[Phase(c, 5) for c in (0, 0, 1, 0)])


def test_revisits_has_twenty_short_phases_among_four_concepts():
    schedule = gym.make(DOORS, schedule="revisits").unwrapped.schedule
    assert Counter(concepts(schedule)) == dict.fromkeys(range(4), 5)
    assert (len(schedule), len(schedule.arrivals), len(schedule.returns)) == (40, 3, 16)
