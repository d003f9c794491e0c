"""What a remedy is, and how a learner holds the state of its remedies."""

import copy
import operator
from collections.abc import Sequence
from numbers import Number
from pathlib import PurePath
from types import BuiltinFunctionType, FunctionType, NoneType
from typing import Any, ClassVar

import numpy as np
import torch

from clenvs.agents.neural.networks import PLAYING, Networks
from clenvs.agents.neural.update import Update
from clenvs.core.config.errors import ConfigError

#: What an attribute may be, if it is no state. Nothing can be learned in these.
_VALUES = NoneType, Number, np.generic, str, bytes, PurePath
_SETTINGS = *_VALUES, type, FunctionType, BuiltinFunctionType, torch.device, torch.dtype


class Remedy:
    """A part that is added to a learner. Its constructor takes its settings.

    Its state is the tensors, and lists of tensors, that ``start`` sets as attributes. Each has a
    row for each world, and is part of the learner's memory. Within the other hooks it has a row
    for each world of the update.
    """

    #: True in a class whose hooks take ``update.number`` and the draws as tensors too, and neither
    #: read a value back nor branch on one. It does not pass to a subclass.
    stays_on_device: ClassVar[bool] = False

    def start(self, networks: Networks) -> None:
        """Set up the state. It is called once, before any update.

        ``networks["weights"]`` has a tensor for each layer, as worlds by inputs by outputs, and
        ``networks["biases"]`` has one as worlds by 1 by outputs.
        """

    def before_update(self, update: Update) -> None:
        """Called with an ``Update`` when a rollout is complete, before any learning from it."""

    def before_step(self, update: Update) -> None:
        """Called before each step of the optimiser, to change ``update.gradients``."""

    def after_update(self, update: Update) -> None:
        """Called after the optimiser's last step on a rollout."""


class Remedies:
    """A learner's remedies. Their state is kept among its networks, and so goes where those go."""

    def __init__(self) -> None:
        #: Each remedy, and for each attribute that is its state, the key and the container's type.
        self._held: list[tuple[Remedy, dict[str, tuple[str, type | None]]]] = []

    def add(self, remedy: Remedy, networks: Networks) -> None:
        """Start a remedy, and move its state into ``networks``."""
        remedy, keys, worlds = copy.deepcopy(remedy), {}, len(networks["weights"][0])
        remedy.start(networks)
        for name, value in list(vars(remedy).items()):
            kind = type(value) if type(value) in (list, tuple) else None
            tensors = value if kind else [value]
            if tensors and all(torch.is_tensor(t) and t.shape[:1] == (worlds,) for t in tensors):
                key = f"{len(self._held)}.{name}" if name in (*networks, *PLAYING) else name
                keys[name], networks[key] = (key, kind), [each.detach() for each in tensors]
                delattr(remedy, name)
            elif not _is_setting(value):
                raise _not_state(remedy, name)
        self._held.append((remedy, keys))

    def run(self, hook: str, update: Update) -> None:
        """Call a hook of each remedy that has it, with the state of the update's worlds.

        What it assigns, to its state or in place of a layer or a gradient, is copied in.
        """
        for remedy, keys in self._held:
            if getattr(type(remedy), hook) is getattr(Remedy, hook):
                continue
            bound, networks, gradients = copy.copy(remedy), update.networks, update.gradients
            for name, (key, kind) in keys.items():
                setattr(bound, name, kind(networks[key]) if kind else networks[key][0])
            layers = {name: networks[name] for name in ("weights", "biases")}
            networks |= {name: list(tensors) for name, tensors in layers.items()}
            update.gradients = list(gradients)
            getattr(bound, hook)(update)

            _assign(gradients, update.gradients, remedy, "the gradients")
            for name, tensors in layers.items():
                _assign(tensors, networks[name], remedy, f"the {name}")
            networks |= layers
            update.gradients = gradients
            for name, value in vars(bound).items():
                if name in keys:
                    key, kind = keys[name]
                    _assign(networks[key], value if kind else [value], remedy, name)
                elif name not in vars(remedy) or value is not vars(remedy)[name]:
                    raise _not_state(remedy, name)

    def host_only(self) -> str | None:
        """Why a learner with these remedies can't stay on a device, unless it can."""
        for cls in (type(remedy) for remedy, _ in self._held):
            if not vars(cls).get("stays_on_device"):
                return f"the remedy {cls.__name__} does not say stays_on_device = True"
        return None

    def has(self, hook: str) -> bool:
        """Whether any remedy has a hook."""
        return any(getattr(type(each), hook) is not getattr(Remedy, hook) for each, _ in self._held)


def _assign(own: Sequence[torch.Tensor], values: Sequence[Any], remedy: Remedy, name: str) -> None:
    if len(values) == len(own) and all(map(operator.is_, values, own)):
        return
    if [getattr(value, "shape", None) for value in values] != [each.shape for each in own]:
        raise ConfigError(f"in {type(remedy).__name__}, {name} must keep the same shape")
    for tensor, value in zip(own, values, strict=True):
        tensor.copy_(value.detach())


def _is_setting(value: Any) -> bool:
    if isinstance(value, tuple | frozenset):
        return all(map(_is_setting, value))
    return isinstance(value, _SETTINGS)


def _not_state(remedy: Remedy, name: str) -> ConfigError:
    return ConfigError(
        f"{type(remedy).__name__}.{name} would be shared by all worlds, and never wiped: in start, "
        "make it a tensor with a row for each world, or if it is a setting, a number or a tuple"
    )
