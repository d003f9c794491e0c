"""``llm-lora``: no text, but an adapter that is trained after each instance."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from clenvs.agents.llm.memory import Memory
from clenvs.agents.llm.metered import MeteredModel
from clenvs.agents.llm.priced import PricedAgent
from clenvs.agents.llm.transcript import Transcript
from clenvs.core.agent.paying import Habits, Rehearsal, Sample
from clenvs.core.batches import Array
from clenvs.core.config import checks
from clenvs.core.config.errors import IncompatibleError, require

if TYPE_CHECKING:
    from clenvs.agents.llm.adapted import AdaptedModel

#: How fast the usual reward and the size of gradients are forgotten, for each instance and step.
REWARD_DECAY, SQUARE_DECAY = 0.8, 0.95


class Adapter(Memory):
    """LoRA weights, trained to repeat what earned more than usual and to predict the feedback.

    The optimiser is Adam without momentum, which would go on towards a concept that has left.
    """

    def __init__(self, learning_rate: float, steps: int, feedback_weight: float) -> None:
        self.learning_rate = checks.number("learning_rate", learning_rate)
        self.steps = checks.whole("steps", steps, 1)
        self.feedback_weight = checks.number("feedback_weight", feedback_weight)
        #: None until the first instance is over.
        self.weights: Array | None = None
        self.squares: Array | float = 0.0
        self.instances, self.usual_reward, self.variance = 0, 0.0, 0.0

    def recall(self, observation: str, model: MeteredModel) -> str:
        return ""

    def update(self, transcript: Transcript, model: MeteredModel) -> None:
        network = cast("AdaptedModel", model.meter.model)
        weights = network.new_adapter(model.seed) if self.weights is None else self.weights
        taken, advantage = self.instances * self.steps, self._advantage(transcript.reward)
        for step in range(taken + 1, taken + self.steps + 1):
            network.wear(weights)
            gradient, tokens = network.gradient(transcript, advantage, self.feedback_weight)
            model.count("trained_tokens", tokens)
            if not np.isfinite(gradient).all():
                model.count("skipped_steps")
                continue
            self.squares = SQUARE_DECAY * self.squares + (1 - SQUARE_DECAY) * gradient**2
            size = np.sqrt(self.squares / (1 - SQUARE_DECAY**step))
            weights = weights - self.learning_rate * gradient / (size + 1e-8)
        self.weights = weights

    def _advantage(self, reward: float) -> float:
        """How far a reward is above the usual one, in units of how far rewards usually are."""
        self.instances += 1
        surprise = reward - self.usual_reward
        rate = max(1 / self.instances, 1 - REWARD_DECAY)
        self.usual_reward += rate * surprise
        if self.instances == 1:
            return 0.0
        self.variance += rate * (surprise**2 - self.variance)
        return surprise / math.sqrt(self.variance) if self.variance > 1e-18 else 0.0

    def __str__(self) -> str:
        if self.weights is None:
            return ""
        return f"An adapter of {self.weights.size:,} weights, after {self.instances} instances."


class _Nothing(Memory):
    """An adapter, as far as prompts go."""

    def recall(self, observation: str, model: MeteredModel) -> str:
        return ""

    def update(self, transcript: Transcript, model: MeteredModel) -> None:
        pass


class LoraAgent(PricedAgent):
    """Trains a LoRA adapter on a local model. It samples its replies, in order to explore."""

    max_worlds = 4  # the worlds take turns at the model, so more would only take memory
    family = "lora"  # it samples by default, and through peft's layers
    memory_keywords = ("rank", "learning_rate", "steps", "feedback_weight", "max_train_tokens")

    def __init__(
        self,
        *args: Any,
        rank: int = 8,
        learning_rate: float = 1e-3,
        steps: int = 1,
        feedback_weight: float = 1.0,
        max_train_tokens: int = 2048,
        temperature: float = 1.0,
        **kwargs: Any,
    ) -> None:
        model = kwargs.get("model")
        if model is not None and not (isinstance(model, str) and model.startswith("hf:")):
            raise IncompatibleError("llm-lora trains a local model: give model=hf:NAME")
        adapter = Adapter(learning_rate, steps, feedback_weight)
        super().__init__(adapter, *args, temperature=temperature, **kwargs)
        require("peft")
        from clenvs.agents.llm.adapted import AdaptedModel

        self.meter.model = AdaptedModel(
            cast("AdaptedModel", self.meter.model),
            checks.whole("rank", rank, 1, 1 << 14),
            checks.whole("max_train_tokens", max_train_tokens, 2),
        )

    def reply(self, lane: int, observation: str, model: MeteredModel) -> str:
        cast("AdaptedModel", self.meter.model).wear(cast(Adapter, self.memories[lane]).weights)
        return super().reply(lane, observation, model)

    def rehearse(self, keywords: Mapping[str, Any], sample: Sample, habits: Habits) -> Rehearsal:
        spaces = self.observation_space, self.action_space
        untrained = PricedAgent(_Nothing(), *spaces, self.seeds, model=str)
        untrained.meter = self.meter
        return untrained.rehearse(keywords, sample, habits)
