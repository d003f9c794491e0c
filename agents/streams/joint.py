"""Joint training on all the data so far: the upper bound."""

from collections.abc import Mapping
from typing import Any, ClassVar

from torch import Tensor

from clenvs.agents.streams.examples import Examples, fingerprints
from clenvs.agents.streams.replay import Rehearsing
from clenvs.core import checks


class Joint(Rehearsing):
    """Keeps every distinct example, and weighs the new batch as one task among all those seen."""

    role = "upper bound"
    certifying: ClassVar[Mapping[str, Any]] = {}

    def __init__(self, *args: Any, capacity: int = checks.LARGEST, **kwargs: Any) -> None:
        super().__init__(*args, capacity=capacity, **kwargs)
        self.known: dict[int, set[int]] = {}
        #: The current task's examples. It has its own share of each step until it ends.
        self.waiting: list[Examples] = []

    def loss(self, batch: Examples) -> Tensor:
        if not (old := self.recall()):
            return super().loss(batch)
        new, recalled = self.outputs(batch, old)
        rehearsed = self.error(recalled, old["labels"], old["tasks"])
        return rehearsed.lerp(self.error(new, batch.labels, batch.task), 1 / len(self.seen))

    def after_step(self, batch: Examples) -> None:
        known, rows = self.known.setdefault(batch.task, set()), []
        for row, mark in enumerate(fingerprints(batch.images.cpu().numpy())):
            if mark not in known:
                known.add(mark)
                rows.append(row)
        if rows:
            self.waiting.append(batch.take(rows))

    def end_task(self, task: int, examples: Examples) -> None:
        while self.waiting:
            self.keep(self.waiting.pop())
