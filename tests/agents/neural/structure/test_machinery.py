"""Freezing, masking, packing and growing, on tensors small enough to check by hand."""

import pytest
import torch

from clenvs.agents.neural.structure.freezing import Freezer, braked
from clenvs.agents.neural.structure.growing import inherit
from clenvs.agents.neural.structure.layers import Layer
from clenvs.agents.neural.structure.masking import Bits, LearnedMasks, masked
from clenvs.agents.neural.structure.packing import FREE, Packing


def test_a_freezer_undoes_any_step_and_a_mask_hides_what_diverged():
    weight, held = torch.tensor([1.5, -2.0, 3.0]), torch.tensor([True, True, False])
    freezer = Freezer([weight], [held])
    weight.copy_(torch.tensor([torch.nan, 7.0, torch.inf]))
    freezer.restore()
    assert weight.tolist() == [1.5, -2, torch.inf]
    assert masked(weight, held).tolist() == [1.5, -2, 0]


def test_a_brake_scales_adams_step():
    weight = torch.zeros(3, requires_grad=True)
    weight.grad = torch.ones(3)
    with braked([weight], [torch.tensor([0, 0.75, 1])]):
        torch.optim.Adam([weight], lr=1).step()
    assert weight.tolist() == pytest.approx([-1, -0.25, 0])


def test_bits_give_a_mask_back():
    mask = torch.arange(21).view(3, 7) % 4 == 1
    assert len(Bits(mask).bytes) == 3
    assert torch.equal(Bits(mask).unpack(), mask.float())


def test_the_gradient_passes_straight_through_to_the_scores():
    weight = torch.tensor([2.0, 3.0, 4.0, 5.0], requires_grad=True)
    learning = LearnedMasks([weight], [torch.tensor([0.1, 0.4, -0.9, 0.3])], density=0.5)
    assert learning.masked[0].tolist() == [0, 3, 0, 5]
    (10 * learning.masked[0].sum()).backward()
    learning.pass_back()
    assert weight.grad.tolist() == [0, 10, 0, 10]
    assert learning.scores[0].grad.tolist() == [20, 30, 40, 50]


def test_tied_scores_still_give_the_exact_density():
    assert LearnedMasks([torch.ones(10)], [torch.zeros(10)], 0.3).final()[0].sum() == 3


def test_pruning_frees_an_owners_smallest_weights_only():
    weight = torch.tensor([0.1, -0.4, 0.3, -0.2])
    packing = Packing([weight])
    packing.take_free(0)
    packing.prune(0, 0.5)
    packing.take_free(1)
    weight += torch.tensor([9.0, 0, 0, -8.0])
    packing.prune(1, 0.5)
    assert packing.owners[0].tolist() == [1, 0, 0, FREE]
    assert packing.visible(0)[0].tolist() == pytest.approx([0, -0.4, 0.3, 0])


def test_a_layer_inherits_the_units_listed():
    old, new = Layer((2, 3)), Layer((4, 2))
    inherit(new, old, rows=torch.tensor([1, 1, 0]), columns=torch.tensor([2]))
    assert torch.equal(new.weight[:3, 0], old.weight[[1, 1, 0], 2])
    assert torch.equal(new.bias[:3], old.bias[[1, 1, 0]])
