"""Dark experience replay, DER++ (Buzzega et al., 2020)."""

from typing import Any

from torch import Tensor
from torch.nn import functional

from clenvs.agents.streams.examples import Examples
from clenvs.agents.streams.rehearsal import Rehearsing
from clenvs.core.config import checks


class DERPP(Rehearsing):
    """Replays the outputs that examples had when they were kept (``alpha``), and labels (``beta``).

    The paper draws a batch for each of the two terms; here they share one.
    """

    def __init__(self, *args: Any, alpha: float = 0.1, beta: float = 1.0, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.alpha, self.beta = checks.number("alpha", alpha), checks.number("beta", beta)

    def loss(self, batch: Examples) -> Tensor:
        if not (old := self.recall()):
            new = self.network(batch.images)
            self.keep(batch, outputs=new)
            return self.error(new, batch.labels, batch.task)
        new, recalled = self.outputs(batch, old)
        self.keep(batch, outputs=new)
        now, then = (self.by_label(each, old["tasks"]) for each in (recalled, old["outputs"]))
        return (
            self.error(new, batch.labels, batch.task)
            + self.alpha * functional.mse_loss(now, then)
            + self.beta * functional.cross_entropy(now, old["labels"])
        )
