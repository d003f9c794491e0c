"""The way into stable-baselines3: a native ``VecEnv``, and stopping and resuming."""

from clenvs.core.config.errors import require

require("stable_baselines3")

from clenvs.wrappers.sb3.resuming import load_run, save_run  # noqa: E402
from clenvs.wrappers.sb3.vec_env import NativeVecEnv, make_vec_env  # noqa: E402

__all__ = ["NativeVecEnv", "load_run", "make_vec_env", "save_run"]
