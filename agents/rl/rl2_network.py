"""The network that ``rl2`` plays and meta-training changes."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gymnasium import Space
from torch import Tensor, nn

from clenvs.agents.neural import weight_files
from clenvs.agents.neural.policies import Gaussian, policy_for
from clenvs.core.config.errors import IncompatibleError
from clenvs.core.kernels.arrays import constant
from clenvs.wrappers.features import Recap

#: The longest that a unit remembers before training, in steps.
_LONGEST = 200


class Network(nn.Module):
    """A GRU reads what ``LifetimeEpisode`` shows. The policy reads the state and observation."""

    def __init__(
        self, observation_space: Space[Any], action_space: Space[Any], width: int, memory: int
    ) -> None:
        super().__init__()
        self.recap = Recap(observation_space, action_space)
        if not self.recap.flatten:
            raise IncompatibleError("rl2 needs a flat observation, not an image or a Dict")
        self.seen = len(self.recap.flatten.low)
        self.reader = nn.Sequential(nn.Linear(self.seen + self.recap.width, width), nn.ReLU())
        self.cell = nn.GRUCell(width, memory)
        self.body = nn.Sequential(
            nn.Linear(self.seen + memory, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()
        )
        self.value = nn.Linear(width, 1)
        self._choose_policy()
        is_real = isinstance(self.policy, Gaussian)
        self.head = nn.Linear(width, len(self._columns))
        self.log_std = nn.Parameter(torch.full((len(self._columns),), -2.0)) if is_real else None
        with torch.no_grad():
            self.head.weight.mul_(0.01)
            self.head.bias.zero_()
            # Update gates start at every pace up to the longest (Tallec and Ollivier, 2018).
            self.cell.bias_hh[memory : 2 * memory] = torch.linspace(0, np.log(_LONGEST), memory)

    def _choose_policy(self) -> None:
        self.policy = policy = policy_for(self.recap.encode_action.space)
        count = policy.size if isinstance(policy, Gaussian) else policy.width
        self._columns = np.flatnonzero(policy.possible)[:count].tolist()  # those the head gives

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._choose_policy()  # release 0.1.0 had none

    def forward(self, inputs: Tensor, state: Tensor, keep: Tensor) -> tuple[Tensor, Tensor]:
        """Features, steps by lanes, and the last state. It is wiped where not ``keep``."""
        states = []
        for read, kept in zip(self.reader(inputs).unbind(), keep.unbind(), strict=True):
            state = self.cell(read, state * kept[:, None])
            states.append(state)
        return self.body(torch.cat([inputs[..., : self.seen], torch.stack(states)], -1)), state

    def outputs(self, features: Tensor) -> Tensor:
        """What ``policy`` takes, from features."""
        outputs = self.head(features)
        if self.log_std is not None:
            log_std = self.log_std - Gaussian.first_log_std
            return torch.cat([outputs, log_std.expand_as(outputs)], -1)
        if len(self._columns) == self.policy.width:
            return outputs
        padded = outputs.new_zeros(*outputs.shape[:-1], self.policy.width)
        padded[..., constant(outputs, np.array(self._columns))] = outputs
        return padded

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the weights, in half precision."""
        weight_files.write(path, {k: w.cpu().half().numpy() for k, w in self.state_dict().items()})

    @classmethod
    def load(cls, path: Path, observation_space: Space[Any], action_space: Space[Any]) -> "Network":
        """The network that ``save`` wrote, if it fits these spaces."""
        with weight_files.reading(path, "scripts/training/train_rl2.py") as arrays:
            weights = {name: torch.as_tensor(array) for name, array in arrays.items()}
            sizes = len(weights["reader.0.bias"]), weights["cell.weight_hh"].shape[1]
        with torch.random.fork_rng(devices=[]):
            network = cls(observation_space, action_space, *sizes)
        try:
            network.load_state_dict(weights)
        except RuntimeError:
            raise IncompatibleError(f"{path.name} was trained on other spaces than these") from None
        return network
