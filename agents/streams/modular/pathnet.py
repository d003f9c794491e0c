"""PathNet (Fernando et al., 2017)."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from torch import Tensor, nn

from clenvs.agents.neural.structure.freezing import freeze
from clenvs.agents.streams.examples import Examples
from clenvs.agents.streams.networks import Backbone
from clenvs.agents.streams.structured import Structured
from clenvs.agents.streams.task_network import Trunk
from clenvs.core.batches import Array
from clenvs.core.config import checks, limits
from clenvs.domains.streams.layout import Layout


class Pool(Trunk):
    """``modules`` modules at each depth. A layer's output is the mean of those on the path."""

    def __init__(self, layout: Layout, backbone: Backbone, modules: int) -> None:
        super().__init__(layout, backbone, layout.tasks)
        #: By module, and then by depth.
        self.pool: Any = nn.ModuleList(self.new_layers() for _ in range(modules))

    def forward(self, images: Tensor, task: int, path: Array) -> Tensor:
        head, features = self.heads[task], images
        for depth, genes in enumerate(path.tolist()):
            parts = [self.pool[module][depth](features) for module in sorted(set(genes))]
            features = head.finish(depth, sum(parts[1:], parts[0]) / len(parts))
        logits: Tensor = head(features, self.encode(images))
        return logits


class PathNet(Structured):
    """Two paths train for ``trial`` batches each, and a mutant of the more accurate replaces the
    other. A path has up to ``active`` of the ``modules`` at each depth, each ``hidden`` wide.

    At the task's end the best path is frozen, and the rest of the pool is drawn anew. A phase has
    a fixed length, so the tournaments take its first ``search``, and the winner trains through the
    rest. For the same reason the population and trials are smaller than the paper's 64 and 50.
    Modules are averaged before the nonlinearity, not summed after it.
    """

    exact = True

    def __init__(
        self,
        *args: Any,
        modules: int = 20,
        active: int = 2,
        population: int = 8,
        trial: int = 8,
        search: float = 0.5,
        hidden: int | Sequence[int] = (64, 64),
        **kwargs: Any,
    ) -> None:
        self.modules = checks.whole("modules", modules, 1, 1000)
        super().__init__(*args, hidden=hidden, **kwargs)
        depth = len(self.backbone.widths)
        genes = depth, checks.whole("active", active, 1, self.modules)
        shape = checks.whole("population", population, 2, 10**6), *genes
        limits.require_memory(8 * math.prod(shape), "the paths", "lower population or active")
        self.population = np.zeros(shape, int)
        self.trial = checks.whole("trial", trial, 1)
        self.search = checks.number("search", search, 0, 1)
        #: Each task's path, depth by genes. The current task's is the one in training.
        self.paths: dict[int, Array] = {}
        self.frozen = np.zeros((depth, self.modules), bool)
        self.winner: Array | None = None
        self._rivals: list[int] = []
        self._hits: list[Any] = []  # of each batch in this tournament

    def planned_weights(self) -> int:
        layers = self.backbone.shapes(self.layout.shape, 0)
        return max(super().planned_weights(), self.modules * sum(map(math.prod, layers)))

    def build(self) -> nn.Module:
        return Pool(self.layout, self.backbone, self.modules)

    def begin_task(self, task: int) -> None:
        if self.frozen.all(1).any():
            self.run_out(task, "raise modules")
        self.population = self.rng.integers(self.modules, size=self.population.shape)
        self.winner = None
        self._draw_rivals()
        self.paths[task] = self.population[self._rivals[0]].copy()

    def logits(self, images: Tensor, task: Any) -> Tensor:
        logits: Tensor = self.network(images, task, self.paths[task])
        return logits

    def train(self, batch: Examples) -> None:
        if self.progress > self.search:
            self._settle(batch.task)
        else:
            rival = self._rivals[len(self._hits) // self.trial]
            self.paths[batch.task] = self.population[rival].copy()
        super().train(batch)
        if len(self._hits) == 2 * self.trial:
            self._judge()

    def error(self, logits: Tensor, labels: Tensor) -> Tensor:
        if self.progress <= self.search:
            self._hits.append((logits.argmax(1) == labels).float().mean())
        return super().error(logits, labels)

    def end_task(self, task: int, examples: Examples) -> None:
        self._settle(task)
        np.put_along_axis(self.frozen, self.paths[task], True, axis=1)
        for module, layers in enumerate(self.network.pool):
            for depth, new in enumerate(self.network.new_layers()):
                if self.frozen[depth, module]:
                    freeze(layers[depth])
                else:
                    layers[depth].load_state_dict(new.state_dict())

    def capacity(self) -> float:
        sizes = [layer.weight.numel() for layer in self.network.pool[0]]
        return float(np.average(self.frozen.mean(1), weights=sizes))

    def _draw_rivals(self) -> None:
        self._rivals = self.rng.choice(len(self.population), 2, replace=False).tolist()
        self._hits = []

    def _judge(self) -> None:
        first, second = (float(sum(self._hits[k : k + self.trial])) for k in (0, self.trial))
        winner, loser = self._rivals if first >= second else self._rivals[::-1]
        self.winner = path = self.population[winner].copy()
        mutates = self.rng.random(path.shape) < 1 / path.size
        shifts = self.rng.integers(-2, 3, path.shape)
        self.population[loser] = (path + mutates * shifts) % self.modules
        self._draw_rivals()

    def _settle(self, task: int) -> None:
        if self.winner is not None:
            self.paths[task] = self.winner
