"""``rl2``: a frozen recurrent policy that learns in its hidden state (Duan et al., 2016)."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gymnasium import Space
from torch import Tensor

from clenvs.agents.rl.rl2_network import Network
from clenvs.core.agent.base import BatchAgent, Step
from clenvs.core.batches import Array, Batch, Info
from clenvs.core.config.errors import IncompatibleError
from clenvs.core.config.files import user_path
from clenvs.core.kernels.arrays import Numbers, is_tensor
from clenvs.core.kernels.devices import choose_device


class RL2(BatchAgent):
    """Takes the likeliest action. ``weights`` come from ``scripts/training/train_rl2.py``."""

    run_keywords = ("device",)
    device_form = "clenvs.agents.rl.rl2_device:DeviceRL2"
    not_memory = ("network", "device")

    def __init__(
        self,
        observation_space: Space[Any],
        action_space: Space[Any],
        seeds: Sequence[int] | Array,
        weights: str | os.PathLike[str] | None = None,
        device: str = "auto",
    ) -> None:
        super().__init__(observation_space, action_space, seeds)
        if weights is None:
            raise IncompatibleError(
                "rl2 has no weights for this id: train some with scripts/training/train_rl2.py, "
                "and give their file as the agent's argument weights"
            )
        shipped = Path(__file__).with_name(f"rl2_{Path(str(weights)).name}.npz")
        path = shipped if shipped.exists() else user_path(str(weights))
        self.device = choose_device(device)
        self.network = Network.load(path, observation_space, action_space).to(self.device)
        self.state = torch.zeros(self.size, self.network.cell.hidden_size, device=self.device)
        self.previous = self.network.recap.blank(self.size)

    def act(self, observations: Batch, info: Info, lanes: Array) -> Array:
        outputs, policy = self.read(observations, lanes).cpu().numpy(), self.network.policy
        return np.asarray(policy.mode(outputs, policy.legal(info.get("action_mask"))))

    @torch.no_grad()
    def read(self, observations: Batch, lanes: Numbers) -> Tensor:
        """Move the lanes' states on, and give the policy's outputs."""
        network, device = self.network, self.device
        inputs = network.recap.join(observations, self.previous[lanes])
        rows = lanes if is_tensor(lanes) else torch.tensor(lanes, device=device)
        keep = torch.ones(1, len(lanes), device=device)
        inputs = torch.as_tensor(inputs, device=device)[None]
        features, self.state[rows] = network(inputs, self.state[rows], keep)
        return network.outputs(features[0])

    def restore(self, state: Any, lanes: Array | None = None) -> None:
        super().restore(state, lanes)
        self.state = self.state.to(self.device)  # the snapshot may be from another

    def learn(self, step: Step, lanes: Numbers) -> None:
        recap = self.network.recap
        self.previous[lanes] = recap.of(step.next_observation, step.action, step.reward, step.done)
