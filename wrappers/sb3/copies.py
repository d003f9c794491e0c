"""Copies a wrapper without the environment inside it."""

import io
import pickle
import random
from collections import Counter
from collections.abc import Iterable
from typing import Any, Self

import cloudpickle
import gymnasium as gym
import numpy as np
from gymnasium.vector import VectorWrapper
from stable_baselines3.common.vec_env import VecEnvWrapper

_NOT_ITS_OWN = ("env", "venv", "class_attributes", "_cached_spec")
_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)


class Copy:
    """A wrapper as it is now. Called with an environment, it puts a new one like it around that.

    Few wrappers record their arguments, and none its running statistics, so the attributes are
    copied. A deep copy would leave a lambda with the original's generator or environment.
    """

    def __init__(self, wrapper: Any, /, **changes: Any) -> None:
        self.cls = type(wrapper)
        # Loading a class by value would rewrite its methods.
        self._data, self._classes = _pickled(wrapper, changes, (type,))

    def __call__(self, env: Any) -> Any:
        wrapper = object.__new__(self.cls)
        if isinstance(wrapper, VecEnvWrapper):
            VecEnvWrapper.__init__(wrapper, env)
        else:
            vars(wrapper).update(env=env, _cached_spec=None)
        self.restore(wrapper)
        return wrapper

    def restore(self, wrapper: Any) -> None:
        """Give a wrapper of this class these attributes, and no others."""
        places = _places(wrapper)

        def persistent_load(key: Any) -> Any:
            return self._classes[key] if isinstance(key, int) else places.get(key, inner(wrapper))

        own = _Unpickler(io.BytesIO(self._data), persistent_load).load()
        for name in vars(wrapper).keys() - set(_NOT_ITS_OWN):
            del vars(wrapper)[name]
        vars(wrapper).update(own)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self


def generators(wrappers: Iterable[Any]) -> list[Any]:
    """The random generators that wrappers hold, at any depth and in their lambdas too."""
    held = (each for layer in wrappers for each in _pickled(layer, {}, (type, *_GENERATORS))[1])
    return [each for each in held if not isinstance(each, type)]


def reseed(generators: list[Any], rng: np.random.Generator) -> None:
    """Give generators new luck. Were it wiped like memory, each instance would have the same."""
    for generator in generators:
        seed = int(rng.integers(2**32))
        if isinstance(generator, np.random.Generator):
            generator.bit_generator.state = type(generator.bit_generator)(seed).state
        else:
            generator.seed(seed)


def inner(wrapper: Any) -> Any:
    """What a wrapper of any kind wraps. None for an environment."""
    if isinstance(wrapper, VecEnvWrapper):
        return wrapper.venv
    return wrapper.env if isinstance(wrapper, gym.Wrapper | VectorWrapper) else None


def chain(env: Any) -> list[Any]:
    """An environment, and then its wrappers from the innermost on."""
    return [env] if inner(env) is None else [*chain(inner(env)), env]


def _pickled(wrapper: Any, changes: Any, apart: tuple[type, ...]) -> tuple[bytes, list[Any]]:
    """A wrapper's attributes, and the objects of the types that are kept ``apart`` from them."""
    places, kept = {id(part): place for place, part in _places(wrapper).items()}, list[Any]()

    def persistent_id(value: Any) -> Any:
        if isinstance(value, apart):
            kept.append(value)
            return len(kept) - 1
        return places.get(id(value))

    own = {name: value for name, value in vars(wrapper).items() if name not in _NOT_ITS_OWN}
    stream = io.BytesIO()
    _Pickler(stream, persistent_id).dump(own | changes)
    return stream.getvalue(), kept


def _places(wrapper: Any) -> dict[str, Any]:
    """What a wrapper may refer to within itself, by names that hold in another chain."""
    base, *layers = chain(wrapper)
    places = {name: vars(base)[name] for name in ("clock", "lanes") if name in vars(base)}
    counts = Counter[str]()
    for layer in layers[:-1]:
        counts[name := type(layer).__name__] += 1
        places[f"{name} {counts[name]}"] = layer
    return {**places, "base": base, "self": wrapper}


class _Pickler(cloudpickle.Pickler):
    def __init__(self, stream: io.BytesIO, key_of: Any) -> None:
        super().__init__(stream)
        self._key_of = key_of

    def persistent_id(self, value: Any) -> Any:
        return self._key_of(value)


class _Unpickler(pickle.Unpickler):
    def __init__(self, stream: io.BytesIO, value_of: Any) -> None:
        super().__init__(stream)
        self._value_of = value_of

    def persistent_load(self, key: Any) -> Any:
        return self._value_of(key)
