"""Finds a learner whose numbers are no longer finite."""

import sys
from collections import deque
from collections.abc import Iterator, Mapping
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from clenvs.core.batches import Array

#: What every such finding says. A store keeps a finding's text alone.
DIVERGED = "may have diverged"

_LEAVES = (int, float, str, bytes, np.ndarray, np.generic, type, ModuleType, FunctionType)


def of_logs(agent: str, name: str, firsts: Mapping[int, int]) -> str:
    """The finding for a logged value. ``firsts`` has the first bad instance of each bad world."""
    places = [f"world {seed}, instance {instance}" for seed, instance in sorted(firsts.items())]
    return f"{agent} {DIVERGED}: the {name} that it logged was not finite in {_listed(places)}"


def of_weights(agent: str, authors: list[tuple[Any, Array]], seeds: Array) -> list[str]:
    """The finding for PyTorch weights, if there is one. ``authors`` are as a ``Logbook``'s."""
    if not (torch := sys.modules.get("torch")):
        return []
    bad: set[int] = set()
    seen: set[int] = set()
    for author, worlds in authors:
        for weight in _weights(author, torch.Tensor, seen):
            if not (finite := torch.isfinite(weight)).all():
                by_learner = weight.shape[:1] == worlds.shape
                rows = finite.reshape(len(worlds), -1).all(1).tolist() if by_learner else False
                bad.update(seeds[worlds[(worlds >= 0) & np.logical_not(rows)]].tolist())
    places = _listed([f"world {seed}" for seed in sorted(bad)])
    finding = f"{agent} {DIVERGED}: its weights were not finite when the lifetime ended in {places}"
    return [finding] if bad else []


def _weights(root: Any, tensor: type, seen: set[int]) -> Iterator[Any]:
    """The trainable tensors within reach of an object's attributes."""
    waiting = [root]
    while waiting:
        value = waiting.pop()
        if isinstance(value, _LEAVES) or id(value) in seen:
            continue
        seen.add(id(value))
        if isinstance(value, tensor):
            weight: Any = value
            if weight.requires_grad and weight.is_leaf and not _lacks_values(weight):
                yield weight
        elif isinstance(value, dict):
            waiting += value.values()
        elif isinstance(value, list | tuple | deque):
            waiting += value
        elif isinstance(attributes := getattr(value, "__dict__", None), dict):
            waiting += attributes.values()


def _lacks_values(weight: Any) -> bool:
    """A lazy layer that never ran has none, nor has an offloaded one."""
    return sys.modules["torch"].nn.parameter.is_lazy(weight) or weight.is_meta or weight.is_sparse


def _listed(places: list[str], most: int = 4) -> str:
    more = f"; and {len(places) - most} more" if len(places) > most else ""
    return "; ".join(places[:most]) + more
