"""What a remedy is, and how a learner holds the state of its remedies."""

import copy
from collections.abc import Sequence
from numbers import Number
from pathlib import PurePath
from types import BuiltinFunctionType, FunctionType, NoneType
from typing import Any

import numpy as np
import torch

from clenvs.agents.neural.networks import Networks
from clenvs.agents.neural.update import Update
from clenvs.core.config.errors import ConfigError

#: What an attribute may be, if it is no state. Nothing can be learned in these.
_VALUES = NoneType, Number, np.generic, str, bytes, tuple, frozenset, PurePath
_SETTINGS = *_VALUES, type, FunctionType, BuiltinFunctionType, torch.device, torch.dtype


class Remedy:
    """A part that is added to a learner. Its constructor takes its settings.

    Its state is the tensors, and lists of tensors, that ``start`` sets as attributes. Each has a
    row for each world, and is part of the learner's memory. Within the other hooks it has a row
    for each world of the update.
    """

    def start(self, networks: Networks) -> None:
        """Set up the state, given the new ``weights`` and ``biases`` of all worlds."""

    def before_update(self, update: Update) -> None:
        """Called once new steps are in, before anything is learned from them."""

    def before_step(self, update: Update) -> None:
        """Called before each step of the optimiser, to change ``update.gradients`` in place."""

    def after_update(self, update: Update) -> None:
        """Called after the last step on the new steps."""


class Remedies:
    """A learner's remedies. Their state is kept among its networks, and so goes where those go."""

    def __init__(self) -> None:
        #: Each remedy, and for each of its attributes, the key and whether it is a list.
        self._held: list[tuple[Remedy, dict[str, tuple[str, bool]]]] = []

    def add(self, remedy: Remedy, networks: Networks) -> None:
        """Start a remedy, and move its state into ``networks``."""
        remedy, keys, worlds = copy.deepcopy(remedy), {}, len(networks["weights"][0])
        remedy.start(networks)
        for name, value in list(vars(remedy).items()):
            tensors = value if isinstance(value, list) else [value]
            if tensors and all(torch.is_tensor(t) and t.shape[:1] == (worlds,) for t in tensors):
                key = f"{len(self._held)}.{name}" if name in networks else name
                keys[name], networks[key] = (key, isinstance(value, list)), list(tensors)
                delattr(remedy, name)
            elif not isinstance(value, _SETTINGS):
                raise _not_state(remedy, name)
        self._held.append((remedy, keys))

    def run(self, hook: str, update: Update) -> None:
        """Call a hook of each remedy that has it, with the state of the update's worlds."""
        for remedy, keys in self._held:
            if getattr(type(remedy), hook) is getattr(Remedy, hook):
                continue
            bound, networks = copy.copy(remedy), update.networks
            for name, (key, is_list) in keys.items():
                setattr(bound, name, list(networks[key]) if is_list else networks[key][0])
            getattr(bound, hook)(update)
            for name, value in vars(bound).items():
                if name in keys:
                    key, is_list = keys[name]
                    _assign(networks[key], value if is_list else [value], remedy, name)
                elif name not in vars(remedy) or value is not vars(remedy)[name]:
                    raise _not_state(remedy, name)

    def has(self, hook: str) -> bool:
        """Whether any remedy has a hook."""
        return any(getattr(type(each), hook) is not getattr(Remedy, hook) for each, _ in self._held)


def _assign(state: list[torch.Tensor], values: Sequence[Any], remedy: Remedy, name: str) -> None:
    """Copy in what a hook has assigned, which may be a view of the weights."""
    if [getattr(value, "shape", None) for value in values] != [each.shape for each in state]:
        raise ConfigError(f"{type(remedy).__name__}.{name} must keep the shape that start gave it")
    for tensor, value in zip(state, values, strict=True):
        if value is not tensor:
            tensor.copy_(value)


def _not_state(remedy: Remedy, name: str) -> ConfigError:
    return ConfigError(
        f"{type(remedy).__name__}.{name} would be shared by all worlds, and never wiped: in start, "
        "make it a tensor with a row for each world, or if it is a setting, a number or a tuple"
    )
