"""Hands the steps that an agent has played to a model, which would rather collect its own."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from stable_baselines3.common.type_aliases import ReplayBufferSamples
from torch import Tensor

from clenvs.core.batches import Array, stack


class Transition(NamedTuple):
    """One step, with observations and the action as the model knows them."""

    observation: Any
    #: 1 at the legal actions, or None if the id has no mask.
    mask: Array | None
    action: Any
    #: A recurrent policy's state before the step.
    state: Any
    reward: float
    next_observation: Any
    next_mask: Array | None
    #: Whether the instance reached its end.
    terminated: bool
    #: Whether the instance is over, having ended or been cut short.
    done: bool


def tensors(batch: Any, device: torch.device) -> Any:
    """An array, or a dict of them, on a device."""
    if isinstance(batch, dict):
        return {key: tensors(rows, device) for key, rows in batch.items()}
    return torch.as_tensor(
        batch.astype(np.float32) if batch.dtype == float else batch, device=device
    )


def column(steps: Sequence[Transition], field: str, device: torch.device) -> Any:
    """One field of some steps, as a batch on a device."""
    values = [getattr(step, field) for step in steps]
    return None if values[0] is None else tensors(stack(values), device)


@torch.no_grad()
def fill_rollout(model: Any, steps: Sequence[Transition], rewards: Array, continuing: bool) -> None:
    """Put steps, all played by the model as it is now, in its rollout buffer.

    If ``continuing``, the lifetime is one episode, and the last step only lends its value.
    """
    policy, device, count = model.policy, model.device, len(steps) - continuing
    buffer = resize_rollout(model, count)
    observations = stack([step.observation for step in steps])
    actions = column(steps, "action", device)
    more: list[Any] = []
    if steps[0].state is not None:
        more = [steps[0].state, torch.zeros(len(steps), device=device)]
        for part in ("pi", "vf"):
            for index, kind in enumerate(("hidden", "cell")):
                states = torch.stack([getattr(step.state, part)[index] for step in steps])
                getattr(buffer, f"{kind}_states_{part}")[:] = states[:count].cpu().numpy()
    elif hasattr(buffer, "action_masks") and steps[0].mask is not None:
        more = [np.array([step.mask for step in steps])]
        buffer.action_masks[:, 0] = more[0][:count]
    values, log_probs, _ = policy.evaluate_actions(tensors(observations, device), actions, *more)

    if isinstance(observations, dict):
        for key, rows in observations.items():
            buffer.observations[key][:, 0] = rows[:count].reshape(count, *buffer.obs_shape[key])
    else:
        buffer.observations[:, 0] = observations[:count].reshape(count, *buffer.obs_shape)
    buffer.actions[:, 0] = actions[:count].reshape(count, -1).cpu().numpy()
    buffer.values[:] = values[:count].cpu().numpy()
    buffer.log_probs[:, 0] = log_probs[:count].cpu().numpy()
    buffer.rewards[:, 0] = rewards[:count]
    if not continuing:
        # An instance that was truncated, or goes on past the rollout, has reward still to come.
        done = np.array([step.done for step in steps[:-1]] + [True])
        unfinished = np.flatnonzero(done & [not step.terminated for step in steps])
        if len(unfinished):
            after = column([steps[row] for row in unfinished.tolist()], "next_observation", device)
            buffer.rewards[unfinished] += model.gamma * policy.predict_values(after).cpu().numpy()
        buffer.episode_starts[1:, 0] = done[:-1]
    buffer.pos, buffer.full = count, True
    buffer.compute_returns_and_advantage(values[-1], np.array([not continuing]))


def resize_rollout(model: Any, count: int) -> Any:
    """Empty a model's rollout buffer, and make it hold ``count`` steps of one lane."""
    buffer = model.rollout_buffer
    buffer.buffer_size, buffer.n_envs = count, 1
    if hasattr(buffer, "hidden_state_shape"):
        _, layers, _, width = buffer.hidden_state_shape
        buffer.hidden_state_shape = (count, layers, 1, width)
    buffer.reset()
    return buffer


class Replay:
    """Stands in for an off-policy model's replay buffer."""

    def __init__(
        self, steps: Sequence[Transition], rng: np.random.Generator, device: torch.device
    ) -> None:
        self.steps, self.rng, self.device = steps, rng, device

    def draw(self, count: int) -> list[Transition]:
        """Steps at random, with replacement."""
        return [self.steps[row] for row in self.rng.integers(len(self.steps), size=count).tolist()]

    def sample(self, batch_size: int, env: Any = None) -> ReplayBufferSamples:
        steps = self.draw(batch_size)

        def rows(field: str) -> Tensor:
            return column(steps, field, self.device).reshape(batch_size, -1)

        before, after = (column(steps, f, self.device) for f in ("observation", "next_observation"))
        return ReplayBufferSamples(
            before, rows("action"), after, rows("terminated").float(), rows("reward")
        )
