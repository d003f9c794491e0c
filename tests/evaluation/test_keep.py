"""``keep=True`` gives back the agents that were scored."""

import gymnasium as gym
import numpy as np
import pytest

import clenvs
from clenvs import Phase
from tests.toys import DOORS, BatchLatest, Latest, SharedLatest, WorldsLatest

KEYWORDS = {"schedule": [Phase(0, 6), Phase(2, 6)]}


def last_doors(seeds):
    doors = []
    for seed in seeds:
        env = gym.make(DOORS, **KEYWORDS)
        env.reset(seed=seed, options={"instance": 11})
        doors.append(env.unwrapped.truth()["door"])
    return doors


@pytest.mark.parametrize(
    ("agent", "lanes"), [(Latest, 1), (BatchLatest, 1), (SharedLatest, 3), (WorldsLatest, 3)]
)
def test_each_world_has_its_final_agent_and_no_number_changes(agent, lanes):
    more = {"lanes": lanes, "env_kwargs": KEYWORDS, "batch_size": 3, "probes": 1}
    plain, kept = (clenvs.evaluate(DOORS, agent, 5, keep=keep, **more) for keep in (False, True))
    assert plain.agents is None
    assert kept.metrics == plain.metrics
    if agent is Latest:
        chosen = [each.act(None, {}) for each in kept.agents]
    else:
        chosen = [each.act(None, {}, np.array([lanes - 1]))[0] for each in kept.agents]
    assert chosen == last_doors(range(5))
    assert len(set(chosen)) > 1

    # Its memory is now where the stateless arm starts from.
    again = clenvs.evaluate(DOORS, kept.agents[1], [1], **more)
    assert again.agent == agent.__name__
    np.testing.assert_array_equal(again.stateless[0, 6:], again.oracle[0, 6:])
    np.testing.assert_equal(again.logs, {name: each[[1]] for name, each in kept.logs.items()})


def test_a_kept_agent_is_the_very_one_open_and_untouched_by_the_check():
    built = []

    class Counting(Latest):
        not_memory = ("seen",)

        def __init__(self, *arguments):
            super().__init__(*arguments)
            self.seen, self.steps, self.closed = [], 0, False
            built.append(self)

        def learn(self, step):
            super().learn(step)
            self.seen.append(step.reward)
            self.steps += 1

        def snapshot(self):
            return self.door

        def restore(self, state):
            self.door = state

        def close(self):
            self.closed = True

    result = clenvs.evaluate(DOORS, Counting, 2, keep=True)
    assert result.agents == built[:2]
    assert [agent.closed for agent in built] == [False, False, True, True]
    for agent, steps, rewards in zip(built, result.costs["steps"], result.stateful, strict=False):
        assert agent.steps == len(agent.seen) == steps
        assert sum(agent.seen) == pytest.approx(rewards.sum())
