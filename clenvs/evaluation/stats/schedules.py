"""The schedules that some worlds played: one for all, or under random timing one each."""

from collections.abc import Callable, Iterator

import numpy as np

from clenvs.core.batches import Array
from clenvs.core.env.schedule import Schedule
from clenvs.core.env.timing import as_schedule
from clenvs.evaluation.stats import metrics


class Schedules:
    """``phases`` are those drawn, worlds by phases by fields. None if all played ``schedule``."""

    def __init__(self, schedule: Schedule, phases: Array | None = None) -> None:
        self._groups = [(slice(None), schedule)]
        if phases is not None:
            self._groups = [
                (slice(row, row + 1), as_schedule(own, schedule.name))
                for row, own in enumerate(phases)
            ]

    def __iter__(self) -> Iterator[tuple[slice, Schedule]]:
        """Rows, and the schedule that they played."""
        return iter(self._groups)

    def measure(self, metric: Callable[..., Array | None], *arrays: Array) -> Array | None:
        """``metric(*arrays, schedule)``, each row by its own schedule. None if any has none."""
        parts = [metric(*(each[rows] for each in arrays), own) for rows, own in self]
        found = [part for part in parts if part is not None]
        return np.concatenate(found) if len(found) == len(parts) else None

    def lead(self, ahead: Array, behind: Array, spans: metrics.Spans) -> Array | None:
        """By how much each lifetime is ahead over some instances. None if there are none."""

        def lead(ahead: Array, behind: Array, schedule: Schedule) -> Array | None:
            if not metrics.count(own := spans(schedule)):
                return None
            return np.asarray(metrics.mean_over(ahead, own) - metrics.mean_over(behind, own))

        return self.measure(lead, ahead, behind)
