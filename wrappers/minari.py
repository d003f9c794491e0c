"""Minari's collector, made to keep a lifetime. ``clenvs.histories`` records whole lifetimes."""

from typing import Any

import gymnasium as gym
import minari
import numpy as np


class StepDataCallback(minari.StepDataCallback):
    """Gives every step's ``info`` the same keys, as ``record_infos`` needs.

    Where there is no ``target``, it is blank and its mask 0. ``instructions`` is left out.
    """

    def __call__(self, env: gym.Env[Any, Any], *args: Any, **kwargs: Any) -> Any:
        step: Any = super().__call__(env, *args, **kwargs)
        info = {key: value for key, value in step["info"].items() if key != "instructions"}
        space = env.unwrapped.action_space
        info.setdefault("target", "" if space.shape is None else np.zeros(space.shape, space.dtype))
        info.setdefault("target_mask", np.zeros(space.shape or (), np.int8))
        return {**step, "info": info}


class DataCollector(minari.DataCollector):
    """Minari's own seeds every reset, which here would start a new world. This one doesn't."""

    def __init__(
        self,
        env: gym.Env[Any, Any],
        step_data_callback: type[minari.StepDataCallback] = StepDataCallback,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        super().__init__(env, step_data_callback, *args, **kwargs)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        return super().reset(seed=seed, options={"minari_autoseed": False, **(options or {})})
