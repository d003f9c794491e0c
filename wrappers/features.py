"""Puts the past into an observation, for the wrappers and agents that remember it."""

from typing import Any

import numpy as np
from gymnasium import Space, spaces

from clenvs import moved
from clenvs.core.batches import Array, Batch
from clenvs.core.config.errors import IncompatibleError
from clenvs.core.kernels.arrays import Numbers, arange, as_numbers, cast, constant, library, zeros

#: The bound of ``symlog``, which a reward of 22,000 reaches.
REWARD_BOUND = 10.0

_ONE = np.ones(1, np.float32)


def is_image(space: Space[Any]) -> bool:
    """Whether a space holds pictures, which suit a convolution and not a flat row."""
    return isinstance(space, spaces.Box) and space.dtype == np.uint8 and len(space.shape) == 3


def symlog(rewards: Numbers) -> Numbers:
    """Rewards on a logarithmic scale, as a column."""
    xp = library(rewards)
    size = xp.log1p(xp.abs(rewards)).clip(max=REWARD_BOUND)
    return cast(xp.sign(rewards) * size, np.float32)[:, None]


class Flattener:
    """Turns batches from a space into rows of float32: choices one-hot, and images left out."""

    def __init__(self, space: Space[Any]) -> None:
        parts = list(space.values()) if isinstance(space, spaces.Dict) else [space]
        if any(part.shape is None for part in parts):
            raise IncompatibleError(f"only numeric spaces can be flattened, not {space}")
        flat: list[Any] = [spaces.flatten_space(part) for part in parts if not is_image(part)]
        self.space = space
        #: Bounds of a row. They hold 0, which stands for "nothing yet".
        self.low = np.minimum(np.concatenate([[], *(part.low for part in flat)]), 0)
        self.high = np.maximum(np.concatenate([[], *(part.high for part in flat)]), 0)

    def __call__(self, batch: Batch) -> Numbers:
        if isinstance(self.space, spaces.Dict):
            return np.hstack([_rows(part, batch[key]) for key, part in self.space.items()])
        return _rows(self.space, batch)


def _rows(space: Space[Any], batch: Any) -> Numbers:
    values, xp = as_numbers(batch), library(batch)
    if is_image(space):
        return zeros(values, (len(values), 0), np.float32)
    values = values.reshape(len(values), -1)
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        counts = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec)
        firsts = np.cumsum(counts) - counts - np.ravel(space.start)
        rows = zeros(values, (len(values), counts.sum()), np.float32)
        columns = cast(values, np.int64) + constant(values, firsts)
        rows[arange(values, len(values))[:, None], columns] = constant(rows, _ONE)
        return rows
    if isinstance(space, spaces.Box):  # an action may lie outside, and is played clipped
        low, high = constant(values, space.low.ravel()), constant(values, space.high.ravel())
        values = xp.minimum(xp.maximum(values, low), high)
    return cast(values, np.float32)


class Extension:
    """Further numbers in an observation: at the end of a flat one, or else under a key."""

    def __init__(self, space: Space[Any], key: str, low: Array, high: Array) -> None:
        self.key, self.width = key, len(low)
        self.flatten = (
            None if isinstance(space, spaces.Dict) or is_image(space) else Flattener(space)
        )
        if self.flatten:
            low, high = np.r_[self.flatten.low, low], np.r_[self.flatten.high, high]
        self.space: Space[Any] = spaces.Box(low.astype(np.float32), high.astype(np.float32))
        if not self.flatten:
            parts = space.spaces if isinstance(space, spaces.Dict) else {"observation": space}
            self.space = spaces.Dict({**parts, key: self.space})

    def blank(self, lanes: int) -> Array:
        """The numbers before anything has happened."""
        return np.zeros((lanes, self.width), np.float32)

    def join(self, observations: Batch, rows: Numbers) -> Batch:
        """Fresh observations, with one row of further numbers each."""
        if self.flatten:
            return library(rows).concatenate([self.flatten(observations), rows], 1)
        parts = observations if isinstance(observations, dict) else {"observation": observations}
        return {**parts, self.key: rows.copy()}


class Recap(Extension, moved.Renamed):
    """What ``LifetimeEpisode`` shows of the step before.

    In order: that step's observation if it ended an instance, since it holds the feedback; its
    action; the symlog of its reward; and 1 if it ended an instance.
    """

    def __init__(self, observation_space: Space[Any], action_space: Space[Any]) -> None:
        observed = self.encode_observation = Flattener(observation_space)
        acted = self.encode_action = Flattener(action_space)
        low = np.r_[observed.low, acted.low, -REWARD_BOUND, 0]
        high = np.r_[observed.high, acted.high, REWARD_BOUND, 1]
        super().__init__(observation_space, "previous", low, high)
        # A saved model keeps its space, so `SB3Agent` can tell how it was trained.
        vars(self.space)["recap_of"] = observation_space

    def of(self, observations: Batch, actions: Any, rewards: Numbers, ended: Numbers) -> Numbers:
        """The rows that follow a step."""
        flag = cast(ended, np.float32)[:, None]
        feedback = self.encode_observation(observations) * flag
        parts = feedback, self.encode_action(actions), symlog(rewards), flag
        return library(flag).concatenate(parts, 1)


__getattr__ = moved.forwarding(__name__)
