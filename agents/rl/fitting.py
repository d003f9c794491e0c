"""Fits a model to one lane, and observations to the model."""

import copy
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.preprocessing import maybe_transpose

from clenvs.agents.rl.experience import resize_rollout
from clenvs.agents.rl.sharing import clone
from clenvs.core.batches import stack
from clenvs.core.errors import IncompatibleError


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
