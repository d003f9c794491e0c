"""Saves a model together with its environment, so that training goes on from the same instance."""

import os
import pickle
import random
import zipfile
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np
import torch
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import VecEnvWrapper

from clenvs.core.config.errors import ConfigError
from clenvs.wrappers.sb3.vec_env import NativeVecEnv

_ENTRY = "clenvs_run.pickle"


def save_run(model: BaseAlgorithm, path: str | os.PathLike[str]) -> None:
    """Save a model, its environment, any replay buffer and the global generators in one file.

    The file is also an ordinary saved model. An older one is replaced only by a whole new one.
    """
    env: Any = model.get_env()
    if env is None:
        raise ConfigError("the model has no environment to save: use its own save()")
    wrappers = []  # they can't be pickled whole, and VecNormalize would drop what it wraps
    while isinstance(env, VecEnvWrapper):
        own = {k: v for k, v in vars(env).items() if k not in ("venv", "class_attributes")}
        wrappers.append((type(env), own))
        env = env.venv
    run = {
        "algorithm": type(model),
        "env": env,
        "wrappers": wrappers,
        "replay": getattr(model, "replay_buffer", None),
        "generators": (random.getstate(), np.random.get_state(), torch.get_rng_state()),  # noqa: NPY002
    }
    file = _zip_path(path)
    partial = file.with_name(f"{file.name}.partial")
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as stream:
            model.save(stream)
        with zipfile.ZipFile(partial, "a") as archive:
            archive.writestr(_ENTRY, cloudpickle.dumps(run))
        partial.replace(file)
    except OSError as error:
        raise ConfigError(f"can't write {file}: {error.strerror}") from None
    except (TypeError, pickle.PicklingError) as error:
        raise ConfigError(f"the environment can't be saved ({error}): use make_vec_env") from None
    finally:
        if partial.is_file():
            partial.unlink()


def load_run(path: str | os.PathLike[str], device: str = "auto") -> Any:
    """The model that ``save_run`` saved. Go on with ``learn(n, reset_num_timesteps=False)``.

    Like any saved model it is a pickle, so load only files that you trust.
    """
    file = _zip_path(path)
    try:
        with zipfile.ZipFile(file) as archive:
            run = pickle.loads(archive.read(_ENTRY))
    except OSError as error:
        raise ConfigError(f"can't read {file}: {error.strerror}") from None
    except (zipfile.BadZipFile, KeyError):
        raise ConfigError(f"{file} was not written by save_run") from None
    env = run["env"]
    for cls, own in reversed(run["wrappers"]):
        wrapper = object.__new__(cls)
        VecEnvWrapper.__init__(wrapper, env)
        vars(wrapper).update(own)
        env = wrapper
    # The saved seed would start the lifetime again, and a forced reset would skip an instance.
    model = run["algorithm"].load(file, env, device, seed=None, force_reset=False)
    if isinstance(env, NativeVecEnv) and env.latest:  # a callback stops before the model looks
        model._last_obs, model._last_episode_starts = env.latest
    if run["replay"] is not None:
        model.replay_buffer = run["replay"]
        model.replay_buffer.device = model.device
    random.setstate(run["generators"][0])
    np.random.set_state(run["generators"][1])  # noqa: NPY002
    torch.set_rng_state(run["generators"][2])
    return model


def _zip_path(path: str | os.PathLike[str]) -> Path:
    file = Path(path).expanduser()
    return file if file.suffix else file.with_suffix(".zip")
