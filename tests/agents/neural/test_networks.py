"""The passes that are written by hand, against autograd and PyTorch's own layers."""

import numpy as np
import pytest
import torch
from gymnasium import spaces
from torch.nn import functional

import clenvs
from clenvs.agents.neural import diagnostics, networks
from clenvs.agents.neural.advantages import generalised_advantages
from clenvs.agents.neural.layout import lay_out
from clenvs.agents.neural.optimisers import Adam

PICTURE = spaces.Box(0, 255, (9, 8, 3), np.uint8)
SPACES = {
    "dense": (spaces.Box(-1, 1, (5,)), None),
    "convolutional": (PICTURE, [[4, 3, 2], [5, 2, 1]]),
    "mixed": (spaces.Dict(a=spaces.Discrete(3), b=PICTURE), [[4, 3, 2]]),
}


def built(name, layer_norm):
    torch.manual_seed(0)
    layout = lay_out(*SPACES[name], [6, 7], 3)
    nets = {
        "weights": [torch.randn(2, *shape).double() / 3 for shape in layout.shapes],
        "biases": [torch.randn(2, 1, shape[1]).double() / 3 for shape in layout.shapes],
    }
    inputs = torch.randn(2, 4, layout.inputs.width).double()
    return nets, networks.Architecture(layout.convolutions, layer_norm), inputs


def by_modules(weights, biases, architecture, inputs):
    """One world's network, from ``conv2d`` and ``linear``."""

    def activated(sums):
        normalised = functional.layer_norm(sums, sums.shape[-1:])
        return (normalised if architecture.layer_norm else sums).relu()

    count, rows = len(architecture.convolutions), inputs
    if count:
        first = architecture.convolutions[0]
        images = inputs[:, : first.size].view(-1, *first[:3])
        for layer, weight, bias in zip(architecture.convolutions, weights, biases, strict=False):
            kernel = weight.view(layer.kernel, layer.kernel, layer.channels, -1).permute(3, 2, 0, 1)
            sums = functional.conv2d(images.movedim(3, 1), kernel, bias[0], layer.stride)
            images = activated(sums.movedim(1, 3))
        rows = torch.cat([images.flatten(1), inputs[:, first.size :]], 1)
    for weight, bias in zip(weights[count:-1], biases[count:-1], strict=True):
        rows = activated(rows @ weight + bias)
    return rows @ weights[-1] + biases[-1]


@pytest.mark.parametrize("layer_norm", [False, True])
@pytest.mark.parametrize("name", SPACES)
def test_outputs_gradients_and_squared_gradients_are_autograds(name, layer_norm):
    nets, architecture, inputs = built(name, layer_norm)
    activations = networks.propagate(nets, inputs, architecture)
    error = torch.randn_like(activations[-1])
    errors = networks.backward(nets, activations, error, architecture)
    squares = [torch.zeros_like(each) for each in nets["weights"] + nets["biases"]]
    for layer, own in enumerate(errors):
        totals, positions = squares[layer :: len(errors)], architecture.positions(layer)
        networks.add_squared_gradients(totals, activations[layer], own, positions=positions)

    own = [each[1].clone().requires_grad_() for each in nets["weights"] + nets["biases"]]
    outputs = by_modules(own[: len(errors)], own[len(errors) :], architecture, inputs[1])
    torch.testing.assert_close(activations[-1][1], outputs)
    by_row = [
        torch.autograd.grad(row, own, retain_graph=True) for row in (outputs * error[1]).sum(1)
    ]
    by_row = [torch.stack(parts) for parts in zip(*by_row, strict=True)]
    found = networks.gradients(activations, errors)
    torch.testing.assert_close([each[1] for each in found], [each.sum(0) for each in by_row])
    torch.testing.assert_close([each[1] for each in squares], [g.square().sum(0) for g in by_row])


@pytest.mark.parametrize("name", SPACES)
def test_without_its_outgoing_weights_a_unit_has_no_effect(name):
    for layer in range(len(built(name, False)[0]["weights"]) - 1):
        nets, architecture, inputs = built(name, False)
        architecture.outgoing(layer, nets["weights"])[:, :, 1] = 0
        before = networks.propagate(nets, inputs, architecture)[-1]
        for unit, matters in ((1, False), (2, True)):
            nets["biases"][layer][..., unit] += 50
            after = networks.propagate(nets, inputs, architecture)[-1]
            assert torch.equal(after, before) != matters


@pytest.mark.parametrize("shape", [(2, 5, 5), (5, 5, 2), (2, 5, 6), (5, 6, 2)])
def test_a_picture_is_read_with_its_channels_last(shape):
    space = spaces.Dict(a=spaces.Discrete(3), b=spaces.Box(0, 255, shape, np.uint8), seed=0)
    picture = space.sample()["b"]
    (row,) = lay_out(space, None, [], 1).inputs({"a": np.array([2]), "b": picture[None]})
    expected = np.moveaxis(picture, 0, 2) if shape[0] == 2 else picture
    assert row.tolist() == [*expected.ravel(), 0, 0, 1]


@pytest.mark.parametrize(
    ("space", "convolutions", "message"),
    [
        (PICTURE, [16, 3, 1], r"a list of \[channels, kernel, stride\]"),
        (PICTURE, [[16, 9, 1]], "a kernel's size must be a whole number from 1 to 8"),
        (spaces.Box(0, 1, (5,)), [[16, 3, 1]], "need an observation with three axes"),
    ],
)
def test_bad_convolutions_get_one_line(space, convolutions, message):
    with pytest.raises(clenvs.ConfigError, match=message):
        lay_out(space, convolutions, [], 1)


def test_adam_and_clipping_are_pytorchs_in_each_world_whenever_it_starts():
    torch.manual_seed(0)
    ours, adam = torch.randn(2, 5), Adam(0.1, 1.0)
    state = [each.clone() for each in adam.start(ours)]
    theirs = [row.clone().requires_grad_() for row in ours]
    optimizers = [torch.optim.Adam([row], 0.1, eps=adam.eps) for row in theirs]
    for step in range(8):
        count, gradients = 1 + (step > 3), torch.randn(2, 5) * torch.tensor([[10], [0.1]])
        for row, optimizer, gradient in zip(theirs[:count], optimizers, gradients, strict=False):
            row.grad = gradient.clone()
            torch.nn.utils.clip_grad_norm_(row, 1.0)
            optimizer.step()
        adam.step(ours[:count], gradients[:count], [each[:count] for each in state])
    torch.testing.assert_close(ours, torch.stack(theirs).detach(), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("kind", [np.array, torch.tensor])
def test_advantages_by_hand(kind):
    # The errors are 1 + 1 - 1, 2 + 0 - 2 at the end of an episode, and 3 + 2 - 1.
    terms = [1.0, 2, 3], [1.0, 2, 1], [2.0, 0, 4]
    assert generalised_advantages(*map(kind, terms), 0.5, kind([1, 0, 1])).tolist() == [1, 0, 4]
    assert generalised_advantages(*map(kind, terms), 0.5, kind([1, 1, 1])).tolist() == [2, 2, 4]


def test_diagnostics_by_hand():
    features = torch.stack([torch.eye(4), torch.ones(4, 4), torch.zeros(4, 4), torch.eye(4)])
    features[3, :, 3] = 0
    assert diagnostics.effective_rank(features).tolist() == pytest.approx([4, 1, 0, 3], abs=1e-5)
    assert diagnostics.dormant_share([features]).tolist() == [0, 0, 1, 0.25]
    assert diagnostics.weight_norm([features, features]).square().tolist() == pytest.approx(
        [8, 32, 0, 6]
    )
