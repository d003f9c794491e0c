"""``ppo-replay``: PPO that goes on acting as it did in a uniform sample of its past.

This is the policy cloning of CLEAR (Rolnick et al., 2019), without its off-policy updates. It
needs no word of a drift.
"""

from typing import Any

import torch
from torch import Tensor

from clenvs.agents.neural.remedies.reservoir import Reservoir
from clenvs.agents.rl.sb3.experience import column
from clenvs.agents.rl.sb3.ppo import PPO
from clenvs.core.config import checks

_ILLEGAL = -1e8  # finite, so that a difference of two is not NaN


class PPOReplay(PPO):
    """Each step of the optimiser also clones ``batch_size`` of ``capacity`` remembered choices."""

    def __init__(
        self, *args: Any, strength: float = 0.1, capacity: int = 4096, **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        self.strength = checks.number("strength", strength)
        self.reservoir = Reservoir(checks.whole("capacity", capacity, 1))

    def train(self, model: Any) -> None:
        steps = list(self.steps)
        super().train(model)
        if not self.strength:
            return
        seen, masks = (column(steps, field, model.device) for field in ("observation", "mask"))
        with torch.no_grad():
            outputs = self.outputs(model.policy, seen)
        if masks is not None:
            outputs[masks == 0] = _ILLEGAL
        parts = (
            {f"seen {k}": v for k, v in seen.items()} if isinstance(seen, dict) else {"seen": seen}
        )
        self.reservoir.add(self.rng, outputs=outputs, **parts)

    def before_step(self, model: Any) -> None:
        past = self.reservoir.sample(self.rng, model.batch_size)
        if not past:
            return
        then = past.pop("outputs")
        seen = past.get("seen", {key.removeprefix("seen "): rows for key, rows in past.items()})
        with torch.enable_grad():
            now = self.outputs(model.policy, seen)
            (self.strength * self._distance(then, now).mean()).backward()

    def _distance(self, then: Tensor, now: Tensor) -> Tensor:
        """The divergence of a discrete policy from its past, and else the squared distance."""
        if not self.discrete:
            return (now - then).square().sum(1) / 2
        now = now.masked_fill(then == _ILLEGAL, _ILLEGAL)
        return (then.softmax(1) * (then.log_softmax(1) - now.log_softmax(1))).sum(1)
