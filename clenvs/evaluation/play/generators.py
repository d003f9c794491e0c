"""The generators that an agent may draw from, and that neither rekeying nor restoring sets."""

import random
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from clenvs.core.agent.adapters import Ensemble, SingleAgent
from clenvs.core.agent.base import Agent, BatchAgent
from clenvs.core.agent.worlds import WorldAgent

#: By a name that holds in another process too. A lane's own generator has the lane in its name.
States = dict[tuple[int | None, str], Any]

_Access = tuple[Callable[[], Any], Callable[[Any], Any]]  # reads a state, and sets one
_KINDS = np.random.Generator, random.Random, np.random.RandomState
#: They hold no generator, and are most of what there would be to search.
_BASES = {*Agent.__mro__, *BatchAgent.__mro__}


def states(agent: BatchAgent) -> States:
    """Those of the libraries, the action spaces, ``not_memory``, the class and its module."""
    return {name: read() for name, (read, _) in _outside(agent).items()}


def rewind(agent: BatchAgent, to: States) -> None:
    """Set the generators as they were."""
    for name, (_, write) in _outside(agent).items():
        if name in to:
            write(to[name])


def is_generator(value: Any) -> bool:
    return _access(value) is not None


def _outside(batch: BatchAgent) -> dict[tuple[int | None, str], _Access]:
    agents: list[Any] = batch.members if isinstance(batch, Ensemble) else [batch]
    agents = [each.batch if isinstance(each, SingleAgent | WorldAgent) else each for each in agents]
    found: dict[tuple[int | None, str], _Access | None] = {
        (None, "random"): (random.getstate, random.setstate),
        (None, "numpy"): (partial(np.random.get_state, legacy=False), _set_numpys),
    }
    if torch := sys.modules.get("torch"):
        found[None, "torch"] = torch.get_rng_state, torch.set_rng_state
        if torch.cuda.is_initialized():
            found[None, "cuda"] = torch.cuda.get_rng_state_all, torch.cuda.set_rng_state_all
    kinds = (*_KINDS, torch.Generator) if torch else _KINDS
    for cls in type(agents[0]).__mro__:
        if cls in _BASES:
            continue
        functions = (each for each in vars(cls).values() if hasattr(each, "__globals__"))
        for scope in (vars(cls), getattr(next(functions, None), "__globals__", {})):
            for name, value in scope.items():
                if isinstance(value, kinds):
                    found[None, f"{cls.__name__}.{name}"] = _access(value)
    for lane, agent in enumerate(agents):
        owner = lane if len(agents) > 1 else None
        found[owner, "action_space"] = _access(agent.action_space.np_random)
        found |= {(owner, name): _access(vars(agent).get(name)) for name in agent.not_memory}
    return {name: access for name, access in found.items() if access}


def _set_numpys(state: Any) -> None:
    if state["bit_generator"] == "MT19937":  # it reads a list several times as fast as an array
        state = {**state, "state": {**state["state"], "key": state["state"]["key"].tolist()}}
    np.random.set_state(state)  # noqa: NPY002


def _access(value: Any) -> _Access | None:
    if isinstance(value, np.random.Generator):
        bits = value.bit_generator
        return partial(getattr, bits, "state"), partial(setattr, bits, "state")
    if type(value) is random.Random:
        return value.getstate, value.setstate
    if isinstance(value, np.random.RandomState):
        return partial(value.get_state, legacy=False), value.set_state
    if (torch := sys.modules.get("torch")) and type(value) is torch.Generator:
        return value.get_state, value.set_state
    return None
