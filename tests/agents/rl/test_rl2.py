import itertools
import pickle
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch

import clenvs
from clenvs.agents.rl import rl2
from clenvs.agents.rl.meta_training import MetaTrainer, Recipe
from tests.toys import DOORS

SMALL = Recipe(
    lanes=64, instances=8, steps=8, minibatches=2, learning_rate=0.02, width=24, memory=8
)


def trained(id, updates, path, device="cpu"):
    trainer = MetaTrainer(id, {}, SMALL, 0, torch.device(device))
    assert len(list(itertools.islice(trainer, updates))) == updates
    trainer.network.save(path / "weights.npz")
    return {"weights": path / "weights.npz", "device": device}


def test_meta_training_teaches_it_to_learn_in_unseen_worlds(tmp_path):
    keywords = trained(DOORS, 40, tmp_path)
    result = clenvs.evaluate(DOORS, "rl2", 32, agent_kwargs=keywords)
    assert result.normalized_reward.low > 0
    fresh = clenvs.evaluate(DOORS, "rl2", 32, agent_kwargs=keywords, env_kwargs={"world": "fresh"})
    assert fresh.gain.high < result.gain.low / 4
    clenvs.check_agent(DOORS, "rl2", agent_kwargs=keywords)
    alone = clenvs.evaluate(DOORS, "rl2", [7], agent_kwargs=keywords)
    assert np.array_equal(alone.stateful[0], result.stateful[7])


def test_meta_training_meets_only_training_worlds_and_ever_new_schedules(monkeypatch):
    made, make_vec = [], gym.make_vec
    monkeypatch.setattr(gym, "make_vec", lambda *a, **k: made.append(k) or make_vec(*a, **k))
    list(itertools.islice(MetaTrainer(DOORS, {"split": "test"}, SMALL, 0, torch.device("cpu")), 12))
    assert {keywords["split"] for keywords in made} == {"train"}
    assert len({keywords["schedule"] for keywords in made}) == len(made) > 1


@pytest.mark.parametrize("id", ["CL/Spectrum-v0", "CL/Sales-v0"])
def test_it_plays_other_action_spaces_and_refuses_weights_for_other_ids(id, tmp_path):
    keywords = trained(id, 1, tmp_path)
    result = clenvs.evaluate(id, "rl2", 2, agent_kwargs=keywords, env_kwargs={"schedule": "short"})
    assert not np.array_equal(result.stateful, result.stateless)
    with pytest.raises(clenvs.ConfigError, match="trained on other spaces"):
        clenvs.evaluate(DOORS, "rl2", agent_kwargs=keywords)


def test_the_shipped_weights_are_small_and_gain_on_poker():
    assert Path(rl2.__file__).with_name("rl2_poker.npz").stat().st_size < 300_000
    two = [{"concept": 0, "instances": 60}, {"concept": 1, "instances": 60}]
    assert clenvs.evaluate("poker", "rl2", 64, env_kwargs={"schedule": two}).gain.low > 0


def test_missing_or_broken_weights_get_one_line(tmp_path):
    (tmp_path / "notes.npz").write_text("hello")
    for weights, message in [
        (None, "no weights for this id: train some"),
        (tmp_path / "absent.npz", "can't read the weights"),
        (tmp_path / "notes.npz", "is not a file of weights from"),
    ]:
        with pytest.raises(clenvs.ConfigError, match=message):
            clenvs.evaluate(DOORS, "rl2", agent_kwargs={"weights": weights})


@pytest.mark.cuda
def test_it_trains_and_plays_on_cuda(tmp_path):
    keywords = trained(DOORS, 40, tmp_path, "cuda")
    assert clenvs.evaluate(DOORS, "rl2", 32, agent_kwargs=keywords).gain.low > 0


def test_an_agent_that_was_pickled_without_its_policy_plays_on():
    env = gym.make("CL/Poker-v0")
    agent, old = (clenvs.make_agent("rl2", env, device="cpu") for _ in range(2))
    del old.batch.network.policy, old.batch.network._columns
    first = env.reset(seed=0)
    assert pickle.loads(pickle.dumps(old)).act(*first) == agent.act(*first)
