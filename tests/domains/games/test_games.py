import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

import clenvs
from clenvs.domains.games.padding import Actions, Observations
from tests.contract import finish, same

SEQUENCE, DRIFT, ATARI = "CL/Sequence-v0", "CL/Drift-v0", "CL/Atari-v0"
IN_TURN = [{"concept": concept, "instances": 1} for concept in range(3)]


def inner(env):
    return env.unwrapped.lanes.domain.members[0]._current().unwrapped


class Forgets(gym.Env, gym.utils.EzPickle):
    """Loses its state when it is pickled, as the environments of Box2D and MuJoCo do."""

    observation_space = spaces.Box(-np.inf, np.inf, (1,))
    action_space = spaces.Box(0.0, 4.0, (1,))

    def __init__(self):
        gym.utils.EzPickle.__init__(self)
        self.pace, self.count, self.wind, self.mood = 1.0, 2, np.zeros(2), "calm"

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = np.zeros(1, np.float32)
        return self.place, {}

    def step(self, action):
        self.place = self.place + self.pace * action + self.np_random.random()
        return self.place, 1.0, False, False, {}


gym.register("Toy/Forgets-v0", Forgets, max_episode_steps=6)


def test_a_sequence_plays_each_environment_by_its_own_rules():
    [taxi] = (id for id in gym.registry if id.startswith("Taxi-"))  # v3 in Gymnasium 1.2
    env = gym.make(SEQUENCE, envs=["CartPole-v1", "MountainCar-v0", taxi], schedule=IN_TURN)
    assert (env.observation_space.shape, env.action_space) == ((500,), spaces.Discrete(6))
    observation, info = env.reset(seed=0)
    assert info["action_mask"].tolist() == [1, 1, 0, 0, 0, 0]
    assert observation == pytest.approx([*inner(env).state, *[0] * 496])
    assert finish(env, (observation, info))[-1][2:4] == (True, False)
    trace = finish(env, env.reset())
    assert (len(trace) - 1, trace[-1][1:4]) == (200, (-1, False, True))
    observation, info = env.reset()
    assert observation.argmax() == inner(env).s
    assert same(info["action_mask"], inner(env).action_mask(inner(env).s))
    assert env.unwrapped.truth()["env"] == taxi


def test_the_default_schedule_visits_every_environment_twice():
    lakes = [{"id": "FrozenLake-v1", "is_slippery": slips} for slips in (True, False)] * 2
    env = gym.make(SEQUENCE, envs=lakes, label=True)
    assert [phase.concept for phase in env.unwrapped.schedule.phases] == [0, 1, 2, 3] * 2
    assert env.reset(seed=0, options={"instance": 400})[0][-4:].tolist() == [0, 0, 1, 0]


def test_images_are_padded_along_each_axis_and_mixed_actions_become_a_box():
    images = [spaces.Box(0, 255, shape, np.uint8) for shape in ((2, 3, 1), (3, 2, 1))]
    padded = Observations(images, 100).widen(0, np.full((2, 3, 1), 200, np.uint8))
    assert (padded.dtype, padded[:, 0, 0].tolist()) == (np.uint8, [200, 200, 0])
    actions = Actions([spaces.Discrete(2, start=5), spaces.Box(0, 10, (3,))])
    assert actions.narrow(0, np.array([0, 0.5, 1])) == 6
    assert actions.narrow(1, np.array([-1, 0, 1])).tolist() == [0, 5, 10]


def test_an_environment_that_pickles_badly_is_copied_in_mid_episode():
    env = gym.make(SEQUENCE, envs=["Toy/Forgets-v0"], bound=12)
    env.reset(seed=0)
    steps = [env.step([2.0]) for _ in range(3)]
    with pytest.warns(UserWarning, match="are clipped"):
        rest, own = (finish(each, steps[-1]) for each in (pickle.loads(pickle.dumps(env)), env))
    assert same(rest, own)
    assert rest[-1][0] == 12, "what has no bound is clipped"


def test_drift_reaches_what_cartpole_derives_from_its_attributes():
    env = gym.make(DRIFT, concepts=[{"length": 2, "masspole": 0.5}, {}], schedule=IN_TURN)
    finish(env, env.reset(seed=0))
    assert (inner(env).polemass_length, inner(env).total_mass) == (1.0, 1.5)
    env.reset()
    assert (inner(env).length, inner(env).polemass_length) == (0.5, 0.05)


def test_a_blend_moves_numbers_in_a_line_and_draws_the_rest_by_lot():
    concepts = [{}, {"pace": 5, "count": 10, "wind": [4, 8], "mood": "wild"}]
    schedule = [IN_TURN[0], {"concept": 1, "instances": 4, "blend": 3}]
    env = gym.make(DRIFT, env="Toy/Forgets-v0", concepts=concepts, schedule=schedule)
    for k in range(5):
        env.reset(seed=0, options={"instance": k})
        own = inner(env)
        assert (own.pace, own.count, own.wind.tolist()) == (1 + k, 2 + 2 * k, [k, 2 * k])
        assert type(own.count) is int
        assert own.mood == ("calm", "wild")[env.unwrapped.truth()["concept"]]


@pytest.mark.parametrize("id", [SEQUENCE, DRIFT])
def test_gain_and_probes_work(id):
    keywords = {"schedule": IN_TURN, "max_steps": 30}
    result = clenvs.evaluate(id, "random", 2, env_kwargs=keywords, probes=2)
    assert result.retention.shape == (2, 3, 3)
    assert result.gain == result.forgetting == (0, 0, 0)
    assert result.normalized_reward is None


@pytest.mark.parametrize(
    ("id", "keywords", "message"),
    [
        (SEQUENCE, {"envs": []}, "envs must be a list that is not empty"),
        (SEQUENCE, {"envs": ["Cartpol-v1"]}, "did you mean 'CartPole-v1'"),
        (SEQUENCE, {"envs": [3]}, "expected a Gymnasium id"),
        (SEQUENCE, {"envs": [{"id": "CartPole-v1", "size": 3}]}, "can't make CartPole-v1"),
        (SEQUENCE, {"envs": ["CL/Poker-v0"]}, "has a schedule of its own"),
        (DRIFT, {"concepts": [{"lenght": 1}]}, "did you mean 'length'"),
        (DRIFT, {"concepts": [{"length": "long"}]}, "length must be a number"),
        (DRIFT, {"concepts": [1]}, "must be a table"),
        (DRIFT, {"env": "Acrobot-v1"}, "give the concepts of Acrobot-v1"),
    ],
)
def test_a_mistake_gets_one_line(id, keywords, message):
    with pytest.raises(clenvs.ConfigError, match=message) as caught:
        gym.make(id, **keywords)
    assert "\n" not in str(caught.value)


def test_an_atari_game_depends_on_its_seed_and_not_on_what_the_console_played_before():
    pytest.importorskip("ale_py")
    keywords = {"games": ["ALE/SpaceInvaders-v5"], "max_steps": 120}
    with gym.make(ATARI, **keywords) as used, gym.make(ATARI, **keywords) as new:
        other = finish(used, used.reset(seed=1))
        trace = finish(used, used.reset(seed=2))
        assert same(trace, finish(new, new.reset(seed=2)))
    assert not same(trace[-1][0], other[-1][0])
    assert same(trace[-1][0][:3], trace[-2][0][1:]), "the last four frames"
    assert sum(step[1] for step in trace[1:]) >= 5
    with pytest.raises(clenvs.ConfigError, match="did you mean 'pong'"):
        gym.make(ATARI, games=["pongg"])


@pytest.mark.parametrize(
    ("name", "keywords"),
    [("ppo-ewc", {"n_steps": 8, "n_epochs": 1}), ("dqn", {"learning_starts": 4, "batch_size": 4})],
)
def test_a_convolutional_policy_trains_on_atari(name, keywords):
    pytest.importorskip("ale_py")
    pytest.importorskip("stable_baselines3")
    from tests.toys import own_loop

    games = {"games": ["breakout", "pong"], "max_steps": 8, "schedule": IN_TURN[:2]}
    with gym.make(ATARI, reveal="drift", **games) as env:
        agent = clenvs.make_agent(name, env, **keywords)
        before = agent.model.policy.parameters_to_vector()
        own_loop(env, agent, 0)
    assert "Conv2d" in str(agent.model.policy)
    assert agent.updates == 2
    assert not same(agent.model.policy.parameters_to_vector(), before)


@pytest.mark.parametrize(
    ("keywords", "kept_up"),
    [
        ({}, [True, True, True]),
        ({"concepts": [{"force_mag": 10}, {"force_mag": -10}]}, [True, False]),
    ],
)
def test_one_rule_balances_the_default_poles_and_not_those_of_the_example(keywords, kept_up):
    env, scores = gym.make(DRIFT, schedule=IN_TURN, **keywords), []
    for instance in range(len(kept_up)):
        (seen, _), done, score = env.reset(seed=None if instance else 0), False, 0
        while not done:
            seen, reward, *ends, _ = env.step(int(seen @ [0.1, 0.5, 10, 2] > 0))
            score, done = score + reward, any(ends)
        scores.append(score)
    assert [score == 500 for score in scores] == kept_up
