"""What holds for all the methods."""

import pickle

import numpy as np
import pytest
import torch

import clenvs
from clenvs.catalog import STREAM_METHODS
from tests import images
from tests.contract import BRIEF
from tests.devices import DEVICES
from tests.streams import PERMUTED, SPLIT, STRIPES, Lifetime, phases, small_network

NETWORKS = [name for name in STREAM_METHODS if not name.startswith("frozen")]


@pytest.mark.parametrize("scenario", ["task", "domain", "class"])
@pytest.mark.parametrize("name", STREAM_METHODS)
@pytest.mark.parametrize("device", DEVICES)
def test_it_learns_a_task_and_labels_each_image_on_its_own(name, scenario, device):
    faster = {"lr": 0.3 if name == "gpm" else 0.02} if name in NETWORKS else {}
    env = {"scenario": scenario, "schedule": phases(0, 1, length=12)}
    life = Lifetime(name, env=env, device=device, **faster).play()
    assert life.accuracy(0) > 0.9
    life.play()
    (first, _), (second, _) = life.probes(1)
    mixed = {**first, "images": np.concatenate([first["images"][:8], second["images"][8:] * 0])}
    assert np.array_equal(life.agent.act(mixed, {})[:8], life.agent.act(first, {})[:8])


@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.parametrize("device", DEVICES)
def test_convolutions_and_batch_norm_train_and_predicting_leaves_no_trace(name, device):
    design = {"backbone": "conv", "channels": [4], "batch_norm": True, "holdout": 5}
    life = Lifetime(name, STRIPES, {"schedule": phases(0, 1, length=2)}, device=device, **design)
    start = life.agent.network.branch[0].weight.clone()
    state = {k: v.clone() for k, v in life.play(2).agent.network.state_dict().items()}
    assert not torch.equal(state["branch.0.weight"], start)
    life.accuracy(0), life.agent.certify()
    assert all(torch.equal(v, state[k]) for k, v in life.agent.network.state_dict().items())


@pytest.mark.parametrize("name", STREAM_METHODS)
def test_no_memory_survives_restore_through_blends_and_returns(name):
    env = {**images.small(), "schedule": BRIEF, "tasks": 2}
    keywords = small_network(name, holdout=4)
    options = {"env_kwargs": env, "agent_kwargs": keywords}
    assert clenvs.check_agent(PERMUTED, name, seeds=1, instances=6, **options) is None


@pytest.mark.parametrize("name", NETWORKS)
def test_a_pickled_snapshot_resumes_in_a_new_agent(name):
    straight, resumed = Lifetime(name).play(), Lifetime(name).play()
    straight.step(), resumed.step()
    state = pickle.loads(pickle.dumps(resumed.agent.snapshot()))
    resumed.agent = Lifetime(name, seed=1).agent
    resumed.agent.restore(state)
    for life in (straight, resumed):
        life.agent.rng = np.random.default_rng(0)
    assert torch.equal(straight.play().weights(), resumed.play().weights())


def test_evaluation_probes_by_default_and_ranks_by_final_reward():
    env = {**images.small(), "schedule": phases(0, 1, length=15)}
    found = {
        name: clenvs.evaluate(
            SPLIT, name, 2, env_kwargs=env, agent_kwargs=small_network(name, lr=0.02)
        )
        for name in ("finetune", "replay")
    }
    assert found["replay"].terms.ranked_by == "final_reward"
    assert found["replay"].retention.shape == (2, 2, 2)
    assert found["finetune"].forgetting.mean > 0.8 > 0.1 > found["replay"].forgetting.mean
    assert found["finetune"].gain.mean > 0.3


@pytest.mark.parametrize(
    ("name", "keywords", "message"),
    [
        ("finetune", {"hidden": "wide"}, "hidden must be a width"),
        ("finetune", {"hidden": [8, 0]}, "hidden must be a whole number"),
        ("finetune", {"optimizer": "adan"}, "did you mean 'adam'"),
        ("finetune", {"momentum": 0.9}, "momentum is for"),
        ("finetune", {"backbone": "resnet"}, "unknown backbone"),
        ("finetune", {"lr": 0}, "lr must be"),
        ("ewc", {"strenght": 1}, "did you mean 'strength'"),
        ("replay", {"capacity": -1}, "capacity must be"),
        ("joint", {"capacity": 9}, "unknown argument"),
        ("gpm", {"threshold": [0.9, 2]}, "threshold must be"),
    ],
)
def test_a_bad_argument_is_named(name, keywords, message):
    with pytest.raises(clenvs.ConfigError, match=message):
        Lifetime(name, **keywords)
