"""A replay buffer that keeps a uniform sample of everything it was shown (Vitter's algorithm R)."""

import numpy as np
import torch
from torch import Tensor

from clenvs.core.kernels.arrays import Numbers, arange, cast, is_tensor, library
from clenvs.core.kernels.devices import upload


def reservoir_slots(seen: Numbers, capacity: int, uniform: Numbers) -> Numbers:
    """Where each item goes, when ``seen`` came before it. ``capacity`` or more means nowhere."""
    return library(seen).where(seen < capacity, seen, cast(uniform * (seen + 1), np.int64))


def kept_rows(seen: Numbers, capacity: int, uniform: Numbers, present: Numbers = True) -> Numbers:
    """The same for a reservoir in each world, with worlds by rows of new items.

    Returns the world, the row and the slot of each that is kept. Of two in one slot, the later is.
    On a device their number must be known, so some repeat, and some have the row -1 for none.
    """
    rows = arange(seen, uniform.shape[1])
    slots = reservoir_slots(seen[:, None] + rows, capacity, uniform)
    is_kept = present & (slots < capacity)
    if is_tensor(slots):
        slots, latest = slots.clamp(max=capacity - 1), slots.new_full((len(seen), capacity), -1)
        latest.scatter_reduce_(1, slots, torch.where(is_kept, rows, -1), "amax")
        worlds = arange(seen, len(seen))[:, None].expand_as(slots)
        return torch.stack([worlds, latest.gather(1, slots), slots]).flatten(1)
    world, row = (index[::-1] for index in np.nonzero(is_kept))
    slot = slots[world, row]
    _, last = np.unique(world * capacity + slot, return_index=True)
    return np.array([world[last], row[last], slot[last]])


def keep(store: Tensor, kept: Tensor, items: Tensor, on_device: bool) -> None:
    """Write an item for each of ``kept_rows`` into a store of worlds by slots by columns."""
    world, row, slot = kept
    store[world, slot] = items.where(row[:, None] >= 0, store[world, slot]) if on_device else items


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
