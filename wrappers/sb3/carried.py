"""Puts a training's wrappers around an evaluation's environment, where the wipe reaches them."""

import copy
import warnings
from collections.abc import Iterable
from typing import Any, Self

import gymnasium as gym
import numpy as np
from gymnasium import Space, spaces

from clenvs.core.batches import Info
from clenvs.wrappers.chain import layers, remembering
from clenvs.wrappers.sb3.copies import Copy, generators, reseed
from clenvs.wrappers.sb3.training import Training

_KEEP = "wrappers=[*SB3Agent(model).wrappers, ...]"


class Carried:
    """Wraps an environment as a training's were."""

    def __init__(self, training: Training) -> None:
        self._training = training

    def __call__(self, env: gym.Env[Any, Any]) -> gym.Env[Any, Any]:
        stages = self._training.wrappers
        if stages and shape_of(env.observation_space) != shape_of(stages[0].observation_space):
            names = ", ".join(stage.name for stage in stages)
            warnings.warn(
                f"the model plays without {names}, which had other observations to wrap in "
                "training: give those that it needs in wrappers=",
                stacklevel=2,
            )
            return env
        env.unwrapped.render_mode = env.unwrapped.render_mode or self._training.render_mode
        env = innermost = _Innermost(env)
        for stage in stages:
            env = stage.wrap(env)
        return _Outermost(env, innermost)


def checked(env: gym.Env[Any, Any], training: Training, is_carried: bool) -> gym.Env[Any, Any]:
    """An environment in the wrappers that a user gave. Warns of the training's that it lacks."""
    present = {type(layer).__name__ for layer in layers(env)}
    warn_of_lost(training, present)
    if is_carried:
        return env
    names = [stage.name for stage in training.wrappers + training.vec if not stage.is_standard]
    missing = [name for name in names if name not in present]
    if missing := missing + [stage.name for stage in training.outer]:
        warnings.warn(
            f"the model trained under {', '.join(missing)}, and the wrappers that you gave take "
            f"their place. Leave wrappers out, or add to the training's: {_KEEP}",
            stacklevel=2,
        )
    return _Snapshotting(env, (layer for layer in layers(env) if type(layer).__name__ in names))


def warn_of_lost(training: Training, present: Iterable[str] = ()) -> None:
    """Name the wrappers that have no copy, unless they are ``present``."""
    for name in sorted(training.lost.keys() - set(present)):
        warnings.warn(
            f"the model plays without {name}, which can't be copied ({training.lost[name]}). If it "
            "changes observations or actions, give it or a Gymnasium wrapper that does the same, "
            "with the others, in wrappers= of evaluate or GainCallback",
            stacklevel=2,
        )


def shape_of(space: Space[Any]) -> Any:
    """A space's shape, or that of each of its keys."""
    if isinstance(space, spaces.Dict):
        return {key: shape_of(part) for key, part in space.items()}
    return space.shape


class _Snapshotting(gym.Wrapper[Any, Any, Any, Any]):
    """Makes memory of the attributes of some wrappers within it."""

    def __init__(self, env: gym.Env[Any, Any], kept: Iterable[Any]) -> None:
        super().__init__(env)
        self._kept = [layer for layer in kept if layer not in remembering(env)]
        self._seed: int | None = None
        #: Those of the copies. A wrapper that was given may share its own with the training.
        self._generators: list[Any] = []

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        self._reseed(seed, options or {})
        return self.env.reset(seed=seed, options=options)

    def snapshot(self) -> Any:
        return [Copy(layer) for layer in self._kept]

    def restore(self, state: Any) -> None:
        for own, layer in zip(state, self._kept, strict=True):
            own.restore(layer)
        self._generators = generators(self._kept)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = memo[id(self)] = object.__new__(type(self))
        vars(twin).update(copy.deepcopy(vars(self), memo))
        # Or a lambda would go on using this one's parts.
        _Snapshotting.restore(twin, _Snapshotting.snapshot(self))
        return twin

    def _reseed(self, seed: int | None, options: dict[str, Any]) -> None:
        """Give the wrappers the luck of an instance that is named."""
        self._seed = self._seed if seed is None else seed
        place = options.get("clenvs.probe", options.get("instance", None if seed is None else 0))
        if self._generators and place is not None:
            reseed(self._generators, np.random.default_rng([self._seed or 0, *np.ravel(place)]))


class _Innermost(gym.Wrapper[Any, Any, Any, Any]):
    """Resets as it was told from outside. A wrapper in between need not pass that on."""

    next_seed: int | None = None
    options: dict[str, Any] | None = None
    is_over = False

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        seed, self.next_seed = self.next_seed, None
        return self.env.reset(seed=seed, options=self.options)

    def step(self, action: Any) -> Any:
        result = self.env.step(action)
        self.is_over = result[2] or result[3]
        return result


class _Outermost(_Snapshotting):
    """The outermost of the carried wrappers. They meet resets as in training, without options."""

    def __init__(self, env: gym.Env[Any, Any], innermost: _Innermost) -> None:
        within = list(layers(env))
        within = within[: within.index(innermost)]
        super().__init__(env, within)
        self._innermost = innermost
        self._masks = any(hasattr(layer, "action_masks") for layer in within)
        self._generators = generators(self._kept)
        #: Whether the wrappers have met this lifetime; and whether they came by it from a snapshot.
        self._started = self._restored = False

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        self._innermost.next_seed, self._innermost.options = seed, options
        self._reseed(seed, options or {})
        # After a wipe they hold what training left in them, which a seeded reset may clear.
        starts = not self._started or (seed is not None and not self._restored)
        self._started, self._restored = True, False
        observation, info = self.env.reset(seed=self._seed if starts else None)
        return observation, self._masked(info)

    def step(self, action: Any) -> Any:
        *result, terminated, truncated, info = self.env.step(action)
        ends = terminated or truncated
        if ends and not self._innermost.is_over:
            warnings.warn(
                "a wrapper of the training ends instances early, so only their starts are scored: "
                "give the others in wrappers=, or carry=False if the model needs none",
                stacklevel=2,
            )
        return *result, terminated, truncated, info if ends else self._masked(info)

    def snapshot(self) -> Any:
        return super().snapshot(), self._started

    def restore(self, state: Any) -> None:
        super().restore(state[0])
        self._started, self._restored = state[1], True

    def close(self) -> None:
        self._innermost.close()  # a copy's own might release what the training still uses

    def _masked(self, info: Info) -> Info:
        if not self._masks:
            return info
        return {**info, "action_mask": np.array(self.get_wrapper_attr("action_masks")(), np.int8)}
