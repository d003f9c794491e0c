"""``ppo-packnet``: PackNet (Mallya and Lazebnik, 2018) in PPO's actor."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from clenvs.agents.neural.sharing import Log
from clenvs.agents.neural.structure.capacity import LAST_SHARE, warn_full
from clenvs.agents.neural.structure.freezing import Freezer, freeze
from clenvs.agents.neural.structure.layers import Layer
from clenvs.agents.neural.structure.packing import Packing
from clenvs.agents.rl.sb3.experience import Transition, column
from clenvs.agents.rl.sb3.per_concept import HIDDEN_GAIN, OUTPUT_GAIN, Actor, PerConcept, orthogonal
from clenvs.core.config import checks


class Packed(Actor):
    """Hidden layers in which each weight has one owner, and an output layer for each part."""

    packing: Packing

    def __init__(self, shapes: list[tuple[int, ...]]) -> None:
        super().__init__(shapes)
        self.layers: Any = nn.ModuleList(Layer(shape) for shape in shapes[:-1])
        for layer in self.layers:
            orthogonal(layer, HIDDEN_GAIN)
        self.heads = nn.ModuleList()
        self.freezer = Freezer()

    def add_part(self, device: torch.device) -> None:
        freeze(self.heads)
        self.part = len(self.heads)
        self.heads.append(head := Layer(self.shapes[-1]))
        orthogonal(head, OUTPUT_GAIN)
        self.to(device)
        if not self.part:
            self.packing = Packing([layer.weight for layer in self.layers])
        for layer in self.layers:
            layer.bias.requires_grad_(not self.part)
        self.packing.take_free(self.part)
        self.freezer = self.packing.freezer(self.part)

    def forward(self, features: Tensor) -> Tensor:
        is_newest = self.part == len(self.heads) - 1
        weights = self.packing.weights if is_newest else self.packing.visible(self.part)
        for layer, weight in zip(self.layers, weights, strict=True):
            features = layer(features, weight).tanh()
        outputs: Tensor = self.heads[self.part](features)
        return outputs


class PPOPackNet(PerConcept):
    """When a new concept comes, the last one gives back the share ``prune`` of its weights.

    Its game is gone by then, so it can't retrain by playing. For ``retrain`` steps it learns to
    give its unpruned outputs again, on its last ``samples`` observations, which are then dropped.
    """

    actor_class = Packed

    def __init__(
        self, *args: Any, prune: float = 0.6, retrain: int = 300, samples: int = 4096, **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        self.prune = checks.number("prune", prune, 0, 1)
        self.retrain = checks.whole("retrain", retrain)
        self.recent = Log((), checks.whole("samples", samples, 1))

    def keep(self, step: Transition) -> None:
        super().keep(step)
        self.recent.append(step)

    def after_step(self, model: Any) -> None:
        self.actor.freezer.restore()

    @torch.enable_grad()  # it runs within ``act``
    def finish(self, model: Any) -> None:
        actor, steps = self.actor, list(self.recent)
        self.recent.clear()
        if steps:
            with torch.no_grad():
                seen = model.policy.extract_features(column(steps, "observation", model.device))
                wanted = actor(seen)
        actor.packing.prune(actor.part, self.prune)
        actor.freezer = actor.packing.freezer(actor.part)
        optimizer = model.policy.optimizer
        optimizer.state.clear()
        for _ in range(self.retrain if steps else 0):
            rows = torch.randint(len(steps), (model.batch_size,), device=model.device)
            functional.mse_loss(actor(seen[rows]), wanted[rows]).backward()
            optimizer.step()
            optimizer.zero_grad()
            actor.freezer.restore()
        if actor.packing.used > 1 - LAST_SHARE:
            warn_full(type(self).__name__, len(self.concepts), "raise prune, or widen hidden")

    def report(self) -> dict[str, Any]:
        return {**super().report(), "capacity": self.actor.packing.used}
