"""What an online learner logs of its networks."""

import numpy as np
from torch import Tensor

from clenvs.agents.neural import diagnostics
from clenvs.agents.neural.update import Update
from clenvs.core.kernels.arrays import Numbers, arange

#: Updates between logs, and those before a log whose observations it looks at.
PERIOD, WINDOW = 64, 32


class Monitor:
    """An update may have a single row, so this keeps one observation from each of the last few.

    It is no part of the memory. Each observation has its update's number, so that those from
    before a restore are known and left out.
    """

    def __init__(self, size: int, inputs: int) -> None:
        self._inputs = np.zeros((size, WINDOW, inputs), np.float32)
        self._numbers = np.zeros((size, WINDOW), np.int64)

    def note(self, lanes: Numbers, number: Numbers, lessons: dict[str, Numbers]) -> None:
        """Keep one of each lane's new observations."""
        row = number % lessons["present"].sum((1, 2))
        self._inputs[lanes, number % WINDOW] = lessons["inputs"][arange(lanes, len(lanes)), row]
        self._numbers[lanes, number % WINDOW] = number

    def measure(self, update: Update) -> dict[str, Tensor]:
        """The diagnostics of an update's lanes."""
        numbers, now = self._numbers[update.worlds], update.number[:, None]
        is_recent = update.upload((numbers > (now - WINDOW).clip(min=0)) & (numbers <= now))
        activations = update.forward(update.upload(self._inputs[update.worlds]))
        hidden = [layer * is_recent[..., None] for layer in activations.hidden]
        return diagnostics.measure(update.parameters, hidden, update.loss(update.networks))
