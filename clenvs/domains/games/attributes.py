"""Reads and writes an environment's attributes, and brings up to date what is derived from them."""

import copy
import sys
from typing import Any

import numpy as np
from gymnasium.envs.classic_control import CartPoleEnv

from clenvs.core.config.errors import ConfigError, cause_of, unknown

#: From these MuJoCo's compiler derives masses and bounding boxes, which ``mj_setConst`` does not.
SHAPES = frozenset(
    f"model.{name}" for name in ("geom_size", "geom_pos", "geom_quat", "body_pos", "body_quat")
)


def exists(env: Any, path: str) -> bool:
    """Whether there is an object at a path. Box2D's bodies are None until the first reset."""
    for name in filter(None, path.split(".")):
        env = getattr(env, name, None)
    return env is not None


def read(env: Any, path: str) -> Any:
    """A copy of an attribute's value. A dotted path reaches into the environment's own objects."""
    for name in path.split("."):
        if not hasattr(env, name):
            known = (each for each in dir(env) if not each.startswith("_"))
            raise unknown(f"attribute of {type(env).__name__}:", name, known)
        env = getattr(env, name)
    if _is_box2d_vector(env):
        return np.array(tuple(env))
    try:
        return copy.deepcopy(env)
    except TypeError:
        raise ConfigError(
            f"{path} is a {type(env).__name__}, which can't be copied: name one of its numbers, "
            f"as '{path}.NAME'"
        ) from None


def write(env: Any, values: dict[str, Any]) -> None:
    """Set attributes. One whose holder is yet to be made by a reset is left out."""
    models: dict[int, Any] = {}
    for path, value in values.items():
        *parents, name = path.split(".")
        if not exists(env, ".".join(parents)):
            continue
        holders = [env]
        for parent in parents:
            holders.append(getattr(holders[-1], parent))
        models |= {id(holder): holder for holder in holders if _is_mujoco_model(holder)}
        is_vector = _is_box2d_vector(getattr(holders[-1], name, None))
        try:
            setattr(holders[-1], name, value.tolist() if is_vector else copy.deepcopy(value))
        except AttributeError:
            raise ConfigError(f"the attribute {path!r} is read-only") from None
        except (TypeError, ValueError) as error:
            raise ConfigError(f"can't set {path}: {cause_of(error)}") from None
    for model in models.values():
        _set_constants(env, model)
    if isinstance(env, CartPoleEnv):
        # Its constructor works these out once, and its physics uses them.
        derived = {
            "total_mass": env.masspole + env.masscart,
            "polemass_length": env.masspole * env.length,
        }
        vars(env).update({name: value for name, value in derived.items() if name not in values})


def recompile(env: Any, values: dict[str, Any]) -> None:
    """Give a new MuJoCo environment the model that its file would compile to with these shapes."""
    shapes = {path.removeprefix("model."): values[path] for path in SHAPES & values.keys()}
    if not shapes or not _is_mujoco_model(env.model):
        return
    if not hasattr(env, "fullpath"):
        raise ConfigError(f"to change {min(shapes)}, the model's file must be in env.fullpath")
    mujoco = sys.modules["mujoco"]
    spec = mujoco.MjSpec.from_file(env.fullpath)
    before = spec.compile()
    edited = copy.copy(before)
    for name, value in shapes.items():
        setattr(edited, name, value)
    try:
        spec.copy_back(edited)
        after = spec.compile()
    except ValueError as error:
        raise ConfigError(f"MuJoCo can't compile these shapes: {cause_of(error)}") from None
    # In place, since the data and the renderer hold the model; and its constructor's edits stay.
    for name in dir(after):
        new = getattr(after, name)
        if isinstance(new, np.ndarray) and not np.array_equal(new, getattr(before, name)):
            getattr(env.model, name)[...] = new
    env.init_qpos += after.qpos0 - before.qpos0


def _set_constants(env: Any, model: Any) -> None:
    mujoco = sys.modules["mujoco"]
    # It overwrites the data that it is given, which take a hundred times longer to make.
    if vars(env).get("_clenvs_scratch", [None])[0] is not model:
        env._clenvs_scratch = model, mujoco.MjData(model)
    try:
        mujoco.mj_setConst(*env._clenvs_scratch)
    except mujoco.FatalError as error:
        raise ConfigError(f"MuJoCo refuses these values: {cause_of(error)}") from None


def _is_mujoco_model(value: Any) -> bool:
    return "mujoco" in sys.modules and isinstance(value, sys.modules["mujoco"].MjModel)


def _is_box2d_vector(value: Any) -> bool:
    return type(value).__name__ in ("b2Vec2", "b2Vec3")
