"""What agents log, and learners that diverge."""

import gymnasium as gym
import numpy as np
import pytest

import clenvs
from clenvs import ConfigError, DivergenceWarning
from tests.toys import DOORS, BatchLatest, Latest, SharedLatest, WorldsLatest, own_loop


class Counting(Latest):
    ended = 0

    def learn(self, step):
        super().learn(step)
        if step.done:
            self.ended += 1
            if self.ended % 2:
                self.log(ended=self.ended - 1)
                self.log(ended=np.float32(self.ended + 1), self=self.seed)


@pytest.mark.parametrize("as_object", [False, True])
def test_logs_are_the_stateful_lifetimes_means_and_no_part_of_the_memory(as_object):
    agent = clenvs.make_agent(Counting, gym.make(DOORS)) if as_object else Counting
    result = clenvs.evaluate(DOORS, agent, 3, probes=2, batch_size=2)
    expected = np.arange(1.0, len(result.schedule) + 1)
    expected[1::2] = np.nan
    np.testing.assert_array_equal(result.logs["ended"], [expected] * 3)
    assert len(set(result.logs["self"][:, 0])) == 3
    assert result.warnings == ()


def test_nothing_piles_up_in_a_users_own_loop():
    env = gym.make(DOORS)
    agent = clenvs.make_agent(Counting, env)
    before = set(vars(agent))
    own_loop(env, agent, 0)
    assert set(vars(agent)) - before == {"door", "ended"}


def test_a_batch_logs_for_all_its_learners_or_for_some():
    class Rows(BatchLatest):
        def rekey(self, label):
            self.log(all=2, each=np.arange(self.size))
            self.log([2, 0], some=[5, 6], rows=1)
            self.log(np.arange(self.size) == 1, masked=7)
            self.log([], none=[])

    logs = {name: each[:, 0] for name, each in clenvs.evaluate(DOORS, Rows, 3).logs.items()}
    nan = np.nan
    expected = {"all": [2] * 3, "each": [0, 1, 2], "some": [6, nan, 5], "rows": [1, nan, 1]}
    np.testing.assert_equal(logs, {**expected, "masked": [nan, 7, nan], "none": [nan] * 3})


@pytest.mark.parametrize("call", [(None, "high"), (None, None), (None, [1, 2]), ([1], 0)], ids=str)
def test_a_bad_value_is_refused(call):
    class Bad(SharedLatest):
        def learn(self, step, lanes):
            self.log(call[0], loss=call[1])

    with pytest.raises(ConfigError, match=r"Bad logged .* 1 learner"):
        clenvs.evaluate(DOORS, Bad, 2, lanes=2)


def test_an_agents_own_log_and_shared_are_kept():
    torch = pytest.importorskip("torch")

    class Diary:
        def log(self, line):
            return line

    class Mixed(Latest, Diary):
        pass

    class Network(BatchLatest, torch.nn.Module):
        def __init__(self, *arguments):
            torch.nn.Module.__init__(self)
            super().__init__(*arguments)
            self.shared, self.log = torch.nn.ReLU(), torch.nn.LogSigmoid()

    assert Mixed(None, None).log("mine") == "mine"
    network = Network(None, None, [0])
    assert [network.shared, network.log] == list(network.children())
    assert clenvs.BatchAgent.shared is False


def test_a_value_that_is_not_finite_is_reported_with_its_place():
    class Diverging(WorldsLatest):
        def rekey(self, label):
            self.log(loss=np.where((label >= 5) & (np.arange(3) == 1), np.nan, 0.0))

    with pytest.warns(DivergenceWarning, match="loss .* in world 20, instance 5$"):
        result = clenvs.evaluate(DOORS, Diverging, [10, 20, 30], lanes=2)
    assert len(result.warnings) == 1


def test_weights_that_are_not_finite_are_reported_with_their_world():
    torch = pytest.importorskip("torch")
    bad = clenvs.make_agent(Latest, gym.make(DOORS), seed=1).seed

    class Diverging(Latest):
        def learn(self, step):
            self.parts = {"nets": [torch.nn.Linear(1, 1), torch.nn.LazyLinear(1)]}
            self.parts["nets"][0].bias.data[:] = np.nan if self.seed == bad else 0

        check_memory = False

    with pytest.warns(DivergenceWarning, match="weights .* ended in world 1$"):
        clenvs.evaluate(DOORS, Diverging, 3)
