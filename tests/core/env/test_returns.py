"""What a domain or an agent returns by mistake is named in a line."""

import traceback

import numpy as np
import pytest
import torch
from gymnasium import spaces
from gymnasium.wrappers import ClipAction, TransformObservation

import clenvs
from clenvs import AgentError, ConfigError, Outcome
from clenvs.core.config import registry
from clenvs.core.env.single import Env
from clenvs.core.env.vector import VectorEnv
from clenvs.suite.job import raise_traceback
from tests import toys

SEEN, NAN = np.zeros(2, np.float32), np.array([0, np.nan], np.float32)


class Returns(clenvs.Domain):
    observation_space = action_space = spaces.Box(-1, 1, (2,))
    phase_length = 1

    def __init__(self, first=SEEN, then=(SEEN, 1.0, True), space=None):
        self.first, self.then = first, then
        self.observation_space = space or self.observation_space

    def begin(self, parameters, rng):
        return self.first

    def step(self, action):
        return self.then


class Batched(clenvs.BatchDomain):
    observation_space = action_space = Returns.action_space
    begin = parameters = describe = lambda *_: None

    def __init__(self, size, more=(), seen=SEEN):
        super().__init__(size)
        self.more, self.seen = more, seen

    def step(self, lanes, actions):
        return np.ones(len(lanes)), np.ones(len(lanes), bool), *self.more

    def observe(self, lanes):
        return np.tile(self.seen, (len(lanes), 1))


@pytest.fixture
def id(monkeypatch):
    monkeypatch.setitem(registry.ENVS, "Toy/Returns-v0", registry.EnvEntry(Returns, "", {}))
    return "Toy/Returns-v0"


def play(domain, **keywords):
    env = Env(domain, **keywords)
    env.reset(seed=3)
    return env.step(SEEN)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"then": (SEEN, 1.0, True, False, {})}, "Returns.step returned Gymnasium's tuple"),
        ({"then": (SEEN, 1.0, False, True, None)}, "Gymnasium's tuple"),
        ({"then": (SEEN, 1.0, True, {"a": 1})}, r"Gymnasium's tuple \(.*done, info\)"),
        ({"then": Outcome(SEEN, 1.0, True, False, {})}, "Gymnasium's tuple"),
        ({"then": None}, r"Returns.step returned None: return \(observation, reward, done\)"),
        ({"then": (1.0, True)}, r"returned \(1.0, True\)"),
        ({"then": (SEEN, None, True)}, "the reward None"),
        ({"then": (1.0, SEEN, True)}, "must be one number"),
        ({"first": (SEEN, {})}, r"Returns.begin returned Gymnasium's \(observation, info\)"),
        ({"first": None}, "Returns.begin returned None"),
        ({"first": np.nan, "space": spaces.Discrete(2)}, r"not fit Discrete\(2\).*NaN"),
        ({"first": {}, "space": spaces.Dict(a=Returns.action_space)}, r"KeyError\('a'\)"),
    ],
)
def test_a_domains_mistake_is_named_in_every_interface(id, keywords, message):
    def in_a_vector():
        envs = VectorEnv(Returns, 2, **keywords)
        envs.reset(seed=3)
        envs.step([SEEN, SEEN])

    for way in (
        lambda: play(Returns, **keywords),
        in_a_vector,
        lambda: clenvs.evaluate(id, "random", [3], env_kwargs=keywords),
    ):
        with pytest.raises(ConfigError, match=message):
            way()


def test_a_stored_run_names_it_without_a_traceback(capsys):
    with pytest.raises(ConfigError) as raised:
        play(Returns, then=None)
    with pytest.raises(AgentError, match=r"^Returns.step returned None: return \("):
        raise_traceback("".join(traceback.format_exception(raised.value)))
    assert not capsys.readouterr().err


def test_what_only_looks_like_gymnasiums_is_played():
    *_, info = play(Returns, then=(SEEN, np.float32(1), np.True_, SEEN + 1, [1, 0]))
    assert (info["target"].tolist(), info["target_mask"].tolist()) == ([1, 1], [1, 0])
    pair, space = (
        (0, {"a": 1}),
        spaces.Tuple([spaces.Discrete(1), spaces.Dict(a=spaces.Discrete(2))]),
    )
    assert play(Returns, first=pair, then=(pair, 1, 1), space=space)[:2] == (pair, 1)


def test_a_batch_domains_mistakes_are_named_too():
    with pytest.raises(ConfigError, match=r"Batched.step returned 5 values.* Gymnasium's tuple"):
        play(Batched, more=(0, 0, {}))
    with pytest.warns(UserWarning, match="Batched gave NaN"):
        play(Batched, seen=NAN)


def seeing(change):
    return [lambda env: TransformObservation(env, change, None)]


@pytest.mark.parametrize(
    ("keywords", "wrappers", "cause"),
    [
        ({"first": NAN}, None, r"Returns gave NaN as observation\[1\]"),
        ({"then": (NAN, 1.0, True)}, None, r"Returns gave NaN as observation\[1\]"),
        ({}, seeing(lambda _: NAN), r"the wrappers gave NaN as observation\[1\]"),
    ],
)
def test_a_nan_is_named_and_stops_only_our_networks(id, keywords, wrappers, cause):
    given = {"env_kwargs": keywords, "wrappers": wrappers}
    with pytest.warns(UserWarning, match=cause):
        assert clenvs.evaluate(id, "random", [3], **given).stateful.min() == 1
    refusal = r"online can't learn from the NaN in observation\[1\], in world 3, instance 0"
    with pytest.warns(UserWarning, match=cause), pytest.raises(ConfigError, match=refusal):
        clenvs.evaluate(id, "online", [3], **given)


def test_a_nan_for_a_missing_value_is_said_once_and_a_wrapper_may_fill_it(id):
    parts, space = {"a": NAN}, spaces.Dict(a=Returns.action_space)
    with pytest.warns(UserWarning, match=r"observation\['a'\]\[1\]") as said:
        observation, *_ = play(Returns, first=parts, then=(parts, 1.0, True), space=space)
    assert len(said) == 1
    assert np.isnan(observation["a"][1])
    given = {"env_kwargs": {"first": NAN}, "wrappers": seeing(np.nan_to_num)}
    with pytest.warns(UserWarning, match="Returns gave NaN"):
        assert clenvs.evaluate(id, "online", 1, **given).stateful.min() == 1


def in_a_graph(*shape):
    return torch.zeros(shape, requires_grad=True) + 0


class Single(clenvs.Agent):
    def act(self, observation, info):
        return in_a_graph(*self.action_space.shape)


class Batch(clenvs.BatchAgent):
    def act(self, observations, info, lanes):
        return in_a_graph(len(lanes), *self.action_space.shape)


class Shared(Batch):
    shared = True


@pytest.mark.parametrize("agent", [Single, Batch, Shared])
def test_an_agents_action_with_a_gradient_is_named(id, agent):
    for name, wrappers in ((id, None), (id, [ClipAction]), (toys.BARE, None)):
        with pytest.raises(AgentError, match=r"invalid action .* requires a gradient") as raised:
            clenvs.evaluate(name, agent, 2, wrappers=wrappers)
        assert raised.value.__cause__ is None  # or the command line would print its traceback


def test_an_environment_names_a_gradient_and_plays_the_detached_action():
    for env, action in (Env(Returns), in_a_graph(2)), (VectorEnv(Returns, 3), in_a_graph(3, 2)):
        env.reset(seed=0)
        for given in (action, list(action)):
            with pytest.raises(ValueError, match="requires a gradient"):
                env.step(given)
        assert np.all(env.step(action.detach())[1] == 1)
