"""Examples kept out of training, on which a method can measure its own forgetting."""

import numpy as np

from clenvs.agents.streams.examples import fingerprints
from clenvs.core.agent.certificate import upper_limit
from clenvs.core.batches import Array

#: One image in this many is never trained on.
ONE_IN = 10
#: The chance that a claim made from held-out examples is too low.
RISK = 0.005


class Holdout:
    """Up to ``size`` distinct examples of each task.

    An image's own checksum decides whether it is held out, so no later epoch can train on it.
    """

    def __init__(self, size: int) -> None:
        self.size = size
        self.kept: dict[int, dict[int, tuple[Array, int]]] = {}

    def sift(self, images: Array, labels: Array, task: int) -> tuple[Array, Array]:
        """Set a batch's held-out examples aside, and return the rest."""
        marks = np.array(fingerprints(images))
        out, kept = marks % ONE_IN == 0, self.kept.setdefault(task, {})
        for row in np.flatnonzero(out)[: self.size - len(kept)]:
            kept[int(marks[row])] = images[row].copy(), int(labels[row])
        return images[~out], labels[~out]

    def of(self, task: int) -> tuple[Array, Array]:
        """A task's images and labels, oldest first."""
        images, labels = zip(*self.kept[task].values(), strict=True)
        return np.array(images), np.array(labels)


def claim(flips: int, right: int) -> float:
    """The bound that ``flips`` among ``right`` held-out images support."""
    return upper_limit(flips, right, RISK)
