"""A network for each world, with its optimiser and its remedies, and their updates."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from clenvs.agents.neural import networks as passes
from clenvs.agents.neural.heads import Head
from clenvs.agents.neural.networks import GUESS_WEIGHT, Architecture, Networks, each
from clenvs.agents.neural.optimisers import SGD
from clenvs.agents.neural.remedies.base import Remedies, Remedy
from clenvs.agents.neural.sharing import SharedNetworks, gathered
from clenvs.agents.neural.update import Update
from clenvs.core.batches import Array
from clenvs.core.kernels.arrays import Numbers, arange, cast, library
from clenvs.core.kernels.lane_random import LaneRandom
from clenvs.core.kernels.records import twin_on

#: Tensors by name, each worlds by rows by columns. ``inputs`` and ``legal`` are among them.
Samples = dict[str, Tensor]
#: From a network's outputs on some samples, a tensor with a row for each sample.
Criterion = Callable[[Tensor, Samples], Tensor]


class Population:
    """Each world's parameters are one vector, of which its layers are views.

    Args:
        seeds: One for each world.
        shapes: The inputs and the outputs of each layer. The last starts at 0.
        moments: A first guess at each input's mean and variance.
        tracks_inputs: Whether those then follow the data.
    """

    def __init__(
        self,
        seeds: Array,
        shapes: Sequence[tuple[int, int]],
        architecture: Architecture,
        head: Head,
        optimiser: SGD,
        remedies: Sequence[Remedy],
        moments: Array,
        device: torch.device,
        tracks_inputs: bool = True,
    ) -> None:
        self.architecture, self.head, self.optimiser = architecture, head, optimiser
        self.device, self.tracks_inputs = device, tracks_inputs
        self.rng, self.updates = LaneRandom(seeds), np.zeros(len(seeds), np.int64)
        self._shapes = [*shapes, *((1, units) for _, units in shapes)]
        self._sizes = [math.prod(shape) for shape in self._shapes]

        parameters = torch.zeros(len(seeds), sum(self._sizes), device=device)
        drawn = passes.random_matrices(seeds, shapes[:-1])
        for weights, values in zip(self.layers(parameters), drawn, strict=False):
            weights.copy_(torch.from_numpy(values))
        guess = torch.tensor(moments, device=device)[:, None, None].expand(-1, len(seeds), -1, -1)
        state = {"parameters": [parameters], "moments": list(guess)}
        state["optimiser"] = optimiser.start(parameters)
        self.remedies, networks = Remedies(), self._with_layers(state)
        for remedy in remedies:
            self.remedies.add(remedy, networks)
        del networks["weights"], networks["biases"]
        self._state = SharedNetworks(networks)
        self._viewed: tuple[Networks, Networks] | None = None

    @property
    def networks(self) -> Networks:
        """Every world's, to read only."""
        if self._viewed is None or self._viewed[0] is not self._state.value:
            self._viewed = self._state.value, self._with_layers(self._state.value)
        return self._viewed[1]

    def layers(self, vectors: Tensor) -> list[Tensor]:
        """Views of worlds by parameters: each layer's weights, and then each layer's biases."""
        parts = zip(vectors.split_with_sizes(self._sizes, 1), self._shapes, strict=True)
        return [part.view(-1, *shape) for part, shape in parts]

    def outputs(self, inputs: Tensor) -> Tensor:
        """Of every world's network, on worlds by rows by inputs."""
        return passes.forward(self.networks, inputs, self.architecture)[-1]

    @contextmanager
    def updating(
        self,
        worlds: Numbers,
        batch: Samples,
        loss: Criterion,
        log: Callable[..., None],
        first: Tensor | None = None,
    ) -> Iterator["GradientUpdate"]:
        """An update of some worlds, in rising order, on a batch. Take its steps within this.

        ``loss`` tells how badly outputs predict the batch, and ``log`` takes worlds and values.
        ``first`` marks the rows that begin an episode, which by default all do.
        """
        is_all = len(worlds) == len(self.updates)
        index = None if is_all else torch.as_tensor(worlds, device=self.device)
        self.updates[worlds] += 1
        with self._state.changing(index) as state:
            networks = self._with_layers(state)
            update = GradientUpdate(self, worlds, networks, batch, loss, partial(log, worlds))
            update.first = torch.ones_like(batch["legal"][..., :1]) if first is None else first
            self.remedies.run("before_update", update)
            yield update
            self.remedies.run("after_update", update)
            if self.tracks_inputs:
                self._track(update)

    def snapshot(self) -> tuple[Networks, Array]:
        return self._state.share(), self.updates.copy()

    def restore(self, state: tuple[Networks, Array], worlds: Array) -> None:
        """Take some worlds, or all, back to a snapshot."""
        saved = each(state[0], lambda tensor: tensor.to(self.device))
        self.updates[worlds] = state[1][worlds]
        if len(worlds) == len(self.updates):
            self._state = SharedNetworks(saved)
        else:
            index = torch.as_tensor(worlds, device=self.device)
            self._state.put(gathered(saved, index), index)

    def twin(self) -> "Population":
        """A copy whose networks are its own to change, and whose counts are on their device too."""
        twin = twin_on(self, self.device)
        twin.rng, twin._state = twin_on(self.rng, self.device), SharedNetworks(self._state.share())
        twin._state.own()
        return twin

    @property
    def state(self) -> Networks:
        """All that an update changes but ``updates``, without the views of the layers."""
        return self._state.value

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_viewed": None}  # a pickle would make copies of the views

    def _with_layers(self, state: Networks) -> Networks:
        layers, count = self.layers(state["parameters"][0]), len(self._shapes) // 2
        return {**state, "weights": layers[:count], "biases": layers[count:]}

    def _track(self, update: Update) -> None:
        """After the update, which must see the inputs as the policy that chose the actions did."""
        rows = update.inputs.shape[1]
        if (is_first := update.where(update.number == 1)) is not None:
            # A guess from loose bounds would outweigh the data for ever.
            mean, variance = update.networks["moments"]
            is_loose = is_first * (variance > 1)
            mean.copy_(update.inputs.float().mean(1, keepdim=True).where(is_loose > 0, mean))
            variance.masked_fill_(is_loose > 0, 1)
        shares = update.upload(1 / cast(GUESS_WEIGHT + update.number * rows, float))[:, None, None]
        passes.track_inputs(update.networks, update.inputs, shares.expand(-1, rows, 1).contiguous())
        for first in self.architecture.convolutions[:1]:  # every position must be scaled alike
            mean, variance = (
                moment[:, 0, : first.size].unflatten(1, (-1, first.channels))
                for moment in update.networks["moments"]
            )
            between, pooled = torch.var_mean(mean, 1, correction=0, keepdim=True)
            variance.copy_(variance.mean(1, keepdim=True) + between)
            mean.copy_(pooled)


class GradientUpdate(Update):
    """Steps of an optimiser on one ``batch``."""

    def __init__(
        self,
        population: Population,
        worlds: Numbers,
        networks: Networks,
        batch: Samples,
        loss: Criterion,
        log: Callable[..., None],
    ) -> None:
        self.worlds, self.number, self.networks = worlds, population.updates[worlds], networks
        self.architecture, self.head = population.architecture, population.head
        self.batch, self.inputs, self.legal = batch, batch["inputs"], batch["legal"]
        self._population, self._loss, self.log = population, loss, log

    def epochs(self, count: int, batch_size: int, errors: Criterion, shuffle: bool = True) -> None:
        """Go through the batch in minibatches, on a loss whose gradients are ``errors``."""
        worlds, rows = self.inputs.shape[:2]
        inputs = passes.standardised(self.inputs, *self.networks["moments"])
        batch = {**self.batch, "inputs": inputs}
        firsts = range(0, rows, batch_size)
        for _ in range(count):
            if shuffle and len(firsts) > 1:
                order = self.uniform(rows).argsort(1) + rows * arange(self.worlds, worlds)[:, None]
                # Through all worlds, minibatch by minibatch, so that each is one block of memory.
                parts = [order[:, first : first + batch_size].ravel() for first in firsts]
                index = self.upload(library(order).concatenate(parts), torch.int64)
                sizes = [*map(len, parts)]
                columns = [_gathered(own, index, sizes) for own in batch.values()]
            else:
                columns = [own.split(batch_size, 1) for own in batch.values()]
            for minibatch in zip(*columns, strict=True):
                self._step(dict(zip(batch, minibatch, strict=True)), errors)

    def renew(self, layer: int, units: Tensor, incoming: Tensor) -> None:
        """Also makes the optimiser forget what it knew of their old weights."""
        super().renew(layer, units, incoming)
        optimiser, size = self._population.optimiser, self.networks["parameters"][0].shape
        state = [self._population.layers(s) for s in self.networks["optimiser"] if s.shape == size]
        for index in (layer, layer + len(self.networks["weights"])):
            optimiser.restart([layers[index] for layers in state], units)
        outgoing = [self.architecture.outgoing(layer, layers) for layers in state]
        optimiser.restart(outgoing, units[..., None])

    def loss(self, networks: Networks) -> Tensor:
        return self._loss(self.forward(self.inputs, networks)[-1], self.batch).mean((1, 2))

    def add_fisher(self, totals: list[Tensor]) -> None:
        """The mean over the latest minibatch, for one outcome from the model in each row."""
        activations, width = self.activations, self.head.width
        outputs = activations[-1]
        scores = self.upload(2.0 * (self.uniform(*outputs.shape[1:]) < 0.5) - 1)
        policy = np.s_[..., :width]
        scores[policy] = self.head.scores(outputs[policy], self._legal, scores[policy])
        errors = passes.backward(self.networks, activations, scores, self.architecture)
        for layer, error in enumerate(errors):
            own, scales = totals[layer :: len(errors)], [1 / outputs.shape[1]] * 2
            positions = self.architecture.positions(layer)
            passes.add_squared_gradients(own, activations[layer], error, scales, positions)

    def keyed_rng(self) -> LaneRandom:
        population = self._population
        population.rng.rekey(-(1 << 62) - population.updates)
        return population.rng

    def _step(self, minibatch: Samples, criterion: Criterion) -> None:
        networks, population = self.networks, self._population
        self.activations = passes.propagate(networks, minibatch["inputs"], self.architecture)
        outputs, self._legal = self.activations[-1], minibatch["legal"]
        error = criterion(outputs, minibatch).div_(outputs.shape[1])
        errors = passes.backward(networks, self.activations, error, self.architecture)
        gradient = torch.cat([g.flatten(1) for g in passes.gradients(self.activations, errors)], 1)
        if population.remedies.has("before_step"):
            self.gradients = population.layers(gradient)
            population.remedies.run("before_step", self)
        population.optimiser.step(networks["parameters"][0], gradient, networks["optimiser"])


def _gathered(column: Tensor, index: Tensor, sizes: list[int]) -> Sequence[Tensor]:
    worlds, _, width = column.shape
    parts = column.flatten(0, 1).index_select(0, index).split_with_sizes(sizes)
    return [part.view(worlds, -1, width) for part in parts]
