"""What ``ppo-packnet`` and ``ppo-progressive`` share: a part of the actor for each concept."""

import math
from abc import abstractmethod
from typing import Any

import torch
from torch import Tensor, nn

from clenvs.agents.rl.sb3.experience import Transition
from clenvs.agents.rl.sb3.ppo import PPO
from clenvs.agents.rl.sb3.seeding import seeded
from clenvs.core.batches import Info
from clenvs.core.config.errors import IncompatibleError

#: stable-baselines3's gains for the orthogonal weights of a hidden layer, and of the actor's last.
HIDDEN_GAIN, OUTPUT_GAIN = 2**0.5, 0.01


class Actor(nn.Module):
    """All of a policy from the observation to the logits, or to the means of the actions."""

    #: The part that plays. Parts are numbered from 0, in their concepts' order of arrival.
    part = 0

    def __init__(self, shapes: list[tuple[int, ...]]) -> None:
        super().__init__()
        self.shapes = shapes

    @abstractmethod
    def add_part(self, device: torch.device) -> None:
        """Freeze the newest part, if there is one, and begin another."""


class PerConcept(PPO):
    """The newest concept learns until another new one comes. Its part of the actor is then frozen,
    and plays whenever that concept returns. Each concept trains a new critic.
    """

    #: Builds the actor from the shapes of its layers' weights.
    actor_class: type[Actor]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        #: The concepts met so far, in order.
        self.concepts: list[int] = []
        #: The ``parameters`` and ``capacity`` of the actor as each concept's part was frozen.
        self.reports: list[dict[str, Any]] = []
        self._spreads: list[Tensor] = []  # of continuous actions: each part's log deviations
        self._kept = 0  # steps of the newest concept

    @property
    def actor(self) -> Any:
        """The actor as it is now, to read only."""
        return self.model.policy.mlp_extractor.policy_net

    @property
    def scale(self) -> float:
        return math.sqrt(self._squares / self._kept) if self._squares else 1.0

    def build(self, model: Any) -> None:
        super().build(model)
        policy = model.policy
        if any(True for _ in policy.features_extractor.parameters()):
            raise IncompatibleError(f"{type(self).__name__} has no convolutional policy for images")
        layers = [*policy.mlp_extractor.policy_net[::2], policy.action_net]
        if len(layers) < 2:
            raise IncompatibleError(f"{type(self).__name__} needs a hidden layer")
        actor = self.actor_class([tuple(layer.weight.shape) for layer in layers])
        policy.mlp_extractor.policy_net, policy.action_net = actor, nn.Identity()
        self._add_part(model)

    def stack(self, policy: Any) -> None:
        return None

    def begin(self, info: Info) -> None:
        super().begin(info)
        if "concept" not in info:
            raise IncompatibleError(
                f"{type(self).__name__} needs the concept's id, which this environment withholds: "
                "use reveal='concept'"
            )
        if (concept := int(info["concept"])) not in self.concepts:
            if self.concepts:
                self._move_on(self.own_model())
            self.concepts.append(concept)
        self._play(self.concepts.index(concept))

    def remember(self, step: Transition) -> None:
        if self.actor.part == len(self.concepts) - 1:
            self.keep(step)

    def keep(self, step: Transition) -> None:
        """Keep a step of the concept that is learning."""
        super().remember(step)
        self._kept += 1

    def finish(self, model: Any) -> None:
        """The newest part is about to be frozen."""

    def report(self) -> dict[str, Any]:
        """What to note of the actor."""
        return {"parameters": sum(weight.numel() for weight in self.actor.parameters())}

    def memory_text(self) -> str | None:
        lines = [", ".join(f"{k} {v}" for k, v in report.items()) for report in self.reports]
        return "\n".join(lines) or None

    def _move_on(self, model: Any) -> None:
        self._play(len(self.concepts) - 1)
        with seeded(self.rng, model.device):
            self.finish(model)
            self.reports.append({"concept": self.concepts[-1], **self.report()})
            policy = model.policy
            if hasattr(policy, "log_std"):
                self._spreads[len(self.concepts) - 1 :] = [policy.log_std.detach().clone()]
                nn.init.constant_(policy.log_std, policy.log_std_init)
            for layer in [*policy.mlp_extractor.value_net[::2], policy.value_net]:
                orthogonal(layer, 1.0 if layer is policy.value_net else HIDDEN_GAIN)
            self._add_part(model)
        # The rest of a rollout was another part's, and its rewards are on another scale.
        self.steps.clear()
        self._kept, self._return, self._squares = 0, 0.0, 0.0

    def _add_part(self, model: Any) -> None:
        policy = model.policy
        policy.mlp_extractor.policy_net.add_part(model.device)
        learning = [weight for weight in policy.parameters() if weight.requires_grad]
        rate = model.lr_schedule(1)
        policy.optimizer = policy.optimizer_class(learning, lr=rate, **policy.optimizer_kwargs)

    def _play(self, part: int) -> None:
        if part == (before := self.actor.part):
            return
        policy = self.own_model().policy
        self.actor.part = part
        if hasattr(policy, "log_std"):
            self._spreads[before : before + 1] = [policy.log_std.detach().clone()]
            policy.log_std.detach().copy_(self._spreads[part])


def orthogonal(layer: Any, gain: float) -> None:
    """Draw a layer anew, as stable-baselines3 does, and alike on every device."""
    layer.weight.detach().copy_(nn.init.orthogonal_(torch.empty(layer.weight.shape), gain))
    layer.bias.detach().zero_()
