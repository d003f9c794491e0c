"""Meta-trains ``rl2`` by PPO, across worlds of the training split and on random schedules.

sb3-contrib's ``RecurrentPPO`` knows no action masks, so the loop is written here.
"""

from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor

from clenvs.agents.neural.advantages import generalised_advantages
from clenvs.agents.neural.policies import clipped_objective
from clenvs.agents.rl.rl2_network import Network
from clenvs.core.config import checks
from clenvs.core.env.schedule import Schedule
from clenvs.core.kernels.devices import send
from clenvs.wrappers.vector.autoreset import merged


@dataclass(frozen=True)
class Recipe:
    """The sizes and rates of meta-training."""

    #: Worlds played side by side. Each round takes new ones, and a new schedule.
    lanes: int = 512
    phases: int = 4
    #: The mean length of a phase.
    instances: int = 80
    #: Steps between updates, which is also as far back as gradients reach.
    steps: int = 32
    minibatches: int = 8
    epochs: int = 1
    learning_rate: float = 2e-3
    entropy: float = 0.01
    #: What the next instance's reward counts for. Within an instance nothing is discounted.
    discount: float = 0.3
    trace: float = 0.8
    #: One lane in so many is wiped before every instance. Without them the policy would hardly
    #: ever play from an empty memory, and its poor play there would pass for gain.
    wiped: int = 8
    width: int = 96
    memory: int = 48

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if field.type is int:
                checks.whole(field.name, value, 1)
            else:
                checks.number(field.name, value, 0, 1)


class Rollout(NamedTuple):
    """Steps by lanes."""

    inputs: Tensor
    keep: Tensor
    legal: Tensor
    actions: Tensor
    log_probs: Tensor
    values: Tensor
    rewards: Tensor
    ended: Tensor


class MetaTrainer:
    """Iterating over it trains ``network`` without end, an update at a time."""

    def __init__(
        self,
        id: str,
        env_kwargs: Mapping[str, Any],
        recipe: Recipe,
        seed: int,
        device: torch.device,
    ) -> None:
        self.id, self.env_kwargs, self.recipe, self.device = id, env_kwargs, recipe, device
        self.rng = np.random.default_rng(seed)
        torch.manual_seed(seed)
        with gym.make(id, **env_kwargs) as env:
            spaces = env.observation_space, env.action_space
        self.network = Network(*spaces, recipe.width, recipe.memory).to(device)
        self.optimizer = torch.optim.Adam(
            self.network.parameters(), recipe.learning_rate, fused=True
        )
        #: The share of the learning rate and of the entropy bonus to use. Lower it towards the end.
        self.left = 1.0
        self._wiped = np.arange(recipe.lanes) % recipe.wiped == recipe.wiped - 1
        self._scale = 0.0

    def __iter__(self) -> Iterator[tuple[float, float]]:
        """Yields the reward that each update's steps earned, and the instances that they ended."""
        recipe = self.recipe
        while True:
            seed = int(self.rng.integers(2**62))
            schedule = Schedule.random(seed, recipe.phases, recipe.instances)
            keywords = {**self.env_kwargs, "split": "train", "schedule": schedule}
            envs = gym.make_vec(self.id, recipe.lanes, autoreset_mode="disabled", **keywords)
            with closing(envs):
                self._observations, self._info = envs.reset(seed=seed)
                self._previous = self.network.recap.blank(recipe.lanes)
                self._keep = np.zeros(recipe.lanes, np.float32)
                self._state = torch.zeros(recipe.lanes, recipe.memory, device=self.device)
                while self._info["instance"].mean() < len(schedule):
                    first = self._state
                    rollout, last_values = self._play(envs)
                    self._update(rollout, first, last_values)
                    yield float(rollout.rewards.sum()), float(rollout.ended.sum())

    def _look(self) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The inputs, which lanes keep their state, the features and the next state."""
        joined = self.network.recap.join(self._observations, self._previous)
        inputs, keep = (torch.as_tensor(each, device=self.device) for each in (joined, self._keep))
        features, state = self.network(inputs[None], self._state, keep[None])
        return inputs, keep, features[0], state

    @torch.no_grad()
    def _play(self, envs: Any) -> tuple[Rollout, Tensor]:
        network, device, steps = self.network, self.device, []
        for _ in range(self.recipe.steps):
            inputs, keep, features, self._state = self._look()
            outputs, policy = network.outputs(features), network.policy
            legal = np.broadcast_to(policy.legal(self._info.get("action_mask")), outputs.shape)
            uniform = self.rng.random((len(outputs), policy.draws))
            played, drawn = policy.sample(outputs.cpu().numpy(), legal, uniform)
            self._observations, rewards, terminated, truncated, self._info = envs.step(played)
            ended = terminated | truncated
            self._previous = network.recap.of(self._observations, played, rewards, ended)
            self._previous[ended & self._wiped] = 0
            self._keep = (~(ended & self._wiped)).astype(np.float32)
            if ended.any():
                self._observations, first = envs.reset(options={"reset_mask": ended})
                self._info = merged(self._info, first, ended)
            arrays = {"legal": legal, "actions": drawn, "rewards": rewards, "ended": ended}
            sent = send(arrays, device)
            log_probs = policy.likelihood(outputs, sent["legal"], sent["actions"]).log_probs
            scores = {"log_probs": log_probs[:, 0], "values": network.value(features)[:, 0]}
            steps.append(Rollout(inputs, keep, **sent, **scores))
        rollout = Rollout(*map(torch.stack, zip(*steps, strict=True)))
        return rollout, network.value(self._look()[2])[:, 0]

    def _advantages(self, rollout: Rollout, later: Tensor) -> Tensor:
        """Generalised advantage estimates, in units of the spread of reward."""
        spread = float(rollout.rewards.std()) or 1.0
        self._scale += (spread - self._scale) * (0.05 if self._scale else 1)
        discounts = 1 - rollout.ended * (1 - self.recipe.discount)
        next_values = torch.cat([rollout.values[1:], later[None]])
        terms = rollout.rewards / self._scale, rollout.values, next_values
        return generalised_advantages(*terms, discounts, self.recipe.trace)

    def _update(self, rollout: Rollout, first: Tensor, last_values: Tensor) -> None:
        recipe, network = self.recipe, self.network
        self.optimizer.param_groups[0]["lr"] = recipe.learning_rate * self.left
        advantages = self._advantages(rollout, last_values)
        returns = advantages + rollout.values
        advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
        for _ in range(recipe.epochs):
            for lanes in torch.randperm(recipe.lanes, device=self.device).chunk(recipe.minibatches):
                part = Rollout(*(field[:, lanes] for field in rollout))
                features = network(part.inputs, first[lanes], part.keep)[0]
                outputs, values = network.outputs(features), network.value(features)
                now = network.policy.likelihood(outputs.detach(), part.legal, part.actions)
                old = part.log_probs[..., None], advantages[:, lanes, None]
                _, errors = clipped_objective(now, *old, 0.2, recipe.entropy * self.left)
                surprises = values.detach() - returns[:, lanes, None]
                self.optimizer.zero_grad()
                gradients = [each / values.numel() for each in (errors, surprises)]
                torch.autograd.backward([outputs, values], gradients)
                torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
                self.optimizer.step()
