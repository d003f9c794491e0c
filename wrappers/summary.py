"""The running summary of past instances behind both ``History`` wrappers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import Space

from clenvs.core.batches import Array, Batch, take
from clenvs.core.config import checks, limits
from clenvs.core.config.errors import ConfigError
from clenvs.moved import Renamed
from clenvs.wrappers.features import REWARD_BOUND, Extension, Flattener, symlog

DEFAULT_SPANS, MAX_SPANS = (4, 32), 10**4


class Summary(Renamed):
    """For each lane and span, means over about that many past instances.

    A span's numbers are, in order: the last observation, which holds the feedback; the actions;
    the actions times the symlog of the instance's reward; that symlog; and how full the span is.
    """

    def __init__(
        self, observation_space: Space[Any], action_space: Space[Any], size: int, spans: Any
    ) -> None:
        listed = spans if isinstance(spans, Sequence) and not isinstance(spans, str) else [spans]
        listed = checks.at_most("spans", listed, MAX_SPANS)
        if not listed:
            raise ConfigError("spans is empty: give at least one number of instances")
        self.spans = np.array([checks.whole("a span", span, 1) for span in listed])
        observed = self.encode_observation = Flattener(observation_space)
        acted = self.encode_action = Flattener(action_space)
        product = REWARD_BOUND * np.maximum(-acted.low, acted.high)
        self.low = np.r_[observed.low, acted.low, -product, -REWARD_BOUND, 0].astype(np.float32)
        self.high = np.r_[observed.high, acted.high, product, REWARD_BOUND, 1].astype(np.float32)
        what = f"the means over {len(listed):,} spans in {size:,} lanes"
        limits.require_memory(size * len(listed) * self.low.nbytes, what, "use fewer of either")
        bounds = (np.tile(bound, len(self.spans)) for bound in (self.low, self.high))
        self.extension = Extension(observation_space, "history", *bounds)

        self.means = np.zeros((size, len(self.spans), len(self.low)), np.float32)
        self.instances = np.zeros(size, np.int64)
        # Totals of the instances being played.
        self._action_sum = np.zeros((size, len(acted.low)))
        self._reward_sum, self._steps = np.zeros(size), np.zeros(size)

    def join(self, observations: Batch) -> Batch:
        """Every lane's observation, with its summary."""
        return self.extension.join(observations, self.means.reshape(len(self.means), -1))

    def begin(self, lanes: Any) -> None:
        """Start an instance. One that was abandoned leaves no trace."""
        self._action_sum[lanes] = self._reward_sum[lanes] = self._steps[lanes] = 0

    def clear(self, lanes: Any) -> None:
        """Start a lifetime."""
        self.means[lanes] = self.instances[lanes] = 0

    def add(self, observations: Batch, actions: Any, rewards: Array, ended: Array) -> None:
        """Take in one step of every lane."""
        self._action_sum += self.encode_action(actions)
        self._reward_sum += rewards
        self._steps += 1
        lanes = np.flatnonzero(ended)
        if not len(lanes):
            return
        self.instances[lanes] += 1
        counted = np.minimum(self.instances[lanes, None], self.spans)  # lanes by spans
        feedback = self.encode_observation(take(observations, lanes))
        mean_action = self._action_sum[lanes] / self._steps[lanes, None]
        reward = symlog(self._reward_sum[lanes])
        latest = np.hstack([feedback, mean_action, mean_action * reward, reward])
        means = self.means[lanes]
        means[..., :-1] += (latest[:, None] - means[..., :-1]) / counted[..., None]
        means[..., -1] = counted / self.spans
        self.means[lanes] = means.clip(self.low, self.high)  # against rounding
        self.begin(lanes)

    def snapshot(self) -> tuple[Array, Array]:
        return self.means.copy(), self.instances.copy()

    def restore(self, state: tuple[Array, Array], lanes: Any = slice(None)) -> None:
        self.means[lanes], self.instances[lanes] = state[0][lanes], state[1][lanes]
