"""Hard attention to the task (Serrà et al., 2018)."""

from typing import Any

import torch
from torch import Tensor, nn

from clenvs.agents.neural.structure.freezing import braked
from clenvs.agents.neural.structure.layers import along
from clenvs.agents.neural.structure.masking import share
from clenvs.agents.streams.examples import Examples
from clenvs.agents.streams.structured import Structured
from clenvs.core.config import checks

#: The bound on an embedding.
CLAMP = 6.0


class HAT(Structured):
    """Each task learns a gate for each unit. A weight between units that earlier tasks left open
    can no longer move, and ``sparsity`` is the price of opening a unit that is still free.

    A gate is ``sigmoid(s * embedding)``, and s rises to ``sharpness`` in each epoch. The paper
    scales a weight's gradient; we scale its step, which is the same under plain SGD and still
    holds under Adam. Embeddings learn at ``gate_lr``, without weight decay.
    """

    def __init__(
        self,
        *args: Any,
        sparsity: float = 0.75,
        sharpness: float = 400.0,
        gate_lr: float = 0.01,
        **kwargs: Any,
    ) -> None:
        super().__init__(*args, **kwargs)
        self.sparsity = checks.number("sparsity", sparsity)
        self.sharpness = checks.number("sharpness", sharpness, 1)
        self.gate_lr = checks.positive("gate_lr", gate_lr)
        #: For each layer's units, the most that an ended task's gate is open.
        self.cumulative = [torch.zeros(n, device=self.device) for n in self.backbone.widths]
        self._brakes: list[Tensor] = []

    def build(self) -> nn.Module:
        network: Any = super().build()
        for head in network.heads:
            drawn = nn.ParameterList(torch.randn(units) for units in self.backbone.widths)
            head.embeddings = drawn.requires_grad_(False)
        return network

    def gates(self, task: int) -> list[Tensor]:
        """A task's gates at full sharpness, as every prediction has them."""
        return [(self.sharpness * each).sigmoid() for each in self.network.heads[task].embeddings]

    def logits(self, images: Tensor, task: Any) -> Tensor:
        logits: Tensor = self.network(images, task, gates=self.gates(task))
        return logits

    def begin_task(self, task: int) -> None:
        self.check_room(task, "raise sparsity, or widen hidden")
        self._brakes = self.by_weight(self.cumulative)

    def trainable(self) -> list[Any]:
        embeddings = list(self.network.heads[self.task].embeddings)
        others = [w for w in super().trainable() if all(w is not each for each in embeddings)]
        return [{"params": others}, {"params": embeddings, "lr": self.gate_lr, "weight_decay": 0}]

    def train(self, batch: Examples) -> None:
        brakes = self.brakes() if self.ended else []
        with braked(self.network.shared if brakes else [], brakes):
            super().train(batch)

    def loss(self, batch: Examples) -> Tensor:
        gates = self.annealed()
        taken, free = (sum(each) for each in zip(*self.demands(gates), strict=True))
        error = self.error(self.network(batch.images, batch.task, gates=gates), batch.labels)
        return error + self.sparsity * taken / free

    @torch.no_grad()
    def after_step(self, batch: Examples) -> None:
        for embedding in self.network.heads[batch.task].embeddings:
            embedding.clamp_(-CLAMP, CLAMP)

    def end_task(self, task: int, examples: Examples) -> None:
        pairs = zip(self.cumulative, self.gates(task), strict=True)
        self.cumulative = [old.maximum(gate.detach()) for old, gate in pairs]
        self._brakes = []

    def capacity(self) -> float:
        weights = self.network.weights
        pairs = zip(self.by_weight(self.cumulative), weights, strict=False)
        return share(used.expand_as(weight) for used, weight in pairs)

    def brakes(self) -> list[Tensor]:
        """The share of this step to take back, for each of ``network.shared``."""
        return self._brakes

    def annealed(self) -> list[Tensor]:
        """The gates in training. The paper's compensation makes their slope that of
        ``sharpness * sigmoid(embedding)``, which we use as it is, since it can't overflow.
        """
        in_epoch = 1 - (-self.progress * max(1, round(self.layout.epochs))) % 1
        s = 1 / self.sharpness + (self.sharpness - 1 / self.sharpness) * in_epoch
        gates = []
        for embedding in self.network.heads[self.task].embeddings:
            soft = self.sharpness * embedding.sigmoid()
            gates.append((s * embedding.detach()).sigmoid() + (soft - soft.detach()))
        return gates

    def demands(self, gates: list[Tensor]) -> list[tuple[Tensor, Tensor]]:
        """For each layer, how many free units these gates take, and how many there are."""
        free = [1 - used for used in self.cumulative]
        return [(g @ f, f.sum().clamp(min=1)) for g, f in zip(gates, free, strict=True)]

    def by_weight(self, units: list[Tensor], inputs: list[Tensor] | None = None) -> list[Tensor]:
        """For each weight, the lesser of its two units' values. Then each bias's unit's."""
        weights, inputs = self.network.weights, inputs or units[:-1]
        values = [along(units[0], 0, weights[0])]
        for weight, read, written in zip(weights[1:], inputs, units[1:], strict=True):
            values.append(along(written, 0, weight).minimum(along(read, 1, weight)))
        return values + units * self.backbone.bias
