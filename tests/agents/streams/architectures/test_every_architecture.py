"""What holds for all thirteen."""

import pickle

import numpy as np
import pytest
import torch

import clenvs
from clenvs.agents.streams import loop
from clenvs.catalog import ARCHITECTURE_METHODS as METHODS
from tests import images
from tests.architectures import lifetime, logits
from tests.contract import BRIEF
from tests.devices import DEVICES
from tests.stand_in import AWAY, StandIn
from tests.streams import PERMUTED, SPLIT, STRIPES, Lifetime, phases, small_network

pytestmark = pytest.mark.filterwarnings("ignore:.*run out of capacity")

EXACT = ["progressive", "expert-gate", "pathnet", "packnet", "piggyback", "supsup", "cpg", "wsn"]
ROUTING = ["expert-gate", "supsup"]
CONV = {"backbone": "conv", "channels": [3], "hidden": [8], "batch_norm": True}
#: Keywords with which a short phase takes a method through all of its steps.
BUSY = {"pathnet": {"trial": 1, "modules": 4}, "cpg": {"target": 1}, "den": {"threshold": 0}}
TINY_STRIPES = {"size": 8, "groups": 3}


def busy(name, design, **more):
    keywords = {**design, **BUSY.get(name, {}), **more}
    return lifetime(name, STRIPES, env=TINY_STRIPES, **keywords)


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize("device", DEVICES)
def test_it_learns_two_tasks_and_reports_after_each(name, device):
    life = lifetime(name, SPLIT, tasks=2, length=20, device=device, hidden=32).play(2)
    assert life.accuracy(0, 1) > 0.85
    assert [report["task"] for report in life.agent.reports] == [0, 1]
    assert all(r["parameters"] > 0 and 0 < r["capacity"] <= 1 for r in life.agent.reports)
    assert {weight.device.type for weight in life.agent.weights} == {device}


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize("design", [{"hidden": 8}, CONV], ids=["mlp", "conv"])
@pytest.mark.parametrize("device", DEVICES)
def test_the_exact_ones_keep_their_logits_under_adamw_and_certify_it(name, design, device):
    life = busy(name, design, optimizer="adamw", weight_decay=0.5, device=device).play()
    seen = life.images(0)
    before = logits(life, seen, 0)
    for _ in range(3):
        life.step()
    midway, after = logits(life, seen, 0), logits(life.play(2), seen, 0)
    assert after.isfinite().all()
    assert life.agent.certify() == (dict.fromkeys(range(3), 0) if name in EXACT else {})
    if name in EXACT:
        assert torch.equal(before, midway)
        assert torch.equal(before, after)
        assert not torch.equal(logits(life, seen, 1), before)


@pytest.mark.parametrize("name", ["packnet", "cpg", "wsn", "progressive"])
def test_a_later_task_that_diverges_does_no_harm(name):
    life = lifetime(name, optimizer="sgd", momentum=0.9).play()
    before = logits(life, seen := life.images(0), 0)
    life.agent.lr = 1e30
    assert not logits(life.play(), seen, 1).isfinite().all()
    assert torch.equal(logits(life, seen, 0), before)


@pytest.mark.parametrize("name", METHODS)
def test_every_tensor_stays_on_the_device(name, monkeypatch):
    monkeypatch.setattr(loop, "choose_device", lambda name: AWAY)
    with StandIn():
        life = busy(name, CONV, holdout=2)
        life.play(2).accuracy(0)
        life.agent.certify()
        if name in ROUTING:
            assert life.agent.predict(life.images(0), None).device == AWAY
        assert {weight.device for weight in life.agent.weights} == {AWAY}


def test_a_tensor_on_the_wrong_device_is_caught(monkeypatch):
    monkeypatch.setattr(loop, "choose_device", lambda name: AWAY)
    with StandIn():
        life = lifetime("hat")
        life.agent.cumulative[0] = torch.zeros(24)
        with pytest.raises(AssertionError, match="mixes devices"):
            life.step()


@pytest.mark.parametrize("name", METHODS)
def test_a_pickled_snapshot_resumes_in_the_middle_of_a_task(name):
    straight, resumed = (lifetime(name, hidden=6, **BUSY.get(name, {})) for _ in range(2))
    for _ in range(17):
        straight.step()
    resumed.agent.restore(pickle.loads(pickle.dumps(straight.agent.snapshot())))
    resumed.observation, resumed.info = resumed.env.reset(options={"instance": 17})
    for life in (straight, resumed):
        life.agent.rng = np.random.default_rng(0)
        life.play()
    seen = straight.images(1)
    assert torch.equal(logits(straight, seen, 1), logits(resumed, seen, 1))
    assert straight.agent.reports == resumed.agent.reports


@pytest.mark.parametrize("name", METHODS)
def test_no_memory_survives_restore_through_blends_and_returns(name):
    env = {**images.small(), "schedule": BRIEF, "tasks": 2, "scenario": "task"}
    keywords = small_network(name, hidden=[4], **BUSY.get(name, {}))
    options = {"env_kwargs": env, "agent_kwargs": keywords}
    assert clenvs.check_agent(PERMUTED, name, seeds=1, instances=6, **options) is None


@pytest.mark.parametrize("name", METHODS)
def test_it_says_so_if_it_needs_the_task_and_otherwise_labels_each_image_on_its_own(name):
    if name not in ROUTING:
        with pytest.raises(clenvs.ConfigError, match=r"needs the task's id .* scenario='task'"):
            Lifetime(name)
        return
    life = Lifetime(name, env={"schedule": phases(0, 1)}, lr=0.01).play(2)
    (first, _), (second, _) = life.probes(1)
    mixed = {**first, "images": np.concatenate([first["images"][:8], second["images"][8:] * 0])}
    assert np.array_equal(life.agent.act(mixed, {})[:8], life.agent.act(first, {})[:8])
    assert life.agent.certify() == {}, "a later task may take an image from an earlier one"


@pytest.mark.parametrize(
    ("name", "keywords", "message"),
    [
        ("packnet", {"prune": 1.5}, "prune must be a number from 0 to 1"),
        ("wsn", {"density": 0}, "density must be a number above 0"),
        ("pathnet", {"modules": 2, "active": 3}, "active must be a whole number from 1 to 2"),
        ("adahat", {"scale": "steps"}, "did you mean 'step'"),
        ("cpg", {"limt": 2}, "did you mean 'limit'"),
        ("hat", {"hidden": []}, "needs a hidden layer"),
    ],
)
def test_a_bad_argument_is_named(name, keywords, message):
    with pytest.raises(clenvs.ConfigError, match=message):
        lifetime(name, **keywords)
