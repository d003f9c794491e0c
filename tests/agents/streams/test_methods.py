"""What sets each method apart, and the traps that libraries have fallen into."""

import copy

import numpy as np
import pytest
import torch
from torch.nn import functional

from clenvs.agents.streams.examples import Examples
from clenvs.agents.streams.gpm import _matrix
from clenvs.agents.streams.icarl import herd
from clenvs.domains.streams.gratings import low_pass
from tests.streams import PERMUTED, STRIPES, Lifetime, phases


def batch_of(life, task):
    observation, labels = next(life.probes(task))
    return Examples(torch.tensor(observation["images"]), torch.tensor(labels), task)


def test_finetune_forgets_and_names_no_class_that_it_has_not_met():
    life = Lifetime("finetune", lr=0.02).play()
    assert set(life.agent.act(next(life.probes(3))[0], {})) <= {0, 1}
    assert life.accuracy(0) > 0.9 > 0.1 > life.play(2).accuracy(0)


@pytest.mark.parametrize("name", ["joint", "replay", "derpp", "icarl"])
def test_rehearsal_remembers_old_classes(name):
    life = Lifetime(name, env={"schedule": phases(0, 1, 2, length=20)}, lr=0.02).play(3)
    assert life.accuracy(0, 1, 2) > 0.9
    assert life.agent.stores_examples


def test_joint_keeps_every_example_once():
    kept = Lifetime("joint", env={"schedule": phases(0, 1, 0)}).play(3).agent.buffer.contents()
    assert kept["labels"].bincount().tolist() == [60] * 4
    assert len(kept["images"].unique(dim=0)) == 240


def test_replay_keeps_no_more_than_its_capacity_from_all_tasks():
    kept = Lifetime("replay", capacity=30).play(3).agent.buffer.contents()
    assert len(kept["images"]) == 30
    assert torch.equal(kept["tasks"], kept["labels"] // 2)
    assert set(kept["tasks"].tolist()) == {0, 1, 2}


@pytest.mark.parametrize("scenario", ["task", "class"])
@pytest.mark.parametrize("name", ["ewc", "ewc-online", "si", "lwf"])
def test_a_strength_of_0_is_fine_tuning_and_no_other_is(name, scenario):
    env = {"scenario": scenario, "schedule": phases(0, 1, length=4)}
    plain = Lifetime("finetune", env=env).play(2).weights()
    assert torch.equal(Lifetime(name, env=env, strength=0).play(2).weights(), plain)
    assert not torch.equal(Lifetime(name, env=env, strength=0.1).play(2).weights(), plain)


@pytest.mark.parametrize("name", ["ewc", "ewc-online", "si"])
def test_a_penalty_keeps_an_old_tasks_outputs_nearer(name):
    def drift(strength):
        life = Lifetime(name, env={"scenario": "task"}, strength=strength, lr=0.01).play()
        images = life.images(0)
        before = life.agent.logits(images, 0).detach()
        return (life.play().agent.logits(images, 0) - before).abs().mean()

    assert drift(1e4) < drift(0) / 2


def test_lwf_keeps_what_an_old_head_says_of_the_new_images():
    def drift(strength):
        life = Lifetime("lwf", env={"scenario": "task"}, strength=strength, lr=0.01).play()
        images = life.images(1)
        before = life.agent.logits(images, 0).softmax(1).detach()
        return (life.play().agent.logits(images, 0).softmax(1) - before).abs().mean()

    assert drift(3) < drift(0) / 2


def test_lwf_averages_its_distillation_over_the_labels_met():
    life = Lifetime("lwf").play(2)
    life.step()
    agent, batch = life.agent, batch_of(life, 2)
    now, then = agent.network(batch.images)[:, :6], agent.teacher(batch.images)[:, :4]
    old = -4 * ((then / 2).softmax(1) * (now / 2).log_softmax(1)[:, :4]).sum(1).mean() / 6
    expected = (functional.cross_entropy(now, batch.labels) + 2 * old) / 3
    torch.testing.assert_close(agent.loss(batch), expected)


@pytest.mark.parametrize("exact", [False, True])
def test_ewcs_fisher_is_from_each_samples_gradient_and_spares_the_statistics(exact):
    life = Lifetime("ewc", batch_norm=True, hidden=[6], exact_fisher=exact).play()
    agent, batch = life.agent, batch_of(life, 0)
    state = copy.deepcopy(agent.network.state_dict())
    agent.set_mode(training=True)
    fisher = agent.fisher(batch)
    assert all(torch.equal(v, state[k]) for k, v in agent.network.state_dict().items())

    agent.set_mode(training=False)
    expected = [torch.zeros_like(weight) for weight in agent.weights]
    for image in batch.images:
        logs = agent.logits(image[None], 0).log_softmax(1)[0, :2]
        shares = logs.exp().detach() if exact else logs == logs.max()
        for log_chance, share in zip(logs, shares, strict=True):
            gradients = torch.autograd.grad(log_chance, agent.weights, retain_graph=True)
            for total, gradient in zip(expected, gradients, strict=True):
                total += share * gradient**2 / len(batch.images)
    torch.testing.assert_close(fisher, expected)


def test_ewc_has_an_anchor_for_each_task_and_online_ewc_fades_one():
    def head_after_each_task(name, **keywords):
        life = Lifetime(name, env={"scenario": "task"}, strength=0, **keywords)
        for _ in range(2):
            penalty = life.play().agent.penalty
            yield (
                life.agent.weights[-1][:2].clone(),
                penalty.anchor[-1][:2],
                penalty.importance[-1][:2],
            )

    # The second task has no gradient on the first one's head, which only momentum moves.
    (first, _, importance), (second, anchor, total) = head_after_each_task("ewc")
    assert not torch.allclose(first, second)
    torch.testing.assert_close((anchor, total), (first, importance))
    _, (second, anchor, total) = head_after_each_task("ewc-online", decay=0.5)
    torch.testing.assert_close((anchor, total), (second, importance / 2))


@pytest.mark.parametrize("task", [0, 1])
def test_sis_credits_add_up_to_the_fall_of_the_loss_with_its_penalty(task):
    def loss():
        return (agent.loss(batch) + agent.penalty.value(agent.weights)).item()

    life = Lifetime("si", optimizer="sgd", lr=0.01, strength=200).play(task)
    life.step()
    agent, batch = life.agent, batch_of(life, task)
    before, credited = loss(), sum(credit.sum() for credit in agent.credit)
    for _ in range(10):
        agent.train(batch)
    credit = sum(credit.sum() for credit in agent.credit) - credited
    assert credit.item() == pytest.approx(before - loss(), rel=0.05)


def test_derpp_pulls_towards_the_outputs_that_it_stored():
    def distance(alpha):
        life = Lifetime("derpp", env={"scenario": "domain"}, alpha=alpha, beta=0, lr=0.01).play(2)
        kept = life.agent.buffer.contents()
        return functional.mse_loss(life.agent.network(kept["images"]), kept["outputs"])

    assert distance(5) < distance(0) / 3


@pytest.mark.parametrize("optimizer", ["sgd", "adam"])
def test_no_step_of_agem_points_against_its_memory_under_any_optimizer(optimizer):
    life = Lifetime("agem", capacity=16, optimizer=optimizer, lr=0.01).play()
    life.step()
    agent, cosines = life.agent, []
    for _ in range(8):
        gradient = torch.cat([part.flatten() for part in agent.reference(agent.buffer.contents())])
        before = life.weights()
        life.step()
        cosines.append(functional.cosine_similarity(before - life.weights(), gradient, 0).item())
    assert min(cosines) == pytest.approx(0, abs=1e-3), "some step was projected, and none conflicts"


@pytest.mark.parametrize(
    "design",
    [
        {"optimizer": "sgd"},
        {"optimizer": "sgd", "momentum": 0.9},
        {"optimizer": "adam"},
        {"optimizer": "adam", "backbone": "conv", "channels": [3]},
    ],
)
def test_gpm_moves_no_layer_in_a_protected_direction_under_any_optimizer(design):
    life = Lifetime("gpm", PERMUTED, {"schedule": phases(0, 1, length=5)}, threshold=0.7, **design)
    spaces = life.play().agent.spaces
    before = [(_matrix(layer), space.basis) for layer, space in spaces]
    life.play()
    for (layer, _), (old, basis) in zip(spaces, before, strict=True):
        step = _matrix(layer) - old
        assert 0 < (step @ basis).norm() + 1e-12 < 0.01 * step.norm()


def test_gpms_quick_step_equals_its_general_one():
    life = Lifetime("gpm", STRIPES, {"schedule": phases(0, 1)}, threshold=0.8).play()
    batch, twin = batch_of(life, 0), copy.deepcopy(life.agent)
    life.agent._descend(batch)
    twin._project_step(batch)
    torch.testing.assert_close(life.agent.weights, twin.weights)


def test_a_zero_gradient_freezes_nothing_so_gpm_holds_heads_and_normalisation_itself():
    def unchanged(name):
        design = {"optimizer": "adamw", "weight_decay": 0.1, "batch_norm": True}
        life = Lifetime(name, env={"scenario": "task"}, **design).play()
        head, norm = life.agent.network.head, life.agent.network.branch[2]
        parts = [head.weight[:2], head.bias[:2], norm.weight, norm.bias, norm.running_mean]
        before = [part.detach().clone() for part in parts]
        life.play()
        return [torch.equal(now.detach(), then) for now, then in zip(parts, before, strict=True)]

    assert not any(unchanged("finetune"))
    assert all(unchanged("gpm"))


def test_herding_keeps_the_running_mean_nearest():
    features = torch.tensor([[-3.0], [0.5], [2.0], [-1.0], [1.5]])  # their mean is 0
    assert herd(features, 3) == [1, 3, 4]
    assert sorted(herd(features, 9)) == [0, 1, 2, 3, 4]


def test_icarl_shares_its_capacity_evenly_and_answers_by_the_exemplars_means():
    life = Lifetime("icarl", capacity=24, lr=0.02)
    first = life.play().agent.buffer.contents()["images"][:6].clone()
    kept = life.play().agent.buffer.contents()
    assert kept["labels"].tolist() == np.repeat(range(4), 6).tolist()
    assert torch.equal(kept["images"][:6], first)
    life.agent.network.head.weight.data.zero_()
    assert life.accuracy(0, 1) > 0.9


@pytest.mark.parametrize(("name", "kept"), [("frozen-ncm", "means"), ("frozen-ridge", "readout")])
def test_a_frozen_method_ends_the_same_in_any_order_of_tasks(name, kept):
    def learned(*order):  # 15 batches are two whole epochs
        life = Lifetime(name, env={"schedule": phases(*order, length=15)}).play(2)
        return getattr(life.agent, kept)

    torch.testing.assert_close(learned(0, 1), learned(1, 0), rtol=0, atol=1e-4)


@pytest.mark.parametrize("name", ["frozen-ncm", "frozen-ridge", "fourier"])
def test_on_stripes_frozen_methods_sit_at_the_ceiling_and_the_control_solves_it(name):
    life = Lifetime(name, STRIPES, {"batch_size": 256, "schedule": phases(0, 1, length=2)}).play(2)
    assert life.accuracy(0, 1) == pytest.approx(1 if name == "fourier" else 0.25, abs=0.04)
    observation, _ = next(life.probes(0))
    assert set(life.agent.act(observation, {})) <= {0, 1, 2, 3}, "the group is always right"


def test_every_method_has_the_same_encoder_and_it_sees_only_the_filtered_image():
    life = Lifetime("finetune", STRIPES).play()
    images, encoder = life.images(0), Lifetime("frozen-ncm", STRIPES, seed=1).agent.encoder
    filtered = torch.tensor(low_pass(images.numpy(), 3.0), dtype=torch.float32)
    assert torch.equal(life.agent.network.encoder(images), encoder(images))
    torch.testing.assert_close(encoder(filtered), encoder(images))
