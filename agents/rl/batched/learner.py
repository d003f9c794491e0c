"""The loop that ``batch-ppo`` and ``pqn`` share."""

import math
import warnings
from abc import abstractmethod
from collections.abc import Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np
import torch
from gymnasium import Space
from torch import Tensor

from clenvs.agents.neural import diagnostics
from clenvs.agents.neural.heads import Head
from clenvs.agents.neural.layout import Layout, lay_out, require_room
from clenvs.agents.neural.networks import Architecture
from clenvs.agents.neural.optimisers import Adam
from clenvs.agents.neural.population import GradientUpdate, Population, Samples
from clenvs.agents.neural.remedies.names import make_remedies
from clenvs.agents.rl.batched.rollouts import Rollouts, by_world
from clenvs.core.agent import logbook
from clenvs.core.agent.base import BatchAgent, Step
from clenvs.core.batches import Array, Batch, Info
from clenvs.core.config import checks
from clenvs.core.config.errors import ConfigError
from clenvs.core.kernels import draw
from clenvs.core.kernels.arrays import Numbers, cast, library
from clenvs.core.kernels.devices import choose_device, upload

#: Updates between logs.
LOG_PERIOD = 32
#: The default ``n_steps`` is at most this, so that a few lanes update within a lifetime too.
MOST_STEPS = 128


class OnPolicyLearner(BatchAgent):
    """One network for each world, which learns from the latest steps of the world's ``lanes``.

    ``learn`` only queues a step. A world updates when its lanes next act.

    An update calls ``prepare`` once, and then ``errors`` for each minibatch. Their tensors are
    worlds by rows by columns, with a row for each step. A subclass can't stay on a device.

    Args:
        hidden: The units of each dense hidden layer.
        convolutions: ``[channels, kernel, stride]`` of each layer before those. By default an
            observation with three axes gets some, and ``[]`` flattens it.
        layer_norm: Whether hidden layers are normalised.
        track_inputs: Whether inputs are standardised by the data so far, or by their bounds.
        learning_rate: Adam's step size.
        momentum: Adam's β1.
        max_grad_norm: The norm to which each world's gradient is clipped.
        n_steps: A rollout is this many steps for each lane. By default it has ``ROLLOUT`` in all.
        batch_size: The steps in a minibatch.
        n_epochs: The passes over a rollout.
        gamma: The discount.
        remedies: Names, classes, objects, or tables of a ``name`` and settings.
        training_seed: Other first weights and other draws, in the same worlds and instances.
        device: ``"auto"``, ``"cpu"``, ``"cuda"`` or ``"mps"``.
    """

    shared = True
    run_keywords = ("device", "lanes")
    device_form = "clenvs.agents.rl.batched.device:DeviceLearner"

    #: The steps of a world's rollout over all its lanes, unless ``n_steps`` is given.
    ROLLOUT: ClassVar[int]
    #: The network's outputs after those for the actions, such as PPO's value.
    EXTRA_OUTPUTS: ClassVar[int] = 0
    #: The names under which a batch holds what was noted of each choice. ``legal`` is the mask of
    #: legal actions, and ``goals`` encodes the action taken.
    NOTED: ClassVar[tuple[str, ...]] = "legal", "goals"

    head: Head
    #: λ, which each method takes under its own name.
    trace: float

    def __init__(
        self,
        observation_space: Space[Any],
        action_space: Space[Any],
        seeds: Sequence[int] | Array,
        *,
        lanes: int = 1,
        hidden: int | Sequence[int] = (64, 64),
        convolutions: Sequence[Sequence[int]] | None = None,
        layer_norm: bool = False,
        track_inputs: bool = True,
        learning_rate: float = 3e-3,
        momentum: float = 0.9,
        max_grad_norm: float = 0.5,
        n_steps: int | None = None,
        batch_size: int = 256,
        n_epochs: int = 2,
        gamma: float = 0.99,
        remedies: Any = (),
        training_seed: int = 0,
        device: str = "auto",
    ) -> None:
        self.training_seed = checks.whole("training_seed", training_seed)
        super().__init__(observation_space, action_space, self._own_seeds(seeds))
        self.lanes = checks.whole("lanes", lanes, 1)
        self.worlds, spare = divmod(self.size, self.lanes)
        if spare:
            raise ConfigError(f"{self.size} lanes are not whole worlds of {self.lanes}")
        n_steps = min(-(-self.ROLLOUT // self.lanes), MOST_STEPS) if n_steps is None else n_steps
        self.n_steps = checks.whole("n_steps", n_steps, 1, 1 << 20)
        self.batch_size = checks.whole("batch_size", batch_size, 1)
        self.n_epochs = checks.whole("n_epochs", n_epochs, 1)
        self.gamma = checks.number("gamma", gamma, 0, 1)
        self.device = choose_device(device)

        width = self.head.width
        layout = lay_out(observation_space, convolutions, hidden, width + self.EXTRA_OUTPUTS)
        self.inputs = layout.inputs
        self._require_room(layout)
        self.population = Population(
            self.seeds[:: self.lanes],
            layout.shapes,
            Architecture(layout.convolutions, checks.flag("layer_norm", layer_norm)),
            self.head,
            Adam(
                checks.number("learning_rate", learning_rate),
                checks.positive("max_grad_norm", max_grad_norm),
                (checks.number("momentum", momentum, 0, 0.999), 0.999),
            ),
            make_remedies(remedies),
            self.inputs.moments,
            self.device,
            checks.flag("track_inputs", track_inputs),
        )
        widths = self.inputs.width, len(self.NOTED) * width
        self.rollouts = Rollouts(self.worlds, self.lanes, self.n_steps, *widths, self.inputs.dtype)
        self._actions = np.zeros((self.size, *(action_space.shape or ())), action_space.dtype)

    @abstractmethod
    def choose(self, outputs: Numbers, legal: Numbers, lanes: Numbers) -> tuple[Any, list[Any]]:
        """Return the actions for the network's outputs, and a list of what to note of them.

        The list has an array for each name in ``NOTED`` after ``legal``.
        """

    @abstractmethod
    def values(self, outputs: Numbers, legal: Numbers) -> Numbers:
        """Return each row's state value, from the network's outputs."""

    def overridden(self, actions: Array, lanes: Array) -> None:
        """Called if a step's actions are not those that were chosen."""
        raise ConfigError(f"{type(self).__name__} can only learn from the actions that it chose")

    def prepare(self, batch: Samples, advantages: Tensor) -> Samples:
        """Return the dict of tensors that the losses read, for a whole rollout.

        ``batch`` has ``inputs``, ``returns`` and the names in ``NOTED``. ``batch-ppo`` takes out
        ``policy``, and adds ``log_probs`` and the normalised ``advantages``.
        """
        return batch

    @abstractmethod
    def errors(self, outputs: Tensor, batch: Samples) -> Tensor:
        """Return the gradient of each row's ``loss`` with respect to its ``outputs``.

        Training follows this gradient and uses no autograd, so a new objective belongs here.
        """

    @abstractmethod
    def loss(self, outputs: Tensor, batch: Samples) -> Tensor:
        """Return each row's loss. It is only logged: training follows ``errors``."""

    @abstractmethod
    def value_loss(self, outputs: Tensor, batch: Samples) -> Tensor:
        """Return each row's squared error against its return. ``Update.loss`` is their mean."""

    def act(self, observations: Batch, info: Info, lanes: Array) -> Array:
        lanes = np.asarray(lanes)
        inputs, legal = self._rows(observations, lanes), self._legal(info, len(lanes))
        if len(due := self.rollouts.due(lanes)):
            if self.rollouts.is_open(due):
                self.rollouts.bootstrap(lanes, self.values(self._outputs(inputs, lanes), legal))
            while len(due):
                self._update(due)
                due = self.rollouts.due(lanes)
        actions = self._actions[lanes] = self.decide(self._outputs(inputs, lanes), legal, lanes)
        return actions

    def decide(self, outputs: Numbers, legal: Numbers, lanes: Numbers) -> Numbers:
        """The actions, which are noted for the steps that follow."""
        actions, noted = self.choose(outputs, legal, lanes)
        notes = cast(library(legal).concatenate([legal, *noted], 1), np.float32)
        self.rollouts.choose(lanes, self.values(outputs, legal), notes)
        return actions

    def train(self, worlds: Numbers, is_measured: bool) -> dict[str, Tensor]:
        """Update these worlds on their oldest steps. Returns the diagnostics, if asked."""
        rollout = self.rollouts.take(worlds, self.gamma, self.trace)
        sent = (torch.as_tensor(rows, device=self.device) for rows in rollout)
        inputs, notes, returns, advantages, first = sent
        batch = dict(zip(self.NOTED, notes.split(self.head.width, 2), strict=True))
        batch = self.prepare(batch | {"inputs": inputs, "returns": returns}, advantages)
        log = partial(BatchAgent.log, self)
        with self.population.updating(worlds, batch, self.value_loss, log, first) as update:
            update.epochs(self.n_epochs, self.batch_size, self.errors)
            return self._measure(update) if is_measured else {}

    def learn(self, step: Step, lanes: Array) -> None:
        lanes, terminated = np.asarray(lanes), np.asarray(step.terminated, bool)
        while len(due := self.rollouts.due(lanes, is_acting=False)):  # if they never acted
            self._update(due)
        if not np.array_equal(step.action, self._actions.take(lanes, 0)):
            self.overridden(np.asarray(step.action), lanes)
        last_values = np.zeros(len(lanes))
        if np.count_nonzero(step.truncated) and (cut := step.truncated & ~terminated).any():
            outputs = self._outputs(self._rows(step.next_observation, lanes)[cut], lanes[cut])
            last_values[cut] = self.values(outputs, self._legal(step.info, len(lanes))[cut])
        outcome = np.asarray(step.reward, float), terminated | step.truncated, last_values
        self.rollouts.add(lanes, self._rows(step.observation, lanes), *outcome)

    def snapshot(self) -> tuple[Any, Any]:
        return self.population.snapshot(), self.rollouts.snapshot()

    def restore(self, state: tuple[Any, Any], lanes: Array | None = None) -> None:
        worlds = np.arange(self.worlds)
        if lanes is not None:
            chosen = np.unique(np.arange(self.size)[lanes])
            worlds = np.unique(chosen // self.lanes)
            if len(chosen) != len(worlds) * self.lanes:
                raise ConfigError("a world's lanes share one learner: restore all of them, or none")
        self.population.restore(state[0], worlds)
        self.rollouts.restore(state[1], worlds)

    def close(self) -> None:
        # A stateless arm never holds two instances, and is not expected to learn.
        if ((self.rollouts.queues["starts"] > 1) & (self.population.updates == 0)).any():
            warnings.warn(
                f"{type(self).__name__} made no update in a whole lifetime: it needs "
                f"{self.rollouts.size:,} steps for its first. Lower n_steps, or raise stretch.",
                stacklevel=2,
            )

    def reseed(self, seeds: Sequence[int] | Array) -> None:
        super().reseed(self._own_seeds(seeds))
        self.population.rng.seeds[:] = self.seeds[:: self.lanes]

    def _require_room(self, layout: Layout) -> None:
        """For the weights with their gradients and moments, the rollout and a minibatch's pass."""
        weights, steps = sum(map(math.prod, layout.shapes)), self.lanes * self.n_steps
        places = map(Architecture(layout.convolutions).positions, range(len(layout.shapes)))
        units = sum(count * shape[1] for count, shape in zip(places, layout.shapes, strict=True))
        numbers = 4 * weights + steps * self.inputs.width + min(steps, self.batch_size) * units
        what = f"{weights:,} weights and a rollout of {steps:,} steps"
        require_room(
            numbers, self.worlds, what, "hidden, convolutions, n_steps or lanes", self.device
        )

    def _own_seeds(self, seeds: Sequence[int] | Array) -> Sequence[int] | Array:
        if not self.training_seed:
            return seeds
        return [draw.derive(int(seed), self.training_seed) >> 32 for seed in seeds]

    def _legal(self, info: Info, rows: int) -> Array:
        legal, shape = self.head.legal(info.get("action_mask")), (rows, self.head.width)
        return legal if legal.shape == shape else np.broadcast_to(legal, shape).copy()

    def _rows(self, observations: Batch, lanes: Array) -> Array:
        return np.asarray(self.inputs(observations)).reshape(len(lanes), self.inputs.width)

    def _outputs(self, inputs: Array, lanes: Array) -> Array:
        padded, rows = by_world(inputs, lanes, self.lanes, self.worlds)
        outputs = self.population.outputs(torch.from_numpy(padded).to(self.device)).cpu().numpy()
        outputs = outputs.reshape(-1, outputs.shape[2]).take(rows, 0)
        if not np.isfinite(outputs).all():
            worlds = lanes[~np.isfinite(outputs).all(1)] // self.lanes
            diagnostics.report_divergence(self, np.unique(worlds))
            return np.nan_to_num(outputs, posinf=0, neginf=0)
        return outputs

    def _update(self, worlds: Array) -> None:
        (rows,) = diagnostics.is_logged(self.population.updates[worlds] + 1, LOG_PERIOD).nonzero()
        if measured := self.train(worlds, len(rows) > 0 and logbook.is_heard(self)):
            values = diagnostics.finish(measured, upload(rows, self.device))
            BatchAgent.log(self, worlds[rows], **values)

    def _measure(self, update: GradientUpdate) -> dict[str, Tensor]:
        activations = update.forward(update.inputs)
        loss = self.loss(activations[-1], update.batch).mean((1, 2))
        return diagnostics.measure(update.parameters, activations.hidden, loss)
