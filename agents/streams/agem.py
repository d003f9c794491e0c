"""Averaged gradient episodic memory, A-GEM (Chaudhry et al., 2019)."""

from typing import Any

import torch
from torch import Tensor

from clenvs.agents.neural.remedies.projection import remove_conflict
from clenvs.agents.streams.examples import Examples
from clenvs.agents.streams.rehearsal import Rehearsing


class AGEM(Rehearsing):
    """Takes from each step any part that would raise the loss on a batch of earlier examples.

    The paper projects the gradient, which Adam would undo. Projecting the optimiser's step is the
    same under plain SGD, and holds under any other.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.task_examples = self.buffer.capacity

    def train(self, batch: Examples) -> None:
        if not (old := self.recall()):
            super().train(batch)
            return
        weights, reference = self.weights, self.reference(old)
        before = [weight.detach().clone() for weight in weights]
        super().train(batch)
        with torch.no_grad():
            descent = torch._foreach_sub(before, weights)
            remove_conflict(descent, reference)
            torch._foreach_copy_(weights, torch._foreach_sub(before, descent))

    def reference(self, old: dict[str, Tensor]) -> tuple[Tensor, ...]:
        """The gradient of the loss on recalled examples."""
        self.set_mode(training=False)
        loss = self.error(self.network(old["images"]), old["labels"], old["tasks"])
        return torch.autograd.grad(loss, self.weights)

    def end_task(self, task: int, examples: Examples) -> None:
        self.keep(examples)
