"""Reads what Gymnasium's vector environments return around a lane's reset."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from clenvs.core.batches import Array, Batch, Info, stack, take
from clenvs.core.config.errors import ConfigError
from clenvs.core.env.vector import takes_tensors


def mode_of(env: Any, wrapper: str, or_tensors: bool = False) -> AutoresetMode:
    """The autoreset mode of a vector environment on arrays. Anything else is refused."""
    if takes_tensors(env) and not or_tensors:
        raise ConfigError(f"{wrapper} works on NumPy arrays: make the environment without device=")
    if not isinstance(env, VectorEnv):
        raise ConfigError(
            f"clenvs.wrappers.vector.{wrapper} takes a vector environment, not "
            f"{type(env).__name__}: see clenvs.wrappers.{wrapper}"
        )
    return AutoresetMode(env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))


def chosen_lanes(size: int, options: Mapping[str, Any] | None) -> Array:
    """The lanes that a reset concerns."""
    return np.array((options or {}).get("reset_mask", np.ones(size, bool)), bool)


def lane_seeds(size: int, seed: Any) -> list[int | None]:
    """A reset's seed, or None, for each lane."""
    if np.ndim(seed):
        return list(seed)
    return [None] * size if seed is None else list(range(seed, seed + size))


def last_observations(observations: Batch, info: Info) -> Batch:
    """What each lane's action led to, also where same-step autoreset has moved on."""
    if "final_obs" not in info:
        return observations
    return stack(
        [
            take(observations, lane) if final is None else final
            for lane, final in enumerate(info["final_obs"])
        ]
    )


def with_final(info: Info, observations: Batch, ended: Array) -> Info:
    """A same-step info in which the ``ended`` lanes alone have ended, with these observations."""
    info = dict(info)
    if not ended.any():
        return {key: rows for key, rows in info.items() if "final_" not in key}
    info["final_obs"] = np.full(len(ended), None, object)
    for lane in np.flatnonzero(ended):
        info["final_obs"][lane] = take(observations, lane)
    return {**info, "_final_obs": ended.copy(), "_final_info": ended.copy()}


def merged(info: Info, first: Info, lanes: Array) -> Info:
    """A step's info, with that of a reset of some ``lanes`` written over it."""
    info = dict(info)
    for key, rows in first.items():
        if key in info:
            rows = np.where(lanes.reshape(-1, *[1] * (rows.ndim - 1)), rows, info[key])
        info[key] = rows
    return info
