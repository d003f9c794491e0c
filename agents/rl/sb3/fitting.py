"""Fits a model to one lane, and observations and actions to the model."""

import copy
import math
from typing import Any

import numpy as np
from gymnasium import Space, spaces
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.preprocessing import maybe_transpose

from clenvs.agents.neural.sharing import clone
from clenvs.agents.rl.sb3.experience import resize_rollout
from clenvs.core.batches import Array, stack
from clenvs.core.config.errors import IncompatibleError


def detached(model: Any) -> Any:
    """A copy of a model for one lane, without its environment, buffers and log files."""
    bare = copy.copy(model)
    bare.env = bare._vec_normalize_env = bare.ep_info_buffer = bare._last_obs = None
    bare.n_envs = 1
    bare.set_logger(Logger(None, []))
    if isinstance(model, OnPolicyAlgorithm):
        bare.rollout_buffer = copy.copy(model.rollout_buffer)
        resize_rollout(bare, 0)
    else:
        bare.replay_buffer = None
    bare = clone(bare)
    bare.policy.set_training_mode(False)
    return bare


def fitted(observation: Any, space: Any) -> Any:
    """A copy of an observation, with an image's channels where the model's space has them."""
    if isinstance(space, spaces.Dict) and isinstance(observation, dict):
        if observation.keys() == space.keys():
            return {key: fitted(observation[key], part) for key, part in space.items()}
    else:
        array = np.array(observation)
        if array.shape != space.shape and array.ndim == 3:
            array = maybe_transpose(array, space)
        if array.shape == space.shape and array.dtype.kind in "biuf":
            return array
    shape = tuple(space) if space.shape is None else space.shape
    raise IncompatibleError(
        f"these observations don't fit the model, which takes {type(space).__name__}{shape}: "
        "give the id, keywords and wrappers that it was trained with"
    )


def batch_of(observation: Any) -> Any:
    """A batch of one."""
    return observation[None] if isinstance(observation, np.ndarray) else stack([observation])


def scaled(space: Space[Any]) -> Space[Any]:
    """The actions as the network sees them: flat, numbered from 0, or between -1 and 1."""
    if isinstance(space, spaces.Discrete):
        return spaces.Discrete(space.n)
    if isinstance(space, spaces.MultiDiscrete):
        return spaces.MultiDiscrete(space.nvec.ravel())
    size = math.prod(space.shape or ())
    return (
        spaces.Box(-1.0, 1.0, (size,))
        if isinstance(space, spaces.Box)
        else spaces.MultiBinary(size)
    )


def unscaled(space: Space[Any], actions: Array) -> Array:
    """A batch of the network's actions, in the environment's space."""
    actions = actions.reshape(len(actions), *(space.shape or ()))
    if isinstance(space, spaces.Box):
        actions = space.low + (actions.clip(-1, 1) + 1) / 2 * (space.high - space.low)
    return (actions + getattr(space, "start", 0)).astype(space.dtype)
