"""256 online learners in one batch, against a loop over 256 modules that make the same updates."""

import itertools
from collections.abc import Iterator

import numpy as np
import torch
from gymnasium import spaces
from torch import nn

from benchmarks import Row, rates
from clenvs import Step
from clenvs.agents.neural import networks, optimisers
from clenvs.agents.online.learner import GUESS_WEIGHT, Online

WORLDS, INPUTS, OUTPUTS = 256, 32, 8


class ModuleLearner:
    """One world's ``online``, as two layers with autograd and an optimiser."""

    def __init__(self, batch: Online, world: int) -> None:
        first, last = nn.Linear(*batch.sizes[:2]), nn.Linear(batch.sizes[1], OUTPUTS)
        first.weight.data.copy_(batch.networks["weights"][0][world].T)
        for tensor in (first.bias, last.weight, last.bias):
            nn.init.zeros_(tensor)
        self.layers, self.lr, self.hidden_lr = (first, last), batch.rates.target, batch.hidden_lr
        self.optimizer = torch.optim.SGD([*first.parameters(), *last.parameters()], lr=0.5)
        self.mean, self.variance = torch.tensor(batch.inputs.moments)
        self.seen, self.power, self.power_weight = GUESS_WEIGHT, 0.0, 0.0

    def step(self, observation: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
        """Predict, and learn from the same forward pass."""
        first, last = self.layers
        inputs = networks.standardised(observation, self.mean, self.variance)
        hidden = first(inputs).relu()
        prediction = last(hidden)
        self.optimizer.zero_grad()
        (self.lr / 2 * nn.functional.mse_loss(prediction, target, reduction="sum")).backward()
        with torch.no_grad():
            square = first.bias.grad.square().mean().item()
            self.power += (square - self.power) / optimisers.POWER_SPAN
            self.power_weight += ((square > 0) - self.power_weight) / optimisers.POWER_SPAN
            gain = self.hidden_lr * (self.power_weight / (self.power + optimisers.TINY)) ** 0.5
            first.bias.grad *= gain
            first.weight.grad *= gain / (inputs.dot(inputs).item() + 1)
            last.weight.grad /= hidden.dot(hidden).item() + 1
            self.seen += 1
            offset, share = observation - self.mean, 1 / self.seen
            self.mean.add_(offset, alpha=share)
            self.variance.addcmul_(offset, offset, value=share).mul_(1 - share)
        self.optimizer.step()
        return prediction.detach()


class Race:
    """Both kinds of learner, each going through the same drawn regression problems."""

    def __init__(self, worlds: int, steps: int = 50) -> None:
        rng = np.random.default_rng(0)
        inputs = rng.uniform(-1, 1, (steps, worlds, INPUTS)).astype(np.float32)
        targets = np.sin(np.einsum("swi,wio->swo", inputs, rng.random((worlds, INPUTS, OUTPUTS))))
        data = list(zip(inputs, targets.astype(np.float32), strict=True))
        self.for_batch, self.for_loop = itertools.cycle(data), itertools.cycle(data)
        ends = spaces.Box(-1, 1, (INPUTS,)), spaces.Box(-np.inf, np.inf, (OUTPUTS,))
        self.batch = Online(*ends, range(worlds), device="cpu")
        self.modules = [ModuleLearner(self.batch, world) for world in range(worlds)]
        self.lanes, self.done = np.arange(worlds), np.ones(worlds, bool)

    def batched(self) -> np.ndarray:
        """One step of every world, through the agent's own ``act`` and ``learn``."""
        inputs, targets = next(self.for_batch)
        actions, done = self.batch.act(inputs, {}, self.lanes), self.done
        step = Step(inputs, actions, np.zeros(len(done)), inputs, done, ~done, {"target": targets})
        self.batch.learn(step, self.lanes)
        return actions

    def looped(self) -> np.ndarray:
        """One step of every world, module by module."""
        rows = zip(self.modules, *map(torch.from_numpy, next(self.for_loop)), strict=True)
        return torch.stack([module.step(*pair) for module, *pair in rows]).numpy()

    def difference(self, steps: int) -> float:
        """The largest difference between their predictions, which are of size 1."""
        return max(float(np.abs(self.batched() - self.looped()).max()) for _ in range(steps))


def run() -> Iterator[Row]:
    torch.set_num_threads(1)
    race = Race(WORLDS)
    yield Row("online, largest difference from the loop", race.difference(20), "", at_most=1e-3)
    batched, looped = rates(lambda: len(race.batched()), lambda: len(race.looped()))
    name = f"online, {WORLDS} networks of {INPUTS}-{race.batch.sizes[1]}-{OUTPUTS}"
    yield Row(name, batched, "updates/s", "a loop over modules", looped, at_least=30)
