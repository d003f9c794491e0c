"""``ppo``, ``dqn`` and their remedies."""

import pickle
import warnings

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces

import clenvs
from clenvs.agents.rl.sb3.dense import in_numpy
from clenvs.agents.rl.sb3.ppo import PPO
from clenvs.wrappers import StatelessReset
from tests.toys import DOORS, own_loop

QUICK = {
    "ppo": {"n_steps": 16, "batch_size": 16, "n_epochs": 2, "learning_rate": 0.01, "hidden": 8},
    "dqn": {"learning_starts": 8, "batch_size": 16, "exploration_steps": 40, "train_freq": 4},
}
NAMES = ["ppo", "ppo-ewc", "ppo-replay", "dqn", "dqn-ewc"]
TWO_PHASES = [{"concept": 0, "instances": 40}, {"concept": 1, "instances": 40}]


def quick(name, **more):
    return {**QUICK[name[:3]], **({"samples": 24} if "ewc" in name else {}), **more}


def lived(name, reveal="nothing", **more):
    env = gym.make(DOORS, schedule=TWO_PHASES, reveal=reveal)
    agent = clenvs.make_agent(name, env, **quick(name, **more))
    own_loop(env, agent, 0)
    return agent


def weights(agent):
    return torch.cat([weight.detach().flatten() for weight in agent.model.policy.parameters()])


class Aim(clenvs.Domain):
    """Pays for actions near the top of any space, and truncates every instance."""

    max_steps = 2

    def __init__(self, seen, done, middle):
        self.middle = middle
        self.observation_space, self.action_space = seen, done
        self.seen = (
            np.int64(0)
            if seen.shape == ()
            else spaces.unflatten(seen, np.ones(spaces.flatdim(seen)))
        )

    def begin(self, parameters, rng):
        return self.seen

    def step(self, action):
        return self.seen, float(np.mean(action)) - self.middle, False


clenvs.register("Toy/Aim-v0", Aim)


@pytest.mark.parametrize("name", ["ppo", "dqn"])
def test_it_learns_which_door_pays(name):
    stationary = {"schedule": "stationary", "stretch": 4}
    result = clenvs.evaluate(DOORS, name, 3, env_kwargs=stationary, agent_kwargs=quick(name))
    assert result.gain.low > 0
    assert result.stateful[:, -40:].mean() > result.stateless.mean() + 0.25


@pytest.mark.parametrize("name", NAMES)
def test_evaluation_equals_a_users_loop_and_nothing_survives_restore(name):
    keywords = {"env_kwargs": {"reveal": "drift"}, "agent_kwargs": quick(name)}
    clenvs.check_agent(DOORS, name, seeds=1, instances=40, **keywords)
    result = clenvs.evaluate(DOORS, name, [3, 4], probes=1, **keywords)
    env = gym.make(DOORS, reveal="drift")
    agents = [clenvs.make_agent(name, env, 4, **quick(name)) for _ in range(2)]
    # Evaluation rekeys `rng` at each instance, which a loop must do to draw alike.
    for agent, arm in zip(agents, (result.stateful, result.stateless), strict=True):
        act = agent.act

        def rekeyed(observation, info, act=act, agent=agent):
            if info["action_mask"].all():
                agent.rekey(info["instance"])
            return act(observation, info)

        played = env if arm is result.stateful else StatelessReset(env, agent)
        proxy = type("Proxy", (), {"act": staticmethod(rekeyed), "learn": agent.learn})()
        assert own_loop(played, proxy, 4) == pytest.approx(arm[1])


@pytest.mark.parametrize("name", ["ppo-ewc", "ppo-replay", "dqn-ewc"])
@pytest.mark.parametrize("reveal", ["nothing", "drift"])
def test_a_remedy_of_strength_0_is_the_plain_learner_and_no_other_is(name, reveal):
    plain = weights(lived(name[:3], reveal))
    assert torch.equal(weights(lived(name, reveal, strength=0)), plain)
    assert not torch.equal(weights(lived(name, reveal, strength=1)), plain)


@pytest.mark.parametrize("name", ["ppo", "dqn"])
def test_it_never_asks_for_a_masked_action(name):
    env = gym.make(DOORS)
    agent, observation = clenvs.make_agent(name, env), env.reset(seed=0)[0]
    mask = np.array([0, 1, 0, 1], np.int8)
    assert {agent.act(observation, {"action_mask": mask}) for _ in range(40)} == {1, 3}


def test_dqn_takes_no_value_from_an_illegal_next_action():
    agent = clenvs.make_agent("dqn", gym.make(DOORS), **quick("dqn", learning_rate=0.01))
    with torch.no_grad():
        for net in (agent.own_model().q_net, agent.own_model().q_net_target):
            net.q_net[-1].bias[3] = 50
    seen, info = np.zeros(5, np.float32), {"action_mask": np.array([1, 0, 0, 0], np.int8)}
    for _ in range(100):
        agent.learn(clenvs.Step(seen, agent.act(seen, info), 0.0, seen, False, False, info))
    assert abs(agent.model.q_net(torch.zeros(1, 5))[0, 0].item()) < 1


@pytest.mark.parametrize(
    ("name", "seen", "done", "middle"),
    [
        ("ppo-ewc", spaces.Discrete(3), spaces.Box(10, 20, (2, 2)), 15),
        ("ppo-replay", spaces.Dict(a=spaces.Box(0, 1, (2,))), spaces.MultiBinary(2), 0.5),
        (
            "ppo",
            spaces.Box(0, 255, (5, 5, 3), np.uint8),
            spaces.MultiDiscrete([2, 2], start=[4, 4]),
            4.5,
        ),
        ("dqn", spaces.Dict(a=spaces.MultiBinary(2)), spaces.Discrete(2, start=7), 7.5),
    ],
)
def test_it_learns_in_other_spaces(name, seen, done, middle):
    env = gym.make(
        "Toy/Aim-v0",
        seen=seen,
        done=done,
        middle=middle,
        schedule=[{"concept": 0, "instances": 120}],
    )
    rewards = own_loop(env, clenvs.make_agent(name, env, **quick(name, gamma=0.0)), 0)
    assert np.mean(rewards[-30:]) / 2 > 0.25


@pytest.mark.parametrize("name", ["ppo", "dqn"])
def test_the_quick_path_gives_the_networks_own_outputs(name):
    agent, seen = lived(name), np.linspace(0, 1, 5, dtype=np.float32)
    assert in_numpy(agent.stack(agent.model.policy))
    expected = agent.outputs(agent.model.policy, torch.as_tensor(seen)[None])[0]
    assert agent.decide(seen) == pytest.approx(expected.detach().numpy(), abs=1e-5)


def test_a_snapshot_goes_on_in_another_agent_through_pickle():
    agent, env = lived("ppo-ewc"), gym.make(DOORS)
    twin = clenvs.make_agent("ppo-ewc", env, **quick("ppo-ewc"))
    twin.restore(pickle.loads(pickle.dumps(agent.snapshot())))
    for each in (agent, twin):
        each.rekey(0)
    assert own_loop(env, agent, 1) == own_loop(env, twin, 1)
    assert torch.equal(weights(agent), weights(twin))


def test_training_leaves_the_global_generators_alone():
    before = np.random.get_state()[1].copy(), torch.get_rng_state()  # noqa: NPY002
    assert lived("ppo").updates
    assert np.array_equal(np.random.get_state()[1], before[0])  # noqa: NPY002
    assert torch.equal(torch.get_rng_state(), before[1])


def test_a_subclass_can_freeze_weights_after_each_step():
    class Frozen(PPO):
        def after_step(self, model):
            model.policy.action_net.bias.data.zero_()

    env = gym.make(DOORS)
    agent = clenvs.make_agent(Frozen, env, **quick("ppo"))
    own_loop(env, agent, 0)
    assert agent.updates
    assert not agent.model.policy.action_net.bias.any()


def test_a_lifetime_too_short_for_an_update_warns_and_the_stateless_arm_does_not():
    with pytest.warns(UserWarning, match="no update in a whole lifetime: it needs 256 or more"):
        clenvs.evaluate(DOORS, "ppo", 1)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        clenvs.evaluate(DOORS, "ppo", 1, agent_kwargs=quick("ppo"))


@pytest.mark.parametrize(
    ("id", "name", "keywords", "message"),
    [
        ("spectrum", "dqn", {}, "dqn needs Discrete actions"),
        ("CL/PokerText-v0", "ppo", {}, "numeric observations and actions"),
        (DOORS, "ppo-ewc", {"n_step": 4}, "did you mean 'n_steps'"),
        (DOORS, "ppo", {"hidden": [8, 0]}, "width must be a whole number"),
        (DOORS, "dqn", {"device": "cuda:99"}, "not available here"),
    ],
)
def test_a_mistake_gets_one_line(id, name, keywords, message):
    with pytest.raises(clenvs.ConfigError, match=message):
        clenvs.evaluate(id, name, 1, agent_kwargs=keywords)


@pytest.mark.cuda
@pytest.mark.parametrize("name", NAMES)
def test_it_trains_on_cuda(name):
    agent = lived(name, device="cuda")
    assert agent.updates
    assert weights(agent).is_cuda
