import pickle
from contextlib import closing

import gymnasium as gym
import numpy as np
import pytest

import clenvs
from clenvs import AgentError, ConfigError, evaluate
from clenvs.core.agent.factory import AgentFactory
from clenvs.evaluation.play.arm_run import ArmRun
from clenvs.evaluation.play.env_config import EnvConfig
from clenvs.wrappers import RecordLifetime, StatelessReset
from tests.toys import ARMS, BARE, DOORS, BatchLatest, Doors, Latest, own_loop

SPACES = Doors.observation_space, Doors.action_space


class Dice(clenvs.Agent):
    def act(self, observation, info):
        return self.rng.integers(ARMS)


class Paid(Latest):
    price = 0.01

    def act(self, observation, info):
        self.charge(10, self.price, calls=1)
        return super().act(observation, info)


def same_arms(a, b):
    return np.array_equal(a.stateful, b.stateful) and np.array_equal(a.stateless, b.stateless)


@pytest.mark.parametrize("agent", [Latest, BatchLatest, "tests.toys:Latest", Latest(*SPACES)])
def test_every_way_to_name_an_agent_and_every_chunking_agree(agent):
    assert same_arms(
        evaluate(DOORS, agent, [0, 1, 2], batch_size=2), evaluate(DOORS, "adaptive", 3)
    )


def test_a_batch_agent_object_is_split_by_world():
    agent = BatchLatest(*SPACES, [0])
    agent.doors[:] = 2
    twin = Latest(*SPACES)
    twin.door = 2
    assert same_arms(evaluate(DOORS, agent, 3), evaluate(DOORS, twin, 3))


def test_an_agent_that_only_rolls_dice_has_a_gain_of_exactly_0():
    result = evaluate(DOORS, Dice, 8)
    assert result.gain == result.normalized_gain == (0, 0, 0)
    assert same_arms(result, evaluate(DOORS, Dice(*SPACES, seed=99), 8))


def test_score_gives_a_users_own_loop_the_same_result():
    records = []
    for stateless in (False, True):
        records.append(RecordLifetime(gym.make(DOORS, stretch=2)))
        for seed in (5, 9, 2):
            agent = Latest(*SPACES)
            own_loop(StatelessReset(records[-1], agent) if stateless else records[-1], agent, seed)
    expected = evaluate(DOORS, Latest, [5, 9, 2], env_kwargs={"stretch": 2}).metrics
    assert clenvs.score(DOORS, *records, env_kwargs={"stretch": 2}).metrics == expected
    arrays = [record.rewards for record in records]
    assert clenvs.score(DOORS, *arrays, [5, 9, 2], {"stretch": 2}).metrics == expected
    with pytest.raises(ConfigError, match="another schedule"):
        clenvs.score(DOORS, *records)
    with pytest.raises(ConfigError, match="given seeds"):
        clenvs.score(DOORS, *records, seeds=3, env_kwargs={"stretch": 2})
    with pytest.raises(ConfigError, match="a lifetime has 40 instances"):
        clenvs.score(DOORS, *arrays)
    arrays[1][2, 7] = np.nan
    with pytest.raises(ConfigError, match="stateless has no reward for instance 7 of lifetime 2"):
        clenvs.score(DOORS, *arrays, env_kwargs={"stretch": 2})


def test_the_stateless_arm_learns_within_an_instance_but_not_from_its_end():
    seen = []

    class Spy(Latest):
        def learn(self, step):
            seen.append(step.done)

    with closing(ArmRun(EnvConfig(DOORS), AgentFactory(Spy, DOORS), np.arange(8), False)) as run:
        run.advance()
    assert set(seen) == {False}


def test_a_concurrent_agent_plays_stateless_instances_abreast_to_the_same_result():
    widths = set()

    class Wide(BatchLatest):
        @classmethod
        def concurrency(cls):
            return 14

        def act(self, observations, info, lanes):
            widths.add(len(lanes))
            self.charge(1, lanes=lanes)
            return super().act(observations, info, lanes)

    wide, narrow = evaluate(DOORS, Wide, 2), evaluate(DOORS, BatchLatest, 2)
    assert max(widths) == 14
    assert same_arms(wide, narrow)
    assert wide.total_cost.tokens == wide.total_cost.steps == narrow.total_cost.steps


def test_probes_leave_the_lifetime_alone_and_see_forgetting():
    class Cold(Doors):
        probe_warmup = False

    clenvs.register("Toy/Cold-v0", Cold, noise=0)
    probed = evaluate("Toy/Cold-v0", Latest, 16, probes=3)
    assert same_arms(probed, evaluate("Toy/Cold-v0", Latest, 16))
    assert probed.retention.shape == (16, 5, 3)
    for phase, concept in enumerate([0, 1, 0, 2, 1]):
        assert probed.retention[:, phase, concept] == pytest.approx(1)
        assert np.delete(probed.retention[:, phase], concept, axis=1).max() <= 0.5
    assert probed.forgetting.low > 0.5
    assert evaluate(DOORS, Latest, 4, probes=2, env_kwargs={"noise": 0}).retention == pytest.approx(
        1
    )


def test_probes_meet_the_same_unseen_instances_after_every_phase():
    seen = []

    class Spy(Latest):
        check_memory = False

        def act(self, observation, info):
            seen.extend(observation[-1:][observation[-1:] > 0].tolist())
            return 0

    evaluate(DOORS, Spy, 1, probes=3)
    lifetime, held_out = 40, 3 * (Doors.window + 3)
    assert sorted(np.unique(seen, return_counts=True)[1]) == [2] * lifetime + [6] * held_out


def test_costs():
    result = evaluate(DOORS, Paid, 4, probes=1, batch_size=3)
    cost, total = result.cost, result.total_cost
    assert 40 <= cost.steps == evaluate(DOORS, Paid, 4).cost.steps <= 80
    assert (cost.tokens, cost.counts) == (10 * cost.steps, {"calls": cost.steps})
    assert total.dollars == pytest.approx(0.01 * total.steps)
    assert total.steps >= 4 * (cost.steps + 40 + 6 * 3 * 3)
    assert cost.memory_bytes > 0
    unpriced = evaluate(DOORS, type("Unpriced", (Paid,), {"price": None}), 2).cost
    assert (unpriced.dollars, evaluate(DOORS, Latest, 2).cost.dollars) == (None, 0)


def test_seconds_are_the_agents_and_not_the_environments(monkeypatch):
    now = [0.0]

    def taking(seconds, method):
        def slow(*arguments):
            now[0] += seconds
            return method(*arguments)

        return slow

    monkeypatch.setattr("clenvs.evaluation.play.player.working_time", lambda: now[0])
    monkeypatch.setattr(Doors, "step", taking(1000, Doors.step))
    monkeypatch.setattr(Latest, "act", taking(2, Latest.act))
    cost = evaluate(DOORS, Latest, 3, probes=1).cost
    assert cost.seconds == pytest.approx(2 * cost.steps)


def test_wrappers_change_what_the_agent_sees_but_not_the_score():
    rewards = []

    class Spy(Latest):
        def learn(self, step):
            rewards.append(step.reward)
            super().learn(step)

    scaled = [lambda env: gym.wrappers.TransformReward(env, lambda reward: 100 * reward)]
    wrapped, bare = (
        evaluate(DOORS, Spy, 3, wrappers=scaled, probes=2),
        evaluate(DOORS, Latest, 3, probes=2),
    )
    assert max(rewards) > 90
    assert wrapped.metrics == bare.metrics
    assert evaluate(DOORS, "oracle", 3, wrappers=scaled).normalized_reward == (1, 1, 1)


def test_a_run_resumes_from_a_checkpoint_at_any_point():
    def start():
        config = EnvConfig(DOORS, {"schedule": "short"})
        return ArmRun(config, AgentFactory(Paid, DOORS), np.arange(3), True, probes=1)

    whole, pieces = start(), start()
    while not whole.finished:
        whole.advance()
        pieces.advance()
        saved, pieces = pickle.dumps(pieces.checkpoint()), start()
        pieces.resume(pickle.loads(saved))
    a, b = whole.finish(), pieces.finish()
    assert np.array_equal(a.rewards, b.rewards)
    assert np.array_equal(a.probes, b.probes)
    assert np.array_equal(a.costs["tokens"], b.costs["tokens"])


def test_an_agent_that_raises_is_reported_with_its_world_instance_and_traceback():
    class Fragile(Latest):
        def act(self, observation, info):
            return 1 // (info["instance"] != 3 or self.seed != doomed)

    doomed = clenvs.make_agent(Latest, gym.make(DOORS), seed=12).seed
    with pytest.raises(
        AgentError, match=r"Fragile raised ZeroDivision.* world 12, instance 3"
    ) as raised:
        evaluate(DOORS, Fragile, [11, 12, 13])
    assert isinstance(raised.value.__cause__, ZeroDivisionError)


@pytest.mark.parametrize("action", [ARMS, None, [1, 2]])
def test_an_invalid_action_is_reported_with_its_world(action):
    agent = type("Wild", (Latest,), {"act": lambda *args: action})
    with pytest.raises(AgentError, match="invalid action in world 7, instance 0"):
        evaluate(DOORS, agent, [7, 8])


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"seeds": 0}, "seeds must be"),
        ({"seeds": []}, "seeds is empty"),
        ({"seeds": [1, 2, 1]}, "seed 1 is repeated"),
        ({"seeds": [-1]}, "a seed must be"),
        ({"probes": -1}, "probes must be"),
        ({"batch_size": 0}, "batch_size must be"),
        ({"wrappers": ["History"]}, "each wrapper must be"),
    ],
)
def test_wrong_arguments(keywords, message):
    with pytest.raises(ConfigError, match=message):
        evaluate(DOORS, Latest, **keywords)


def test_without_baselines_only_their_metrics_are_missing():
    result = evaluate(BARE, Latest, 8)
    assert result.normalized_gain is result.normalized_reward is result.oracle_reward is None
    assert result.gain.low > 0
    assert not result.privileged
    assert evaluate(DOORS, "oracle", 2).privileged


def test_an_oracle_made_for_one_environment_is_told_each_world():
    oracle = clenvs.make_agent("oracle", gym.make(DOORS))
    assert evaluate(DOORS, oracle, 4).normalized_reward == (1, 1, 1)
