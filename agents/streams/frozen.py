"""What the methods with a frozen encoder share."""

import math
from typing import Any

from torch import Tensor

from clenvs.agents.streams.encoders import RandomFeatures, shared_encoder
from clenvs.agents.streams.loop import StreamAgent


class Frozen(StreamAgent):
    """Reads images through the stream's own encoder, or else through fixed random features."""

    # The encoder is the same constant for every agent, so no part of what was learned.
    not_memory = (*StreamAgent.not_memory, "encoder")

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.encoder: Any = self.build().to(self.device)

    def build(self) -> Any:
        """The encoder: a module with a ``width``."""
        return shared_encoder(self.layout) or RandomFeatures(math.prod(self.layout.shape))

    def encode(self, images: Tensor) -> Tensor:
        """Features in doubles, on the CPU, so that sums over a lifetime stay exact enough."""
        features: Tensor = self.encoder(images)
        return features.cpu().double()

    def certify(self) -> dict[int, float]:
        if self.layout.scenario == "task":  # a task's answers depend on its own statistics alone
            return dict.fromkeys(self.ended, 0.0)
        return super().certify()
