"""PackNet's books: which task owns each weight."""

import torch
from torch import Tensor

from clenvs.agents.neural.structure.freezing import Freezer
from clenvs.agents.neural.structure.growing import padded
from clenvs.agents.neural.structure.layers import initial
from clenvs.agents.neural.structure.masking import largest, masked, share

#: The owner of a weight that has none. Real owners are numbered from 0, in order of arrival.
FREE = torch.iinfo(torch.int16).max


class Packing:
    """One owner a weight. An owner reads its own weights and those of the owners before it."""

    def __init__(self, weights: list[Tensor]) -> None:
        self.weights = weights
        self.owners = [torch.full_like(weight, FREE, dtype=torch.int16) for weight in weights]

    @property
    def used(self) -> float:
        """The share of the weights that have an owner."""
        return share(owners != FREE for owners in self.owners)

    def take_free(self, owner: int) -> None:
        """Give an owner every free weight."""
        for owners in self.owners:
            owners.masked_fill_(owners == FREE, owner)

    @torch.no_grad()
    def redraw(self, owner: int) -> None:
        """Give an owner's weights new random values.

        Left at zero, they would never revive a rectified unit that pruning has emptied. Free
        weights gather in such units, until the last tasks have none that can learn.
        """
        for weight, owners in zip(self.weights, self.owners, strict=True):
            weight.copy_(initial(weight.shape).to(weight.device).where(owners == owner, weight))

    @torch.no_grad()
    def prune(self, owner: int, part: float) -> None:
        """In each layer, zero and set free the ``part`` of an owner's weights that is smallest."""
        for weight, owners in zip(self.weights, self.owners, strict=True):
            own = owners == owner
            smallness = -weight.abs().nan_to_num(0, 0).masked_fill(~own, torch.inf)
            cut = largest(smallness, round(part * int(own.sum())))
            owners.masked_fill_(cut, FREE)
            weight.masked_fill_(cut, 0)

    def freezer(self, owner: int) -> Freezer:
        """Holds all but an owner's weights."""
        return Freezer(self.weights, [owners != owner for owners in self.owners])

    def visible(self, owner: int) -> list[Tensor]:
        """The weights as an owner left them."""
        return [masked(w, o <= owner) for w, o in zip(self.weights, self.owners, strict=True)]

    def follow(self, weights: list[Tensor]) -> None:
        """Take the weights of layers that have grown. What is new in them is free."""
        self.owners = [padded(o, w.shape, FREE) for o, w in zip(self.owners, weights, strict=True)]
        self.weights = weights
