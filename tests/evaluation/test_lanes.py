"""Many lanes, one learner."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.wrappers import TransformReward

import clenvs
from clenvs import ConfigError, Phase
from clenvs.core.agent.factory import AgentFactory
from clenvs.core.config.errors import IncompatibleError
from clenvs.core.env.clock import Clock, lane_seeds
from clenvs.evaluation.play.env_config import EnvConfig
from clenvs.wrappers import vector
from tests.toys import DOORS, BatchLatest, Latest, SharedLatest, WorldsLatest

pytestmark = pytest.mark.filterwarnings("error::clenvs.MemoryWarning")

BLENDED = [Phase(0, 5), Phase(1, 6, 4), Phase(2, 4, 2)]


def evaluate(agent, seeds=3, lanes=4, **more):
    return clenvs.evaluate(DOORS, agent, seeds, lanes=lanes, **more)


class SharedFirst(clenvs.BatchAgent):
    shared = True

    def act(self, observations, info, lanes):
        return [0] * len(lanes)


def first_door(env, seed):
    """The mean over a vector environment's lanes of what door 0 earns."""
    record = vector.RecordLifetime(env)
    record.reset(seed=seed)
    while not record.finished:
        record.step(np.zeros(env.num_envs, int))
    return record.rewards.mean(axis=0)


@pytest.mark.parametrize("wrappers", [None, [lambda env: TransformReward(env, abs)]])
@pytest.mark.parametrize(
    "keywords",
    [
        {},
        {"salt": "a secret of some length", "timing": "random"},
        {"timing": "random"},
        {"world": 9, "timing": "random"},
        {"world": "fresh"},
        {"world": "fresh", "timing": "random"},
    ],
    ids=str,
)
def test_a_users_vector_environment_plays_the_very_same_instances(keywords, wrappers):
    keywords = {"schedule": BLENDED, **keywords}
    result = evaluate(SharedFirst, [2, 7], env_kwargs=keywords, wrappers=wrappers)
    for row, seed in enumerate([2, 7]):
        is_fresh = keywords.get("world") == "fresh"
        world = seed if is_fresh else keywords.get("world", seed)
        env = gym.make_vec(DOORS, 4, **{**keywords, "world": world})
        expected = first_door(vector.StatelessReset(env) if is_fresh else env, seed * 4)
        for arm in (result.stateful, result.stateless, result.heuristic):
            np.testing.assert_allclose(arm[row], expected)
        assert env.unwrapped.schedules == [result.schedules[row]] * 4


def test_lane_seeds_wrap_and_a_clock_keeps_its_lifetimes_through_copies():
    assert lane_seeds([1, 2**62], 2).tolist() == [2, 3, 0, 1]
    clock = Clock(2, {}, BLENDED, timing="random")
    clock.set_seeds([10, 11], [5, 5])
    for twin in (copy.deepcopy(clock), pickle.loads(pickle.dumps(clock))):
        twin.reset(twin.lanes, 10, None)
        assert twin.cursors["world_seed"].tolist() == [5, 5]
        np.testing.assert_array_equal(twin.phases, clock.phases[[0, 0]])


def test_one_lane_is_the_plain_evaluation():
    plain = clenvs.evaluate(DOORS, Latest, 3, probes=2)
    for agent in (SharedLatest, WorldsLatest):
        result = evaluate(agent, lanes=1, probes=2)
        np.testing.assert_array_equal(result.stateful, plain.stateful)
        np.testing.assert_array_equal(result.retention, plain.retention)
    assert "lanes" not in plain.terms.to_dict()
    assert plain.to_dict()["lanes"] == 1


@pytest.mark.parametrize("timing", ["fixed", "random"])
def test_every_kind_of_shared_agent_plays_alike_in_any_chunks(timing):
    more = {"probes": 2, "env_kwargs": {"timing": timing}}
    env = gym.make_vec(DOORS, 4, world=0)
    first = evaluate(SharedLatest, **more)
    assert first.gain.low > 0
    assert first.stateful.shape == (3, len(first.schedule))
    for agent, size in [
        (SharedLatest, 1),
        (WorldsLatest, None),
        (WorldsLatest, 2),
        (clenvs.make_agent(SharedLatest, env), None),
        (clenvs.make_agent(WorldsLatest, env), None),
    ]:
        other = evaluate(agent, batch_size=size, **more)
        for name in ("stateful", "stateless", "retention", "untrained", "oracle"):
            np.testing.assert_array_equal(getattr(other, name), getattr(first, name))
        np.testing.assert_array_equal(other.logs["door"], first.logs["door"])
        np.testing.assert_array_equal(other.costs["steps"], first.costs["steps"])


def test_no_lane_runs_ahead_and_costs_are_summed_over_lanes():
    class Watching(SharedLatest):
        def act(self, observations, info, lanes):
            assert len(set(info["instance"])) == 1
            assert set(lanes) <= {0, 1, 2, 3}
            self.charge(1, 0.5, lanes)
            return super().act(observations, info, lanes)

    result = evaluate(Watching)
    assert (result.costs["steps"] > 4 * len(result.schedule)).all()
    np.testing.assert_array_equal(result.costs["tokens"], result.costs["steps"])


def test_concepts_are_the_phases_and_results_are_not_compared_across_lanes():
    result = evaluate("random", env_kwargs={"schedule": BLENDED})
    assert result.concepts.tolist() == [[0] * 5 + [1] * 6 + [2] * 4] * 3
    assert "4 lanes" in str(result.terms)
    with pytest.raises(ConfigError, match="differ in lanes"):
        clenvs.compare(result, evaluate("random", lanes=2, env_kwargs={"schedule": BLENDED}))


class OwnShared(BatchLatest):
    def __init__(self, *arguments, lanes="mine", env_id="mine"):
        super().__init__(*arguments)
        assert lanes == env_id == "mine"
        self.shared = True


class Deaf(WorldsLatest):
    def __init__(self, observation_space, action_space, seeds):
        super().__init__(observation_space, action_space, seeds)


@pytest.mark.parametrize(
    ("agent", "reason"),
    [
        *[(each, "shared = True") for each in (Latest, BatchLatest, OwnShared, "adaptive")],
        (Deaf, "can't be told its lanes"),
        (SharedLatest(None, gym.spaces.Discrete(4), [0]), "built for 1 lanes, not 4"),
    ],
)
def test_an_agent_that_cannot_share_is_refused_and_still_plays_one_lane(agent, reason):
    with pytest.raises(IncompatibleError, match=reason):
        evaluate(agent)
    assert evaluate(agent, lanes=1).gain.mean > 0


def test_bad_lanes_are_refused():
    with pytest.raises(ConfigError, match="lanes must be a whole number"):
        evaluate(SharedLatest, lanes=0)
    with pytest.raises(ConfigError, match="lanes is a setting of the evaluation"):
        evaluate(WorldsLatest, agent_kwargs={"lanes": 4})


def test_a_fault_names_its_world():
    class Short(SharedFirst):
        def act(self, observations, info, lanes):
            return [0] * (3 if self.seeds[0] == second else 4)

    second = clenvs.make_agent(Short, gym.make_vec(DOORS, 4), seed=8).seeds[0]
    with pytest.raises(clenvs.AgentError, match=r"3 actions for 4 lanes.* world 8, instance 0"):
        evaluate(Short, [5, 8])


@pytest.mark.parametrize("mode", ["vector_entry_point", "sync"])
def test_make_agent_has_one_learner_for_a_pinned_environment(mode):
    pinned, free = (gym.make_vec(DOORS, 4, mode, world=world) for world in (3, None))
    built = [clenvs.make_agent(WorldsLatest, env) for env in (pinned, free)]
    assert [(agent.lanes, agent.env_id) for agent in built] == [(4, DOORS), (1, DOORS)]
    assert clenvs.make_agent(WorldsLatest, free, lanes=2).doors.shape == (2,)
    with pytest.raises(ConfigError, match="does not divide"):
        clenvs.make_agent(WorldsLatest, free, lanes=3)
    vector.StatelessReset(free, built[1])
    for agent in (built[0], clenvs.make_agent(SharedLatest, pinned)):
        with pytest.raises(ConfigError, match="can't be wiped lane by lane"):
            vector.StatelessReset(pinned, agent)


def test_chunks_count_lanes():
    def sizes(id, agent, worlds, lanes):
        config = EnvConfig(id, lanes=lanes)
        return list(map(len, config.chunks(np.arange(worlds), AgentFactory(agent, config.id))))

    assert sizes(DOORS, SharedLatest, 16, 64) == [16]
    assert sizes(DOORS, SharedLatest, 32, 64) == [16, 16]
    assert sizes(DOORS, SharedLatest, 2, 5000) == [1, 1]
    assert sizes("database", SharedLatest, 8, 4) == [4, 4]  # the domain holds 16


def test_a_leak_between_worlds_is_still_found():
    class Pooled(WorldsLatest):
        def __init__(self, *arguments, **keywords):
            super().__init__(*arguments, **keywords)
            self.votes = np.zeros(4)

        def act(self, observations, info, lanes):
            return np.full(len(lanes), self.votes.argmax())

        def learn(self, step, lanes):
            if step.done.any():
                np.add.at(self.votes, step.info["target"][step.done], 1)

    with pytest.warns(clenvs.MemoryWarning, match="share self.votes"):
        evaluate(Pooled, 9, lanes=3)

    class InItsClass(SharedLatest):
        def learn(self, step, lanes):
            if step.done.any():
                InItsClass.door = int(step.info["target"][step.done][-1])

    with pytest.warns(clenvs.MemoryWarning, match="differently"):
        evaluate(InItsClass, 9)
    with pytest.raises(clenvs.AgentError, match="differently"):
        clenvs.check_agent(DOORS, InItsClass, lanes=3)


def test_a_pytorch_learner_needs_nothing_but_shared():
    torch = pytest.importorskip("torch")

    class Learner(clenvs.BatchAgent):
        shared = True

        def __init__(self, observation_space, action_space, seeds):
            super().__init__(observation_space, action_space, seeds)
            torch.manual_seed(seeds[0])
            self.net = torch.nn.Linear(5, 4)
            self.optimizer = torch.optim.Adam(self.net.parameters(), 0.3)

        def act(self, observations, info, lanes):
            return self.net(torch.as_tensor(observations)).argmax(1)

        def learn(self, step, lanes):
            if step.done.any():
                logits = self.net(torch.as_tensor(step.observation[step.done]))
                doors = torch.as_tensor(step.info["target"][step.done])
                loss = torch.nn.functional.cross_entropy(logits, doors)
                self.optimizer.zero_grad()
                loss.backward()
                self.optimizer.step()
                self.log(loss=loss)

    still = {"schedule": [Phase(0, 15), Phase(0, 15)]}
    probed = evaluate(Learner, probes=1, env_kwargs=still)
    plain = evaluate(Learner, batch_size=1, env_kwargs=still)
    assert (plain.stateful[:, 15:].mean(axis=1) > 0.9).all()
    np.testing.assert_array_equal(probed.stateful, plain.stateful)
    np.testing.assert_array_equal(probed.logs["loss"], plain.logs["loss"])
    clenvs.check_agent(DOORS, Learner, lanes=4, instances=4)


def test_a_learner_that_counts_on_its_rows_is_told_why_the_stateless_arm_has_fewer():
    class ByRow(SharedLatest):
        def act(self, observations, info, lanes):
            self.values = np.zeros(len(lanes))
            return super().act(observations, info, lanes)

        def learn(self, step, lanes):
            self.values[:] = step.reward.reshape(self.values.shape)

    with pytest.raises(clenvs.AgentError, match="by lane, not by row") as caught:
        clenvs.evaluate(DOORS, ByRow, 1, lanes=8)
    assert isinstance(caught.value.__cause__, ValueError)
