"""What the learners share while they stay on a device: masked work, and logs that wait."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor

from clenvs.agents.neural import diagnostics
from clenvs.agents.neural.networks import Networks
from clenvs.core.agent import logbook
from clenvs.core.agent.base import BatchAgent
from clenvs.core.agent.device import DeviceAgent, Length
from clenvs.core.batches import Array
from clenvs.core.kernels import records

#: Values by name with a row for each learner, and the mask of those that count; None for all.
Entry = tuple[dict[str, Any], Tensor | None]
#: An unbound method that updates. It returns the mask of the learners that it updated, or None for
#: all; and then the diagnostics.
Train = Callable[..., tuple[Tensor | None, Entry]]


@contextmanager
def only(chosen: Tensor, tensors: Iterable[Tensor]) -> Iterator[None]:
    """What is done to these tensors within this stays done in the chosen rows alone."""
    saved = [(tensor, tensor.clone()) for tensor in tensors]
    yield
    for tensor, before in saved:
        torch.where(chosen.view(-1, *[1] * (tensor.ndim - 1)), tensor, before, out=tensor)


def tensors_in(*holders: Any) -> list[Tensor]:
    """Those of some networks, or of some objects' twins."""
    found: list[Tensor] = []
    for holder in holders:
        if isinstance(holder, dict):
            found += (tensor for name in sorted(holder) for tensor in holder[name])
        else:
            found += map(records.tensor_of, records.held_by(holder).values())
    return found


def copy_networks(into: Networks, source: Networks) -> None:
    """In place."""
    for tensor, values in zip(tensors_in(into), tensors_in(source), strict=True):
        tensor.copy_(values)


class DeviceNetworks(DeviceAgent):
    """Plays a ``twin`` of the agent: the same code, with tensors where the agent has arrays."""

    def __init__(self, agent: Any, length: Length) -> None:
        super().__init__(agent, length)
        self.twin = records.twin_on(agent, self.device)
        self.twin.rng = records.twin_on(agent.rng, self.device)
        self._logs: list[Entry] = []

    def rekey(self, label: int) -> None:
        self.twin.rekey(label)

    def finite(self, outputs: Tensor, playing: Tensor) -> Tensor:
        """Outputs with a row for each lane, with 0 for what is not finite. That is noted."""
        self.diverged |= playing & ~outputs.isfinite().flatten(1).all(1)
        return outputs.nan_to_num(0, 0, 0)

    def launch_update(self, train: Train, *arguments: Any) -> None:
        """Make an update, replayed if it can be, and keep its logs until the instance is over."""
        self.unchanged_since, is_heard = None, logbook.is_heard(self.agent)
        entries = self.graphs.run(self._logged_update, train, is_heard, *arguments)
        self._logs += [entry for entry in entries if entry[0]]

    def finish(self, steps: Array, diverged: Array) -> None:
        for values, chosen in self._logs:
            rows = slice(None) if chosen is None else chosen.nonzero()[:, 0]
            BatchAgent.log(
                self.agent, None if chosen is None else rows, **diagnostics.finish(values, rows)
            )
        self._logs = []
        if diverged.any():
            diagnostics.report_divergence(self.agent, self.learners_of(np.flatnonzero(diverged)))

    def learners_of(self, lanes: Array) -> Array:
        """The rows under which these lanes log."""
        return lanes

    def _logged_update(self, train: Train, is_heard: bool, *arguments: Any) -> list[Entry]:
        with _Held(self.twin) if is_heard else nullcontext() as held:
            updated, measured = train(self, *arguments)
        return [*((values, updated) for values in held.values), measured] if held else []


class _Held(logbook.Listener):
    """Keeps what remedies log, unread."""

    def __init__(self, twin: Any) -> None:
        self.authors = {id(twin): twin}
        self.values: list[dict[str, Any]] = []

    def add(self, agent: Any, rows: Tensor, values: Mapping[str, Any]) -> None:
        self.values.append(
            {name: rows.new_zeros(len(rows), dtype=torch.float64) + values[name] for name in values}
        )
