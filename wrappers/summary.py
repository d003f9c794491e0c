"""The running summary of past instances behind both ``History`` wrappers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import Space

from clenvs.core import checks
from clenvs.core.batches import Array, Batch, take
from clenvs.core.errors import ConfigError
from clenvs.wrappers.features import REWARD_BOUND, Extension, Flattener, squashed

DEFAULT_SPANS = (4, 32)


class Summary:
    """For each lane and span, means over about that many past instances.

    A span's numbers are, in order: the last observation, which holds the feedback; the actions;
    the actions times the instance's squashed reward; that reward; and how full the span is.
    """

    def __init__(
        self, observation_space: Space[Any], action_space: Space[Any], size: int, spans: Any
    ) -> None:
        listed = spans if isinstance(spans, Sequence) and not isinstance(spans, str) else [spans]
        if not listed:
            raise ConfigError("spans is empty: give at least one number of instances")
        self.spans = np.array([checks.whole("a span", span, 1) for span in listed])
        self.seen, self.done = Flattener(observation_space), Flattener(action_space)
        paid = REWARD_BOUND * np.maximum(-self.done.low, self.done.high)
        self.low = np.r_[self.seen.low, self.done.low, -paid, -REWARD_BOUND, 0].astype(np.float32)
        self.high = np.r_[self.seen.high, self.done.high, paid, REWARD_BOUND, 1].astype(np.float32)
        bounds = (np.tile(bound, len(self.spans)) for bound in (self.low, self.high))
        self.extension = Extension(observation_space, "history", *bounds)

        self.means = np.zeros((size, len(self.spans), len(self.low)), np.float32)
        self.instances = np.zeros(size, np.int64)
        # Totals of the instances being played.
        self._actions = np.zeros((size, len(self.done.low)))
        self._rewards, self._steps = np.zeros(size), np.zeros(size)

    def join(self, observations: Batch) -> Batch:
        """Every lane's observation, with its summary."""
        return self.extension.join(observations, self.means.reshape(len(self.means), -1))

    def begin(self, lanes: Any) -> None:
        """Start an instance. One that was abandoned leaves no trace."""
        self._actions[lanes] = self._rewards[lanes] = self._steps[lanes] = 0

    def clear(self, lanes: Any) -> None:
        """Start a lifetime."""
        self.means[lanes] = self.instances[lanes] = 0

    def add(self, observations: Batch, actions: Any, rewards: Array, ended: Array) -> None:
        """Take in one step of every lane."""
        self._actions += self.done(actions)
        self._rewards += rewards
        self._steps += 1
        lanes = np.flatnonzero(ended)
        if not len(lanes):
            return
        self.instances[lanes] += 1
        counted = np.minimum(self.instances[lanes, None], self.spans)  # lanes by spans
        played = self._actions[lanes] / self._steps[lanes, None]
        paid = squashed(self._rewards[lanes])
        news = np.hstack([self.seen(take(observations, lanes)), played, played * paid, paid])
        means = self.means[lanes]
        means[..., :-1] += (news[:, None] - means[..., :-1]) / counted[..., None]
        means[..., -1] = counted / self.spans
        self.means[lanes] = means.clip(self.low, self.high)  # against rounding
        self.begin(lanes)

    def snapshot(self) -> tuple[Array, Array]:
        return self.means.copy(), self.instances.copy()

    def restore(self, state: tuple[Array, Array], lanes: Any = slice(None)) -> None:
        self.means[lanes], self.instances[lanes] = state[0][lanes], state[1][lanes]
