"""What a learner shows its remedies of an update."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property

import torch
from torch import Tensor

from clenvs.agents.neural import networks as passes
from clenvs.agents.neural.heads import Head
from clenvs.agents.neural.networks import Activations, Architecture, Networks
from clenvs.core.kernels.arrays import Numbers, is_tensor, maybe_any
from clenvs.core.kernels.devices import upload
from clenvs.core.kernels.lane_random import LaneRandom


class Update(ABC):
    """An update of the worlds that are due one. Each tensor has a row for each of those alone."""

    #: The indices of the worlds in this update. It is an array, as ``number`` and the draws of
    #: ``uniform`` are. All three are tensors if the learner stays on a device.
    worlds: Numbers
    #: How many updates each of these worlds has made, with this one.
    number: Numbers
    #: Lists of tensors by name, among them ``"weights"`` and ``"biases"``, as in ``Remedy.start``.
    networks: Networks
    architecture: Architecture
    head: Head
    #: The observations of the new steps, as worlds by rows by columns, with a row for each step.
    inputs: Tensor
    #: 1 at the outputs that are legal in each of those steps.
    legal: Tensor
    #: 1 in the rows that begin an episode, as worlds by rows by 1.
    first: Tensor
    #: The ``Activations`` of the pass that led to the latest step of the optimiser.
    activations: Activations
    #: In ``before_step``, the gradient of each of ``parameters``, not yet clipped.
    gradients: Sequence[Tensor] = ()
    #: ``log(name=value)`` records for ``result.logs``: one number, or one for each of these worlds.
    log: Callable[..., None]

    @property
    def parameters(self) -> list[Tensor]:
        """Each layer's weights, and then each layer's biases. Change them in place."""
        return self.networks["weights"] + self.networks["biases"]

    def forward(self, inputs: Tensor, networks: Networks | None = None) -> Activations:
        """The pass of these networks, or of others, over observations."""
        return passes.forward(networks or self.networks, inputs, self.architecture)

    def mean(self, rows: Tensor) -> Tensor:
        """The mean over rows, such as those of ``activations``: worlds by 1 by columns."""
        return rows.mean(1, keepdim=True)

    @property
    def on_device(self) -> bool:
        """Whether the learner stays on a device, where no value may be read back."""
        return is_tensor(self.number)

    def every(self, period: int) -> Tensor | None:
        """The mask that ``where`` gives for the worlds whose ``number`` ``period`` divides."""
        return self.where(self.number % period == 0)

    def where(self, chosen: Numbers) -> Tensor | None:
        """1 in the chosen worlds and 0 in the others, as worlds by 1 by 1; or None if all are 0.

        On a device it is never None, since to find that out would mean waiting.
        """
        return self.upload(chosen[:, None, None]) if maybe_any(chosen) else None

    def upload(self, values: Numbers, dtype: torch.dtype = torch.float32) -> Tensor:
        """As a tensor on the networks' device."""
        return values.to(dtype) if is_tensor(values) else upload(values, self.inputs.device, dtype)

    def uniform(self, *shape: int, chosen: Numbers | None = None) -> Numbers:
        """Numbers from 0 to 1 for each world, from its own stream. One not ``chosen`` gets 1/2."""
        return self._rng.random(self.worlds, *shape, chosen=chosen)

    def random_weights(self, inputs: int, units: int, chosen: Numbers | None = None) -> Tensor:
        """Weights as a new network has them, or zeros in a world that is not ``chosen``."""
        drawn = self.uniform(inputs, units, chosen=chosen)
        return self.upload(passes.weight_bound(inputs) * (2 * drawn - 1))

    def renew(self, layer: int, units: Tensor, incoming: Tensor) -> None:
        """Give hidden units (1 in worlds by 1 by units) new incoming weights, and no outgoing."""
        weights = self.networks["weights"]
        weights[layer].lerp_(incoming, units)
        self.networks["biases"][layer].mul_(1 - units)
        self.architecture.outgoing(layer, weights).mul_(1 - units[..., None])

    @abstractmethod
    def loss(self, networks: Networks) -> Tensor:
        """How badly some networks, one for each of these worlds, predict the new steps."""

    @abstractmethod
    def add_fisher(self, totals: list[Tensor]) -> None:
        """Add the new steps' Fisher information to a total for each of ``parameters``."""

    @abstractmethod
    def keyed_rng(self) -> LaneRandom:
        """A stream for each of the learner's worlds, which starts anew with each update."""

    @cached_property
    def _rng(self) -> LaneRandom:
        return self.keyed_rng()
