"""A native ``VecEnv`` for stable-baselines3."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from stable_baselines3.common.vec_env import VecEnv

from clenvs.core.batches import Array, Batch, Info, take
from clenvs.core.config import checks, registry
from clenvs.core.config.errors import ConfigError, IncompatibleError
from clenvs.wrappers.chain import layers


def make_vec_env(
    id: str,
    n_envs: int = 1,
    *,
    seed: int | None = None,
    wrappers: Sequence[Callable[[Any], Any]] = (),
    **env_kwargs: Any,
) -> "NativeVecEnv":
    """``n_envs`` lanes of an id, stepped by its batched rules. Lane i is seeded ``seed + i``.

    A model's own seed takes the place of ``seed``, so pin a world with ``world=``. ``wrappers``
    are vector wrappers, such as those of ``clenvs.wrappers.vector``, innermost first.
    """
    if "autoreset_mode" in env_kwargs:
        raise ConfigError("a VecEnv always resets in the same step, and takes no autoreset_mode")
    id, n_envs = registry.resolve_id(id), checks.whole("n_envs", n_envs, 1)
    envs: Any = gym.make_vec(id, n_envs, autoreset_mode=AutoresetMode.DISABLED, **env_kwargs)
    if envs.single_action_space.shape is None:
        envs.close()
        raise IncompatibleError(f"stable-baselines3 can't play {id}, which is in text")
    for wrapper in [wrappers] if callable(wrappers) else wrappers:
        envs = wrapper(envs)
    native = NativeVecEnv(envs)
    if seed is not None:
        native.seed(checks.whole("seed", seed))
    return native


class NativeVecEnv(VecEnv):
    """Adapts a native vector environment whose autoreset is disabled.

    A finished lane's info has ``"episode"``, as ``Monitor`` gives it, so rewards are logged.
    """

    def __init__(self, vector: VectorEnv[Any, Any, Any]) -> None:
        self.vector = vector
        super().__init__(
            vector.num_envs, vector.single_observation_space, vector.single_action_space
        )
        self._returns, self._lengths = np.zeros(self.num_envs), np.zeros(self.num_envs, np.int64)
        self._since = time.time()
        #: The observations last handed out, and which of them began an episode.
        self.latest: tuple[Batch, Array] | None = None

    def reset(self) -> Any:
        if any(options != self._options[0] for options in self._options):
            raise ConfigError("every lane of a native VecEnv takes the same reset options")
        seeds: Any = None if all(seed is None for seed in self._seeds) else self._seeds
        observations, info = self.vector.reset(seed=seeds, options=self._options[0] or None)
        self._reset_seeds()
        self._reset_options()
        self._returns[:] = self._lengths[:] = 0
        self.reset_infos = _by_lane(info)
        self.latest = observations, np.ones(self.num_envs, bool)
        return observations

    def step_async(self, actions: Array) -> None:
        self._actions = actions

    def step_wait(self) -> Any:
        observations, rewards, terminated, truncated, info = self.vector.step(self._actions)
        done, infos = terminated | truncated, _by_lane(info)
        self._returns += rewards
        self._lengths += 1
        for own, cut in zip(infos, (truncated & ~terminated).tolist(), strict=True):
            own["TimeLimit.truncated"] = cut
        if done.any():
            lanes, seconds = np.flatnonzero(done), time.time() - self._since
            last = observations
            observations, first = self.vector.reset(options={"reset_mask": done})
            totals = self._returns[lanes].tolist(), self._lengths[lanes].tolist()
            for lane, total, length, start in zip(
                lanes.tolist(), *totals, _by_lane(take(first, lanes)), strict=True
            ):
                infos[lane]["terminal_observation"] = take(last, lane)
                infos[lane]["episode"] = {"r": total, "l": length, "t": seconds}
                self.reset_infos[lane] = start
            self._returns[lanes] = self._lengths[lanes] = 0
        self.latest = observations, done
        return observations, rewards.astype(np.float32), done, infos

    def close(self) -> None:
        self.vector.close()

    def get_images(self) -> Sequence[Array | None]:
        pictures: Any = self.vector.render()
        return list(pictures or [None] * self.num_envs)

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self._holder(attr_name), attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        if len(set(self._get_indices(indices))) < self.num_envs:
            raise ConfigError("the lanes of a native VecEnv share their attributes: set all")
        known = self.has_attr(attr_name)
        setattr(self._holder(attr_name) if known else self.vector, attr_name, value)

    def env_method(self, method_name: str, *args: Any, indices: Any = None, **kwargs: Any) -> Any:
        lanes = list(self._get_indices(indices))
        method = getattr(self._holder(method_name), method_name)
        if method_name in self.get_attr("lanes", 0)[0].domain.exposed:
            return [method(lane, *args, **kwargs) for lane in lanes]
        if method_name not in ("action_masks", "truth", "render"):
            raise ConfigError(f"a native VecEnv can't call {method_name} lane by lane")
        batch = method()
        return [take(batch, lane) for lane in lanes]

    def env_is_wrapped(self, wrapper_class: type, indices: Any = None) -> list[bool]:
        monitors = wrapper_class.__name__ == "Monitor"  # we do its work
        wrapped = monitors or any(isinstance(each, wrapper_class) for each in layers(self.vector))
        return [wrapped for _ in self._get_indices(indices)]

    def _holder(self, name: str) -> Any:
        for holder in [*layers(self.vector), self.vector.unwrapped]:
            if hasattr(holder, name):
                return holder
        raise AttributeError(f"the environment has no attribute {name!r}")


def _by_lane(info: Info) -> list[Info]:
    """One info a lane, built a key at a time, which is several times faster than by lane."""
    infos: list[Info] = [{} for _ in info["instance"]]
    for key, rows in info.items():
        if key.startswith("_"):
            continue
        if isinstance(rows, dict):
            column = [take(rows, lane) for lane in range(len(infos))]
        else:
            column = rows.tolist() if rows.ndim == 1 else list(rows)
        present = info.get(f"_{key}")
        if present is None or present.all():
            for own, value in zip(infos, column, strict=True):
                own[key] = value
        else:
            for lane in np.flatnonzero(present).tolist():
                infos[lane][key] = column[lane]
    return infos
