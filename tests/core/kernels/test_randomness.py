import numba
import numpy as np
import pytest
from scipy import stats

from clenvs.core.kernels import draw
from clenvs.core.kernels.lane_random import LaneRandom, agent_seed


def test_the_stream_is_splitmix64():
    source = np.zeros(1, draw.SOURCE)[0]
    assert [draw.bits(source) for _ in range(2)] == [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4]


def test_derived_keys_differ_and_fit_63_bits():
    keys = {draw.derive(key, label) for key in range(60) for label in range(-30, 30)}
    assert len(keys) == 3600
    assert 0 <= min(keys) < 2**62 < max(keys) < 2**63


def test_distributions_across_neighbouring_seeds():
    rng, lanes = LaneRandom(range(4000)), np.arange(4000)
    uniform = rng.random(lanes, 2)
    assert stats.kstest(uniform[:, 0], "uniform").pvalue > 0.01
    assert abs(np.corrcoef(uniform[1:, 0], uniform[:-1, 1])[0, 1]) < 0.05
    assert stats.kstest(rng.normal(lanes), "norm").pvalue > 0.01
    assert set(rng.integers(lanes, 3)) == {0, 1, 2}
    chosen = rng.choice(lanes, np.tile([0, 1, 0, 3, 0], (4000, 1)))
    assert np.bincount(chosen, minlength=5) / 4000 == pytest.approx([0, 0.25, 0, 0.75, 0], abs=0.02)


def test_a_lanes_draws_depend_on_its_own_seed_and_label_only():
    crowd, alone = LaneRandom([5, 6, 7]), LaneRandom([7])
    crowd.random([0, 1, 2], 9)
    crowd.rekey(3)
    alone.rekey(3)
    crowd.random([0, 1])
    assert np.array_equal(crowd.normal([0, 2], 4)[1], alone.normal([0], 4)[0])


def test_a_lane_outside_the_batch_never_reaches_a_kernel():
    with pytest.raises(IndexError):
        LaneRandom([1, 2]).random([2])


def test_an_agents_seed_is_not_its_worlds():
    assert all(seed != agent_seed(seed) < 2**31 for seed in range(100))


@pytest.mark.filterwarnings("error")
def test_a_record_that_starts_with_a_stream_is_not_taken_for_a_bare_source():
    bare = np.zeros(1, draw.SOURCE)[0]
    state = np.zeros(1, [("stream", np.int64), ("level", np.float64)])[0]
    assert numba.typeof(state).can_convert_to(None, numba.typeof(bare)) is None
    assert draw.uniform(bare) == draw.uniform(state)
