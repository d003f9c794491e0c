"""``replay``: holds the outputs on old observations near what they were (Rolnick et al., 2019)."""

import numpy as np
import torch

from clenvs.agents.neural import networks as passes
from clenvs.agents.neural.layout import require_room
from clenvs.agents.neural.networks import Networks, zeros
from clenvs.agents.neural.remedies.base import Remedy
from clenvs.agents.neural.remedies.reservoir import keep, kept_rows
from clenvs.agents.neural.update import Update
from clenvs.core.config import checks
from clenvs.core.kernels.arrays import Numbers, arange, cast, maybe_any


class Replay(Remedy):
    """Each world keeps a uniform sample of its lifetime, with the outputs that it learned there.

    The loss gains the divergence from the old policy, and half the squared error from the old
    values. That is CLEAR's cloning. Old rewards are not learned from again.

    Args:
        capacity: The steps kept.
        replayed: The steps cloned in each step of the optimiser.
        strength: The weight of their mean loss.
    """

    stays_on_device = True

    def __init__(self, capacity: int = 4096, replayed: int = 128, strength: float = 1.0) -> None:
        self.capacity = checks.whole("capacity", capacity, 1, 1 << 24)
        self.replayed = checks.whole("replayed", replayed, 1, 1 << 16)
        self.strength = checks.number("strength", strength)

    def start(self, networks: Networks) -> None:
        inputs, outputs = networks["moments"][0], networks["biases"][-1]
        numbers = (self.capacity + self.replayed) * (inputs.shape[2] + 2 * outputs.shape[2])
        what = f"keeping {self.capacity:,} steps and replaying {self.replayed:,}"
        require_room(numbers, len(inputs), what, "capacity or replayed", inputs.device)
        self.inputs = zeros(inputs, self.capacity, inputs.shape[2])
        self.outputs = zeros(outputs, self.capacity, outputs.shape[2])
        self.legal = zeros(self.outputs)

    def before_step(self, update: Update) -> None:
        kept = self._seen(update).clip(max=self.capacity)[:, None]
        if not maybe_any(kept):
            return
        first = arange(kept, len(kept))[:, None] * self.capacity
        drawn = update.uniform(self.replayed, chosen=kept[:, 0] > 0) * kept
        slots = update.upload(first + cast(drawn, np.int64), torch.int64)
        inputs, old, legal = (
            store.flatten(0, 1)[slots] for store in (self.inputs, self.outputs, self.legal)
        )
        activations, head = update.forward(inputs), update.head
        new, policy = activations[-1], np.s_[..., : head.width]
        error = new - old
        error[policy] = head.predict(new[policy], legal[policy])
        error[policy] -= head.predict(old[policy], legal[policy])
        error *= update.upload((kept > 0)[..., None] * (self.strength / self.replayed))
        errors = passes.backward(update.networks, activations, error, update.architecture)
        torch._foreach_add_(list(update.gradients), passes.gradients(activations, errors))

    def after_update(self, update: Update) -> None:
        rows = update.inputs.shape[1]
        kept = kept_rows(self._seen(update), self.capacity, update.uniform(rows))
        world, row, _ = kept = update.upload(kept, torch.int64)
        new = update.inputs, update.legal, update.forward(update.inputs)[-1]
        stores = self.inputs, self.legal[..., : update.head.width], self.outputs
        for store, items in zip(stores, new, strict=True):
            keep(store, kept, items[world, row].float(), update.on_device)

    @staticmethod
    def _seen(update: Update) -> Numbers:
        """The steps before this update's. Every update has as many."""
        return (update.number - 1) * update.inputs.shape[1]
