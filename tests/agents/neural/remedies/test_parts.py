import numpy as np
import pytest
import torch
from torch import nn

from clenvs.agents.neural.remedies.fisher import categorical_scores, diagonal_fisher
from clenvs.agents.neural.remedies.penalty import QuadraticPenalty
from clenvs.agents.neural.remedies.projection import Subspace, remove_conflict
from clenvs.agents.neural.remedies.reservoir import Reservoir


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def test_the_penalty_adds_the_gradient_of_its_value():
    weight, penalty = nn.Parameter(torch.tensor([1.0, 2.0])), QuadraticPenalty(3.0)
    penalty.add_gradient([weight])
    assert weight.grad is None
    penalty.consolidate([weight], [torch.tensor([2.0, 0.0])])
    weight.data += 0.5
    penalty.add_gradient([weight])
    assert weight.grad.tolist() == [3.0, 0.0]
    assert torch.autograd.grad(penalty.value([weight]), weight)[0].tolist() == [3.0, 0.0]


@pytest.mark.parametrize(("keep_anchors", "expected"), [(True, 1 * 9 + 3 * 5), (False, 4 * 5)])
def test_earlier_anchors_are_kept_or_moved(keep_anchors, expected):
    penalty = QuadraticPenalty(1.0)
    penalty.consolidate([torch.tensor([1.0, 1.0])], [torch.tensor([2.0, 0.0])])
    penalty.consolidate([torch.tensor([5.0, 5.0])], [torch.tensor([3.0, 0.0])], 0.5, keep_anchors)
    weight = nn.Parameter(torch.tensor([10.0, 10.0]))
    penalty.add_gradient([weight])
    assert weight.grad.tolist() == [expected, 0.0]


def test_the_fisher_is_the_mean_of_each_samples_squared_gradient():
    twice = nn.Linear(4, 4)
    layers = [nn.Conv2d(1, 2, 3, 2, 1), nn.BatchNorm2d(2), nn.Flatten(), nn.Linear(8, 4)]
    model = nn.Sequential(*layers, nn.ReLU(inplace=True), twice, twice, nn.Linear(4, 3))
    images = torch.randn(7, 1, 4, 4)
    fisher = diagonal_fisher(model, lambda x: categorical_scores(model(x)), images.split(4))
    assert model.training
    assert not model[1].running_mean.any()
    assert all(weight.grad is None for weight in model.parameters())

    model.eval()
    expected = [torch.zeros_like(weight) for weight in model.parameters()]
    for image in images:
        for log_chance in model(image[None])[0].log_softmax(0):
            gradients = torch.autograd.grad(log_chance, model.parameters(), retain_graph=True)
            for total, gradient in zip(expected, gradients, strict=True):
                total += log_chance.detach().exp() * gradient**2 / len(images)
    torch.testing.assert_close(fisher, expected)


def test_a_masked_class_has_no_information():
    model = nn.Linear(2, 3)
    mask = torch.tensor([0, 0, -torch.inf])
    weight, _ = diagonal_fisher(
        model, lambda x: categorical_scores(model(x) + mask), [torch.randn(5, 2)]
    )
    assert (weight[:2] > 0).all()
    assert not weight[2].any()


def test_a_reservoir_keeps_every_item_equally_often():
    rng, kept = np.random.default_rng(0), np.zeros(40)
    for _ in range(500):
        buffer = Reservoir(10)
        for items in torch.arange(40).split(7):
            buffer.add(rng, item=items, double=2.0 * items)
        kept[buffer.contents()["item"].numpy()] += 1
    assert kept.sum() == 500 * 10
    assert np.abs(kept / 500 - 0.25).max() < 0.07
    drawn = buffer.sample(rng, 99)
    assert len(set(drawn["item"].tolist())) == 10
    assert (drawn["double"] == 2 * drawn["item"]).all()


@pytest.mark.parametrize(("given", "expected"), [([-1.0, 2.0], [0.0, 2.0]), ([1.0, 2.0],) * 2])
def test_only_a_conflicting_gradient_is_projected(given, expected):
    gradient = torch.tensor(given)
    remove_conflict([gradient], [torch.tensor([2.0, 0.0])])
    assert gradient.tolist() == expected


def test_a_projected_step_leaves_old_inputs_outputs_alone():
    space, old = Subspace(), torch.randn(20, 3) @ torch.randn(3, 8)
    space.extend(old, 1.0)
    space.extend(old, 1.0)
    assert space.rank == 3
    gradient = torch.randn(5, 8)
    space.project(gradient)
    assert (old @ gradient.T).abs().max() < 1e-4 < gradient.abs().max()
    space.extend(torch.eye(8), 0.6)  # 3 of 8 are covered, and 5 of 8 are enough
    assert space.rank == 5
