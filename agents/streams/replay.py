"""Experience replay from a reservoir (Chaudhry et al., 2019)."""

from torch import Tensor

from clenvs.agents.streams.examples import Examples
from clenvs.agents.streams.rehearsal import Rehearsing


class Replay(Rehearsing):
    """Each step trains on the new batch and on as many kept examples."""

    def loss(self, batch: Examples) -> Tensor:
        if not (old := self.recall()):
            return super().loss(batch)
        new, recalled = self.outputs(batch, old)
        rehearsed = self.error(recalled, old["labels"], old["tasks"])
        return (self.error(new, batch.labels, batch.task) + rehearsed) / 2

    def after_step(self, batch: Examples) -> None:
        self.keep(batch)
