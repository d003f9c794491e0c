"""A lone agent, which plays without batches, meets exactly what it does beside another."""

import array

import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import data_equivalence

import clenvs
from clenvs.core.config.errors import AgentError, ConfigError
from clenvs.evaluation.play import solo_player
from tests.toys import BARE

#: By seed: all that ``Witness`` was given.
SEEN = {}


class Witness(clenvs.Agent):
    """Its play depends on its generator and on all that it has earned."""

    check_memory = False
    total = 0.0

    def act(self, observation, info):
        SEEN.setdefault(self.seed, []).append((observation, info))
        self.action_space.seed(int(self.rng.integers(1000) + 1000 * abs(self.total)))
        return self.action_space.sample()

    def learn(self, step):
        SEEN[self.seed].append(tuple(step))
        self.total += step.reward
        if step.info["instance"] % 3:
            self.log(total=self.total)


class LastStep(Witness):
    needs_last_step = True


class Ticket(clenvs.Domain):
    """One step, which pays the action. Action 1 pays NaN, and action 2 breaks the domain."""

    observation_space, action_space = spaces.Box(0, 1, (1,)), spaces.Discrete(3)
    max_steps = 1

    def make_world(self, rng):
        return None

    def make_concept(self, world, concept, rng):
        return {}

    def begin(self, parameters, rng):
        return [0.0]

    def step(self, action):
        return [0.0], [0.0, np.nan][action], True


class Boxed(Ticket):
    observation_space = spaces.Dict(x=spaces.Box(0, 1, (1,)))

    def begin(self, parameters, rng):
        return {"x": [0.0]}

    def step(self, action):
        return {"x": [0.0]}, action, True


@pytest.fixture(scope="module", autouse=True)
def ids():
    clenvs.register("Solo/Ticket-v0", Ticket)
    clenvs.register("Solo/Boxed-v0", Boxed)


def witnessed(id, agent, seeds, **keywords):
    SEEN.clear()
    result = clenvs.evaluate(id, agent, seeds, **keywords)
    return result, next(iter(SEEN.values()))


@pytest.mark.parametrize(
    ("id", "agent", "keywords", "probes"),
    [
        ("poker", Witness, {}, 0),
        ("poker", LastStep, {"timing": "random", "reveal": "concept"}, 2),
        ("spectrum", Witness, {"salt": "pepper", "timing": "random"}, 1),
        ("sales", LastStep, {"world": "fresh"}, 0),
        ("cohort", Witness, {"world": 7, "split": "train"}, 0),
        ("forage", Witness, {}, 0),
        (BARE, Witness, {"reveal": "drift"}, 2),
    ],
)
def test_alone_or_in_a_batch_an_agent_meets_the_same(id, agent, keywords, probes, monkeypatch):
    calls, play_on = [], solo_player.SoloPlayer.play_on
    monkeypatch.setattr(
        solo_player.SoloPlayer, "play_on", lambda *given: calls.append(1) or play_on(*given)
    )
    schedule = [{"concept": 0, "instances": 21}, {"concept": 1, "instances": 20, "blend": 9}]
    keywords = {"env_kwargs": {"schedule": schedule, **keywords}, "probes": probes}
    batch, in_batch = witnessed(id, agent, [5, 6], **keywords)
    assert not calls
    alone, on_its_own = witnessed(id, agent, [5], **keywords)
    assert calls
    assert data_equivalence(tuple(on_its_own), tuple(in_batch), exact=True)
    np.testing.assert_array_equal(alone.stateful, batch.stateful[:1])
    np.testing.assert_array_equal(alone.stateless, batch.stateless[:1])
    np.testing.assert_array_equal(alone.logs["total"], batch.logs["total"][:1])
    for name in ("costs", "stateless_costs"):
        assert getattr(alone, name)["steps"] == getattr(batch, name)["steps"][0]


def rewards(id, agent, seeds):
    """Both arms of the first world."""
    schedule = [{"concept": 0, "instances": 6}, {"concept": 1, "instances": 6}]
    result = clenvs.evaluate(id, agent, seeds, env_kwargs={"schedule": schedule})
    return result.stateful[0].tolist(), result.stateless[0].tolist()


@pytest.mark.parametrize("seeds", [[5], [5, 6]])
@pytest.mark.parametrize("kind", ["list", "tensor", "array.array"])
def test_a_buffer_that_is_filled_anew_plays_as_fresh_actions_do(kind, seeds):
    make = {"list": list, "array.array": lambda values: array.array("f", values)}.get(kind)
    make, buffers = make or pytest.importorskip("torch").tensor, {}

    class Fresh(clenvs.Agent):
        check_memory = False

        def act(self, observation, info):
            return make(self.rng.random(self.action_space.shape).tolist())

    class Thrifty(Fresh):
        def act(self, observation, info):
            action = super().act(observation, info)
            buffers.setdefault("only", action)[:] = action
            return buffers["only"]

    assert rewards("cohort", Thrifty, seeds) == rewards("cohort", Fresh, seeds)


def test_what_learn_takes_from_an_info_is_there_for_act():
    class Greedy(clenvs.Agent):
        def act(self, observation, info):
            return int("action_mask" in info)

        def learn(self, step):
            del step.info["action_mask"]

    assert rewards("poker", Greedy, [5]) == rewards("poker", Greedy, [5, 6])


def test_what_act_takes_from_an_observation_is_there_for_learn():
    class Greedy(clenvs.Agent):
        found = 0

        def act(self, observation, info):
            del observation["x"]
            return self.found

        def learn(self, step):
            self.found = len(step.observation)

    assert rewards("Solo/Boxed-v0", Greedy, [5])[0] == [0] + [1] * 11


def test_an_agent_whose_constructor_makes_it_privileged_is_told():
    class Told(clenvs.Agent):
        check_memory = False

        def __init__(self, *arguments):
            super().__init__(*arguments)
            self.privileged = True

        def tell(self, parameters):
            told.append(parameters)

        def act(self, observation, info):
            return 0

    told = []
    rewards("Solo/Ticket-v0", Told, [5])
    assert len(told) == 2 * 12


@pytest.mark.parametrize("seeds", [[5], [5, 6]])
def test_a_tool_call_may_be_a_dict(seeds):
    class Caller(clenvs.Agent):
        def act(self, observation, info):
            self.reply = {"name": "call", "arguments": {}} if self.rng.random() < 0.5 else "call"
            return self.reply

        def learn(self, step):
            assert step.action == self.reply

    class Speaker(clenvs.Agent):
        def act(self, observation, info):
            return "call"

    assert rewards("CL/PokerText-v0", Caller, seeds) == rewards("CL/PokerText-v0", Speaker, seeds)


def broken(fault, wiped):
    """An agent that does ``fault`` in instance 37 of one arm."""

    class Broken(clenvs.Agent):
        check_memory = False
        has_learned = False

        def act(self, observation, info):
            return fault() if info["instance"] == 37 and self.has_learned != wiped else 0

        def learn(self, step):
            self.has_learned = step.done or self.has_learned

    return Broken


@pytest.mark.parametrize("wiped", [False, True])
@pytest.mark.parametrize("id", ["Solo/Ticket-v0", "poker"])
@pytest.mark.parametrize(
    ("fault", "words"), [(lambda: 1 / 0, "raised ZeroDivisionError"), (lambda: 9, "invalid action")]
)
def test_an_agents_fault_names_its_instance(id, wiped, fault, words):
    with pytest.raises(AgentError, match=f"{words}.* in world 5, instance 37"):
        clenvs.evaluate(id, broken(fault, wiped), [5])


@pytest.mark.parametrize("wiped", [False, True])
def test_a_fault_within_a_batch_of_instances_names_its_own(wiped):
    class Misshapen(broken(lambda: [1, 2], wiped)):
        def act(self, observation, info):
            return super().act(observation, info) or np.zeros(self.action_space.shape)

    with pytest.raises(AgentError, match="invalid action in world 5, instance 37"):
        clenvs.evaluate("spectrum", Misshapen, [5])


@pytest.mark.parametrize("wiped", [False, True])
def test_a_domains_fault_is_not_the_agents(wiped):
    with pytest.raises(ConfigError, match="reward"):
        clenvs.evaluate("Solo/Ticket-v0", broken(lambda: 1, wiped), [5])
    with pytest.raises(IndexError):
        clenvs.evaluate("Solo/Ticket-v0", broken(lambda: 2, wiped), [5])


def test_the_agents_time_leaves_out_the_domains(monkeypatch):
    now = [0.0]
    for clock in ("working_time", "processor_time"):
        monkeypatch.setattr(solo_player, clock, lambda: now[0])
    monkeypatch.setattr(Ticket, "step", lambda *_: now.append(now.pop() + 1e6) or ([0], 0, True))

    class Slow(clenvs.Agent):
        def act(self, observation, info):
            now[0] += 1000
            return 0

        def learn(self, step):
            now[0] += 100

    cost = clenvs.evaluate("Solo/Ticket-v0", Slow, 1, env_kwargs={"schedule": "short"}).cost
    unchecked = cost.steps - 2  # the first instances are played in a batch, by the real clocks
    assert (cost.seconds, cost.cpu_seconds) == pytest.approx([1100 * unchecked] * 2, abs=99)
