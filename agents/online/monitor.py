"""What an online learner logs of its networks."""

import numpy as np

from clenvs.agents.neural import diagnostics
from clenvs.agents.neural.update import Update
from clenvs.core.batches import Array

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

    def note(self, lanes: Array, number: Array, inputs: Array, steps: Array) -> None:
        """Keep one of each lane's first ``steps`` rows of ``inputs``."""
        self._inputs[lanes, number % WINDOW] = inputs[np.arange(len(lanes)), number % steps]
        self._numbers[lanes, number % WINDOW] = number

    def log(self, update: Update) -> tuple[Array, dict[str, Array]]:
        """The lanes that are due a log, and their values."""
        due = diagnostics.is_logged(update.number, PERIOD)
        if not due.any():
            return update.worlds[due], {}
        numbers, now = self._numbers[update.worlds], update.number[:, None]
        is_recent = update.upload((numbers > np.maximum(now - WINDOW, 0)) & (numbers <= now))
        activations = update.forward(update.upload(self._inputs[update.worlds]))
        rows = update.upload(np.flatnonzero(due)).long()
        hidden = [(layer * is_recent[..., None])[rows] for layer in activations.hidden]
        parameters = [each[rows] for each in update.parameters]
        loss = update.loss(update.networks)[rows]
        return update.worlds[due], diagnostics.diagnose(parameters, hidden, loss)
