"""Joint training on all the data so far: the upper bound."""

from typing import Any

from torch import Tensor

from clenvs.agents.neural.remedies.reservoir import Reservoir
from clenvs.agents.streams.examples import Examples, fingerprints
from clenvs.agents.streams.rehearsal import Recalling

#: Batches between searches for repeated images, each of which has to wait for the device.
SORT_EVERY = 50


class Joint(Recalling):
    """Keeps every distinct example, and weighs the new batch as one task among all those seen."""

    role = "upper bound"

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.buffer = Reservoir(0)
        self.known: dict[int, set[int]] = {}
        #: The current task's examples. It has its own share of each step until it ends.
        self.waiting: list[Examples] = []
        self.unsorted: list[Examples] = []

    def loss(self, batch: Examples) -> Tensor:
        if not (old := self.recall()):
            return super().loss(batch)
        new, recalled = self.outputs(batch, old)
        rehearsed = self.error(recalled, old["labels"], old["tasks"])
        return rehearsed.lerp(self.error(new, batch.labels, batch.task), 1 / len(self.seen))

    def after_step(self, batch: Examples) -> None:
        self.unsorted.append(batch)
        if len(self.unsorted) == SORT_EVERY:
            self._drop_repeats()

    def end_task(self, task: int, examples: Examples) -> None:
        self._drop_repeats()
        self.buffer.capacity += sum(len(each.labels) for each in self.waiting)
        while self.waiting:
            self.keep(self.waiting.pop())

    def _drop_repeats(self) -> None:
        for task in {batch.task for batch in self.unsorted}:
            examples = Examples.join(batch for batch in self.unsorted if batch.task == task)
            known = self.known.setdefault(task, set())
            rows = {mark: r for r, mark in enumerate(fingerprints(examples.images.cpu().numpy()))}
            self.waiting.append(examples.take([r for mark, r in rows.items() if mark not in known]))
            known.update(rows)
        self.unsorted = []
