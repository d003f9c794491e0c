"""Reads the wrappers that a model trains in, without changing them."""

import os
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import cloudpickle
import numpy as np
from gymnasium import Space
from gymnasium.vector import VectorWrapper
from stable_baselines3.common.vec_env import (
    DummyVecEnv,
    SubprocVecEnv,
    VecFrameStack,
    VecNormalize,
    VecTransposeImage,
)
from stable_baselines3.common.vec_env.base_vec_env import CloudpickleWrapper
from stable_baselines3.common.vec_env.stacked_observations import StackedObservations

from clenvs.core.config.errors import cause_of
from clenvs.wrappers import History, vector
from clenvs.wrappers.chain import JoiningInstances, Wiping
from clenvs.wrappers.sb3.copies import Copy, chain, inner
from clenvs.wrappers.sb3.one_lane import FirstLane
from clenvs.wrappers.sb3.vec_env import NativeVecEnv
from clenvs.wrappers.trained import Wrap

#: The ``VecEnv`` wrappers that work on any number of lanes, and that no other wrapper stands for.
STANDARD = (VecNormalize, VecFrameStack, VecTransposeImage)
#: The libraries' wrappers that change nothing that a model sees or does. A copy of one might write
#: to the training's files, or cut the instances that are scored.
_WATCHERS = {
    "gymnasium": "OrderEnforcing PassiveEnvChecker RecordEpisodeStatistics RecordVideo "
    "RenderCollection HumanRendering Autoreset TimeLimit",
    "stable_baselines3": "Monitor VecMonitor VecCheckNan VecVideoRecorder",
    "minari": "DataCollector",
    "clenvs": "RecordLifetime",
}
_REPLY = "clenvs_training"


class Stage(NamedTuple):
    """A wrapper's name and copy, and the spaces of what it wraps."""

    name: str
    wrap: Wrap
    observation_space: Space[Any]
    action_space: Space[Any]
    is_standard: bool = False


@dataclass
class Training:
    """Copies of the wrappers around a model's first lane, innermost first."""

    #: Those that an evaluation puts around its environments.
    wrappers: list[Stage] = field(default_factory=list)
    #: The agent applies these itself: Gymnasium's outside ``LifetimeEpisode``, and ``VecEnv``'s.
    outer: list[Stage] = field(default_factory=list)
    vec: list[Stage] = field(default_factory=list)
    #: By name: why a wrapper has no copy.
    lost: dict[str, str] = field(default_factory=dict)
    #: The observation space of ``LifetimeEpisode``.
    extended: Any = None
    #: Of the environment within them all.
    spec: Any = None
    render_mode: str | None = None
    #: The lanes that the ``vec`` wrappers must be given.
    width: int = 1


def training_of(venv: Any) -> Training:
    """The wrappers of a model's ``VecEnv``, as they are now. Running statistics are frozen."""
    base, *layers = chain(venv)
    training = Training()
    if isinstance(base, NativeVecEnv):
        training = _read(base.vector)
    elif isinstance(base, SubprocVecEnv) and base.closed:
        training.lost["any wrapper in its SubprocVecEnv"] = "that is closed"
    elif isinstance(base, DummyVecEnv | SubprocVecEnv):
        reader: Any = _Reader()
        if base.env_is_wrapped(reader, 0)[0]:
            training = base.env_method(_REPLY, indices=0)[0].var
    if training.spec is None and not training.lost and base.has_attr("spec"):
        training.spec = base.get_attr("spec", 0)[0]
    layers = [layer for layer in layers if not _watches(layer)]
    training.width = 1 if all(type(layer) in STANDARD for layer in layers) else venv.num_envs
    for layer in layers:
        if copy := _copy(layer, training, **_for_lanes(layer, training.width)):
            spaces = layer.venv.observation_space, layer.venv.action_space
            is_standard = isinstance(layer, STANDARD)
            training.vec.append(Stage(type(layer).__name__, copy, *spaces, is_standard))
    return training


def normalized_by(normalizer: VecNormalize) -> Training:
    """The training of a ``VecNormalize`` that was pickled, and so wraps nothing."""
    spaces = normalizer.observation_space, normalizer.action_space
    copy = Copy(normalizer, **_for_lanes(normalizer, 1))
    return Training(vec=[Stage("VecNormalize", copy, *spaces, True)])


class _Reader:
    """Reads a lane's wrappers where they live.

    A worker runs no function of ours, and dies of a reply that can't be pickled. But it does show
    its outermost wrapper to ``isinstance``, in ``env_is_wrapped``.
    """

    def __init__(self) -> None:
        self._home = os.getpid()

    def __instancecheck__(self, env: Any) -> bool:
        training = _read(env)
        if os.getpid() != self._home:
            try:
                cloudpickle.dumps(training)
            except Exception as error:
                names = [stage.name for stage in training.wrappers + training.outer]
                training = Training(lost=dict.fromkeys([*names, *training.lost], cause_of(error)))

        def reply() -> CloudpickleWrapper:
            del vars(env)[_REPLY]
            return CloudpickleWrapper(training)

        vars(env)[_REPLY] = reply
        return True


def _read(env: Any) -> Training:
    """The Gymnasium wrappers, single or vector, of an environment."""
    base, *layers = chain(env)
    training = Training(spec=base.spec, render_mode=base.render_mode)
    stages = training.wrappers
    for depth, layer in enumerate(layers):
        is_vector = isinstance(layer, VectorWrapper)
        prefix = "single_" * is_vector
        if isinstance(layer, JoiningInstances):
            training.extended, stages = getattr(layer, f"{prefix}observation_space"), training.outer
            continue
        if _watches(layer) or isinstance(layer, Wiping):
            continue
        wrap: Wrap | None
        if type(layer) in (History, vector.History):
            is_wiped = layer._wiped or any(isinstance(each, Wiping) for each in layers[depth:])
            wrap = partial(_history, spans=layer._summary.spans.tolist(), is_wiped=is_wiped)
        else:
            frozen = {name: False for name in ("_update_running_mean",) if name in vars(layer)}
            wrap = _copy(layer, training, **frozen)
            if wrap and is_vector:
                wrap = partial(FirstLane, wrap=wrap, width=layer.num_envs)
        if wrap:
            spaces = (
                getattr(inner(layer), f"{prefix}{s}_space") for s in ("observation", "action")
            )
            stages.append(Stage(type(layer).__name__, wrap, *spaces))
    return training


def _copy(layer: Any, training: Training, /, **changes: Any) -> Copy | None:
    try:
        return Copy(layer, **changes)
    except Exception as error:  # a user's attribute may raise anything
        training.lost[type(layer).__name__] = cause_of(error)
        return None


def _watches(layer: Any) -> bool:
    cls = type(layer)
    return cls.__name__ in _WATCHERS.get(cls.__module__.partition(".")[0], "").split()


def _history(env: Any, spans: list[int], is_wiped: bool) -> History:
    history = History(env, spans)
    history._wiped = is_wiped  # the model never saw a summary
    return history


def _for_lanes(layer: Any, width: int) -> dict[str, Any]:
    """What to change in a ``VecEnv`` wrapper's copy."""
    changes: dict[str, Any] = {"num_envs": width, "reset_infos": [{}] * width}
    if isinstance(layer, VecNormalize):
        changes |= {"training": False, "returns": np.zeros(width), "old_obs": None}
    if isinstance(layer, VecFrameStack):
        own = layer.stacked_obs
        changes["stacked_obs"] = StackedObservations(
            width, own.n_stack, own.observation_space, _order(own)
        )
    return changes


def _order(stacked: Any) -> Any:
    if parts := getattr(stacked, "sub_stacked_observations", None):
        return {key: _order(part) for key, part in parts.items()}
    return "first" if stacked.channels_first else "last"
