import numpy as np
import pytest
import torch

from clenvs.agents.streams.decomposition.acl import difference
from tests.architectures import copies, lifetime, logits, same
from tests.streams import SPLIT


@torch.no_grad()
def revealed(life, features):
    """How often a new linear readout of some features tells two tasks' held-out images apart."""
    images = [torch.tensor(o["images"]) for task in (0, 1) for o, _ in life.probes(task, 12)]
    rows = torch.nn.functional.pad(features(torch.cat(images)), (0, 1), value=1.0).double()
    tasks = torch.tensor([-1.0, 1.0]).double().repeat_interleave(len(rows) // 2)
    readout = torch.linalg.pinv(rows[::2]) @ tasks[::2]
    return float(((rows[1::2] @ readout).sign() == tasks[1::2]).float().mean())


def test_acls_shared_features_hide_a_task_that_the_private_ones_reveal(tmp_path):
    labels, images = np.arange(6000) % 4, np.random.default_rng(0).normal(size=(6000, 4, 4))
    images[:, 0] += 2 * (labels[:, None] % 2)  # one row gives the class, and three the task
    images[:, 1:] += 3 * (labels[:, None, None] // 2)
    np.savez(tmp_path / "rows.npz", images=images, labels=labels)
    env = {"data": tmp_path / "rows.npz", "tasks": 2, "batch_size": 64, "standardize": True}

    def leaks(seed, **keywords):
        life = lifetime("acl", SPLIT, 2, 150, env, seed=seed, latent=8, lr=0.003, **keywords).play(
            2
        )
        assert life.accuracy(0, 1) > 0.9
        return revealed(life, life.agent.network.shared), revealed(life, life.agent.own(0).branch)

    shared, private = np.mean([leaks(seed) for seed in (0, 1)], axis=0)
    unopposed, _ = np.mean([leaks(seed, adversarial=0) for seed in (0, 1)], axis=0)
    assert shared < 0.75 < 0.95 < private
    assert shared < unopposed


def test_acls_private_modules_are_frozen_and_its_shared_one_is_not():
    life = lifetime("acl", optimizer="adamw", weight_decay=0.5, batch_norm=True).play()
    own, layers = life.agent.own(0), life.agent.network.layers
    private, shared = copies(own.state_dict().values()), copies(layers.parameters())
    life.play()
    assert same(private, own.state_dict().values())
    assert not any(map(torch.equal, shared, layers.parameters()))
    assert life.agent.stores_examples
    assert not lifetime("acl", samples=0).play(2).agent.stores_examples


def test_the_difference_loss_is_0_for_orthogonal_features_and_acl_lowers_it():
    shared = torch.tensor([[1.0], [1.0]])
    assert difference(shared, torch.tensor([[1.0], [-1.0]])) == 0
    assert difference(shared, shared) == 4

    def overlap(orthogonality):
        life = lifetime("acl", length=30, orthogonality=orthogonality).play()
        seen = torch.cat([torch.tensor(each["images"]) for each, _ in life.probes(0, 12)])
        return difference(life.agent.network.shared(seen), life.agent.own(0).branch(seen))

    assert overlap(1) < overlap(0) / 2


def test_apds_task_weights_are_sparse():
    def density(sparsity):
        life = lifetime("apd", length=60, lr=0.003, sparsity=sparsity, stability=100 * sparsity)
        assert life.play().accuracy(0) > 0.9
        return life.agent.reports[0]["density"]

    assert density(0.03) < 0.1 < 0.5 < density(1e-6)


def test_apd_compensates_old_tasks_as_the_shared_weights_move():
    life = lifetime("apd", length=20).play()
    agent, seen = life.agent, life.images(0)
    shared, old = copies(agent.network.weights), copies(agent.task_weights(0))
    before, stale = logits(life, seen, 0), agent.sparse[0]
    life.play()
    for then, now, wanted, got in zip(
        shared, agent.network.weights, old, agent.task_weights(0), strict=True
    ):
        assert (now - then).abs().max() > 10 * agent.slack
        assert float((got - wanted).detach().abs().max()) == pytest.approx(agent.slack, rel=0.01)
    compensated, agent.sparse[0] = logits(life, seen, 0), stale
    assert (compensated - before).norm() < (logits(life, seen, 0) - before).norm() / 4
