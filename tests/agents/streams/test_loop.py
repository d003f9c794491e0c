import gymnasium as gym
import numpy as np
import pytest
import torch

import clenvs
from clenvs.agents.streams.examples import Examples, fingerprints
from clenvs.agents.streams.loop import StreamAgent
from tests.streams import STRIPES, Lifetime, phases


class Diary(StreamAgent):
    task_examples = 20

    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self.calls, self.batches = [], []

    def predict(self, images, task):
        return torch.full((len(images),), 1 if task is None else 2)

    def begin_task(self, task):
        self.calls.append(f"begin {task}")

    def train(self, batch):
        self.calls.append(batch.task)
        self.batches.append(batch)

    def end_task(self, task, examples):
        self.calls.append(f"end {task}")
        self.given = examples


class Exact(Diary):
    needs_task = exact = True


def diary(cls, schedule, id=STRIPES, holdout=0, **env):
    life = Lifetime(cls, id, {"schedule": schedule, **env}, device="cpu", holdout=holdout)
    return life.play(len(schedule))


def test_a_task_ends_with_its_last_batch_and_is_given_its_latest_examples():
    agent = diary(Diary, phases(0, 1, 0, length=2)).agent
    assert agent.calls == [c for t in (0, 1, 0) for c in (f"begin {t}", t, t, f"end {t}")]
    assert torch.equal(agent.given.images, Examples.join(agent.batches).images[-20:])
    assert (agent.seen, agent.ended) == ([0, 1], [1, 0])


def test_a_blend_opens_the_new_task_once():
    schedule = [*phases(0, length=1), {"concept": 1, "instances": 12, "blend": 11}]
    calls = diary(Diary, schedule).agent.calls
    assert [c for c in calls if isinstance(c, str)] == ["begin 0", "end 0", "begin 1", "end 1"]
    assert 0 in calls[calls.index("begin 1") :]


def test_a_task_whose_last_batch_was_skipped_ends_when_the_next_begins():
    life = Lifetime(Diary, STRIPES, device="cpu")
    life.step()
    life.observation, life.info = life.env.reset(options={"instance": 10})
    life.step()
    assert life.agent.calls == ["begin 0", 0, "end 0", "begin 1", 1]


def test_an_exact_method_skips_a_returning_task_and_certifies_from_structure():
    agent = diary(Exact, phases(0, 1, 0, length=1), scenario="task").agent
    assert agent.calls == ["begin 0", 0, "end 0", "begin 1", 1, "end 1"]
    assert agent.certify() == {0: 0, 1: 0}


def test_only_the_task_scenario_passes_the_task_to_a_prediction():
    for scenario, answer in (("class", 1), ("domain", 1), ("task", 2)):
        life = Lifetime(Diary, STRIPES, {"scenario": scenario}, device="cpu")
        assert set(life.agent.act(life.observation, {})) == {answer}
    with pytest.raises(clenvs.ConfigError, match=r"Exact needs the task's id .* scenario='task'"):
        Lifetime(Exact)
    with pytest.raises(clenvs.ConfigError, match="Diary is for image streams"):
        clenvs.make_agent(Diary, gym.make("CartPole-v1"))


def test_held_out_examples_are_never_trained_on_in_any_epoch():
    agent = diary(Diary, phases(0, length=30), "CL/SplitMNIST-v0", holdout=6).agent
    held = set(fingerprints(agent.held_out(0).images.numpy()))
    trained = set(fingerprints(Examples.join(agent.batches).images.numpy()))
    assert len(held) == 6
    assert not held & trained
    assert len(trained) > 95, "of 120"
    assert agent.stores_examples


def test_a_restore_copies_only_after_learning():
    life = Lifetime("finetune")
    agent, start = life.agent, life.weights()
    state, network = agent.snapshot(), agent.network
    agent.act(life.observation, {})
    agent.restore(state)
    assert agent.snapshot() is state
    assert agent.network is network
    for _ in range(2):
        life.step()
        assert not torch.equal(life.weights(), start)
        agent.restore(state)
        assert torch.equal(life.weights(), start)


def test_the_seed_alone_sets_the_weights_and_torchs_generator_is_left_alone():
    before = torch.random.get_rng_state()
    first, again, other = (Lifetime("replay", seed=seed).play().weights() for seed in (1, 1, 2))
    assert torch.equal(first, again)
    assert not np.allclose(first, other)
    assert torch.equal(torch.random.get_rng_state(), before)


def test_a_method_reports_after_each_task():
    agent = Lifetime("finetune", hidden=[4]).play().agent
    assert agent.memory_text() == f"task 0, parameters {65 * 4 + 5 * 10}"
