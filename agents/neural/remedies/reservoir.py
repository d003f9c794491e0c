"""A replay buffer that keeps a uniform sample of everything it was shown (Vitter's algorithm R)."""

import numpy as np
import torch
from torch import Tensor

from clenvs.agents.neural.devices import upload
from clenvs.core.batches import Array


def reservoir_slots(seen: Array, capacity: int, uniform: Array) -> Array:
    """Where each item goes, when ``seen`` came before it. ``capacity`` or more means nowhere."""
    return np.where(seen < capacity, seen, (uniform * (seen + 1)).astype(np.int64))


def kept_rows(seen: Array, capacity: int, uniform: Array, present: Array | bool = True) -> Array:
    """The same for a reservoir in each world, with worlds by rows of new items.

    Returns the world, the row and the slot of each that is kept. Of two in one slot, the later is.
    """
    slots = reservoir_slots(seen[:, None] + np.arange(uniform.shape[1]), capacity, uniform)
    world, row = (index[::-1] for index in np.nonzero(present & (slots < capacity)))
    slot = slots[world, row]
    _, last = np.unique(world * capacity + slot, return_index=True)
    return np.array([world[last], row[last], slot[last]])


class Reservoir:
    """At most ``capacity`` items, each with the same named fields, on the device they came from.

    Slots are drawn on the host, so that no call waits for the device.
    """

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.seen = 0
        self._stores: dict[str, Tensor] = {}

    def __len__(self) -> int:
        return min(self.seen, self.capacity)

    def add(self, rng: np.random.Generator, **fields: Tensor) -> None:
        """Offer a batch of items: each field has one row an item."""
        count = len(next(iter(fields.values())))
        kept = kept_rows(np.array([self.seen]), self.capacity, rng.random((1, count)))
        self.seen += count
        if not kept.size:
            return
        device = next(iter(fields.values())).device
        _, rows, into = upload(kept, device)
        for name, values in fields.items():
            self._room(name, values).index_copy_(0, into, values.detach().index_select(0, rows))

    def sample(self, rng: np.random.Generator, count: int) -> dict[str, Tensor]:
        """``count`` different items, or all of them if there are fewer."""
        if not self._stores:
            return {}
        drawn = rng.choice(len(self), min(count, len(self)), replace=False)
        rows = upload(drawn, next(iter(self._stores.values())).device)
        return {name: store.index_select(0, rows) for name, store in self._stores.items()}

    def contents(self) -> dict[str, Tensor]:
        """Every item kept, as views."""
        return {name: store[: len(self)] for name, store in self._stores.items()}

    def _room(self, name: str, like: Tensor) -> Tensor:
        """A field's store. It grows by doubling, so that a young buffer's snapshot is small."""
        store = self._stores.get(name, like[:0].detach())
        if len(store) < len(self):
            size = min(max(len(self), 2 * len(store)), self.capacity)
            store = torch.cat([store, store.new_zeros(size - len(store), *store.shape[1:])])
            self._stores[name] = store
        return store
