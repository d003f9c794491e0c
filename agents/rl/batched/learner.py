"""The loop that ``batch-ppo`` and ``pqn`` share."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np
import torch
from gymnasium import Space
from torch import Tensor

from clenvs.agents.neural import diagnostics
from clenvs.agents.neural.devices import choose_device
from clenvs.agents.neural.heads import Head
from clenvs.agents.neural.layout import lay_out
from clenvs.agents.neural.networks import Architecture
from clenvs.agents.neural.optimisers import Adam
from clenvs.agents.neural.population import GradientUpdate, Population, Samples
from clenvs.agents.neural.remedies.names import make_remedies
from clenvs.agents.rl.batched.rollouts import Rollouts, places
from clenvs.core.agent.base import BatchAgent, Step
from clenvs.core.batches import Array, Batch, Info, take
from clenvs.core.config import checks
from clenvs.core.config.errors import ConfigError
from clenvs.core.kernels import draw

#: Updates between logs.
LOG_PERIOD = 32


class OnPolicyLearner(BatchAgent):
    """One network for each world, which learns from the latest steps of the world's ``lanes``.

    ``learn`` only queues a step. A world updates when its lanes next act.

    Args:
        hidden: The units of each dense hidden layer.
        convolutions: ``[channels, kernel, stride]`` of each layer before those. By default an
            observation with three axes gets some, and ``[]`` flattens it.
        layer_norm: Whether hidden layers are normalised.
        n_steps: A rollout is this many steps for each lane. By default it has ``ROLLOUT`` in all.
        batch_size, n_epochs: The steps in a minibatch, and the passes over a rollout.
        trace: λ, which a subclass has under its method's own name.
        remedies: Names, classes, objects, or tables of a ``name`` and settings.
        training_seed: Other first weights and other draws, in the same worlds and instances.
        device: ``"auto"``, ``"cpu"``, ``"cuda"`` or ``"mps"``.
    """

    shared = True
    run_keywords = ("device", "lanes")

    ROLLOUT: ClassVar[int]
    #: Outputs after the head's.
    EXTRA_OUTPUTS: ClassVar[int] = 0

    head: Head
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
        learning_rate: float = 1e-3,
        max_grad_norm: float = 0.5,
        n_steps: int | None = None,
        batch_size: int = 256,
        n_epochs: int = 1,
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
        n_steps = -(-self.ROLLOUT // self.lanes) if n_steps is None else n_steps
        self.n_steps = checks.whole("n_steps", n_steps, 1, 1 << 20)
        self.batch_size = checks.whole("batch_size", batch_size, 1)
        self.n_epochs = checks.whole("n_epochs", n_epochs, 1)
        self.gamma = checks.number("gamma", gamma, 0, 1)
        self.device = choose_device(device)

        width = self.head.width
        layout = lay_out(observation_space, convolutions, hidden, width + self.EXTRA_OUTPUTS)
        self.inputs = layout.inputs
        self.population = Population(
            self.seeds[:: self.lanes],
            layout.shapes,
            Architecture(layout.convolutions, checks.flag("layer_norm", layer_norm)),
            self.head,
            Adam(
                checks.number("learning_rate", learning_rate),
                checks.positive("max_grad_norm", max_grad_norm),
            ),
            make_remedies(remedies),
            self.inputs.moments,
            self.device,
        )
        #: What each lane's latest choice leaves for ``learn``.
        self._chosen = {n: np.zeros((self.size, width), np.float32) for n in self.noted()}
        self._values = np.zeros(self.size)
        columns = dict.fromkeys(self._chosen, (width, np.float32))
        columns["inputs"] = self.inputs.width, self.inputs.dtype
        self.rollouts = Rollouts(self.worlds, self.lanes, self.n_steps, columns)

    def noted(self) -> tuple[str, ...]:
        """What a batch holds of each choice, with a column for each of the head's outputs."""
        return "legal", "goals"

    @abstractmethod
    def choose(self, outputs: Array, legal: Array, lanes: Array) -> tuple[Array, dict[str, Array]]:
        """The actions, and all but ``legal`` of what is ``noted``."""

    @abstractmethod
    def values(self, outputs: Array, legal: Array) -> Array:
        """What the outputs say that the states are worth."""

    def prepare(self, batch: Samples) -> Samples:
        """What the losses read, from a batch with ``returns`` and ``advantages``."""
        return batch

    @abstractmethod
    def errors(self, outputs: Tensor, batch: Samples) -> Tensor:
        """The gradient of each row's ``loss`` at its outputs."""

    @abstractmethod
    def loss(self, outputs: Tensor, batch: Samples) -> Tensor:
        """Each row's loss."""

    @abstractmethod
    def value_loss(self, outputs: Tensor, batch: Samples) -> Tensor:
        """Each row's squared error against its return."""

    def act(self, observations: Batch, info: Info, lanes: Array) -> Array:
        inputs, legal = self.inputs(observations), self.head.legal(info.get("action_mask"))
        lanes = np.asarray(lanes)
        if len(due := self.rollouts.due(lanes)):
            if self.rollouts.is_open(due):
                self.rollouts.bootstrap(lanes, self.values(self._outputs(inputs, lanes), legal))
            while len(due):
                self._update(due)
                due = self.rollouts.due(lanes)
        outputs = self._outputs(inputs, lanes)
        self._values[lanes] = values = self.values(outputs, legal)
        self.rollouts.bootstrap(lanes, values)
        actions, noted = self.choose(outputs, legal, lanes)
        for name, rows in {**noted, "legal": legal}.items():
            self._chosen[name][lanes] = rows
        return actions

    def learn(self, step: Step, lanes: Array) -> None:
        lanes, terminated = np.asarray(lanes), np.asarray(step.terminated, bool)
        while len(due := self.rollouts.due(lanes, is_acting=False)):  # if they never acted
            self._update(due)
        values = self._values[lanes]
        next_values = np.where(terminated, 0.0, values)
        if (cut := np.asarray(step.truncated, bool) & ~terminated).any():
            outputs = self._outputs(self.inputs(take(step.next_observation, cut)), lanes[cut])
            masks = step.info.get("action_mask")
            legal = self.head.legal(None if masks is None else masks[cut])
            next_values[cut] = self.values(outputs, legal)
        self.rollouts.add(
            lanes,
            inputs=self.inputs(step.observation),
            rewards=step.reward,
            values=values,
            next_values=next_values,
            ended=terminated | cut,
            **{name: rows.take(lanes, 0) for name, rows in self._chosen.items()},
        )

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

    def reseed(self, seeds: Sequence[int] | Array) -> None:
        super().reseed(self._own_seeds(seeds))
        self.population.rng.seeds[:] = self.seeds[:: self.lanes]

    def _own_seeds(self, seeds: Sequence[int] | Array) -> Sequence[int] | Array:
        if not self.training_seed:
            return seeds
        return [draw.derive(int(seed), self.training_seed) >> 32 for seed in seeds]

    def _outputs(self, inputs: Array, lanes: Array) -> Array:
        """Each world's lanes go through its network, padded to the most that any world has."""
        worlds, counts = lanes // self.lanes, np.zeros(self.worlds, np.int64)
        rows = places(worlds, counts) + worlds * counts.max()
        padded = np.zeros((self.worlds * counts.max(), inputs.shape[1]), inputs.dtype)
        padded[rows] = inputs
        sent = torch.as_tensor(padded.reshape(self.worlds, -1, inputs.shape[1]), device=self.device)
        outputs = self.population.outputs(sent).cpu().numpy().reshape(len(padded), -1).take(rows, 0)
        if not np.isfinite(outputs).all():
            BatchAgent.log(self, np.unique(worlds[~np.isfinite(outputs).all(1)]), loss=np.nan)
            return np.nan_to_num(outputs, posinf=0, neginf=0)
        return outputs

    def _update(self, worlds: Array) -> None:
        steps = self.rollouts.take(worlds, self.gamma, self.trace)
        steps["returns"] = steps.pop("values") + steps["advantages"]
        batch = self.prepare({n: torch.as_tensor(r, device=self.device) for n, r in steps.items()})
        log = partial(BatchAgent.log, self)
        with self.population.updating(worlds, batch, self.value_loss, log) as update:
            update.epochs(self.n_epochs, self.batch_size, self.errors)
            if (is_logged := diagnostics.is_logged(update.number, LOG_PERIOD)).any():
                log(worlds[is_logged], **take(self._diagnose(update), is_logged))

    def _diagnose(self, update: GradientUpdate) -> dict[str, Array]:
        activations = update.forward(update.inputs)
        loss = self.loss(activations[-1], update.batch).mean((1, 2))
        return diagnostics.diagnose(update.parameters, activations.hidden, loss)
