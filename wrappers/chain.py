"""Looks down a chain of wrappers, for the clock at its end and for memory along the way."""

from collections.abc import Iterator
from typing import Any, Protocol, runtime_checkable

import gymnasium as gym
from gymnasium.vector import SyncVectorEnv

from clenvs.core.agent.outside import covering_restore, covering_snapshot
from clenvs.core.config.errors import ConfigError
from clenvs.core.env.clock import Clock, Scheduled


@runtime_checkable
class Remembering(Protocol):
    """An agent, or a wrapper that carries memory across instances."""

    def snapshot(self) -> Any: ...
    def restore(self, state: Any) -> None: ...


class Wiping:
    """The base of the wrappers that leave nothing to carry from one instance to the next."""


class JoiningInstances:
    """The base of the wrappers whose episode is a whole lifetime."""

    #: For users' programs to ask. Our own wrappers go by the class.
    joins_instances = True


def is_env(value: Any) -> bool:
    """Whether a value is an environment of any kind, with or without wrappers."""
    return hasattr(value, "unwrapped")


def require_single(env: Any, wrapper: str) -> None:
    """Refuse anything but a single Gymnasium environment, and say where the right wrapper is."""
    if not isinstance(env, gym.Env):
        raise ConfigError(
            f"clenvs.wrappers.{wrapper} takes a single environment, not {type(env).__name__}: "
            "see clenvs.wrappers.vector and clenvs.wrappers.pettingzoo"
        )


def members(env: Any) -> list[Any]:
    """The single environments at the bottom of a ``SyncVectorEnv``. Others have none in reach."""
    return env.unwrapped.envs if isinstance(env.unwrapped, SyncVectorEnv) else []


def first_unwrapped(env: Any) -> Any:
    """The environment within all wrappers; of a ``SyncVectorEnv``, within its first member's."""
    return (members(env) or [env])[0].unwrapped


def clocks_of(env: Any) -> list[Clock]:
    """The clock of an environment of ours, or those of a ``SyncVectorEnv``'s members."""
    if inner := members(env):
        return [clock for member in inner for clock in clocks_of(member)]
    base = env.unwrapped
    if not (isinstance(base, Scheduled) and isinstance(base.clock, Clock)):
        raise ConfigError(
            f"{type(base).__name__} has no world or schedule within reach: use an environment of "
            "clenvs, and under AsyncVectorEnv wrap each member instead"
        )
    return [base.clock]


def layers(env: Any) -> Iterator[Any]:
    """The wrappers around an environment, outermost first."""
    while env is not env.unwrapped:
        yield env
        env = env.env


def remembering(env: Any) -> list[Any]:
    """The wrappers that are ``Remembering`` themselves, not by passing on another's methods."""
    return [wrapper for wrapper in layers(env) if issubclass(type(wrapper), Remembering)]


def is_wiped(env: Any) -> bool:
    """Whether ``StatelessReset`` lies within, so that a wrapper outside must keep nothing."""
    within = any(isinstance(wrapper, Wiping) for wrapper in layers(env))
    return within or any(map(is_wiped, members(env)))


def require_instances(env: Any, wrapper: str) -> None:
    """Refuse an environment whose episodes are whole lifetimes."""
    if any(isinstance(each, JoiningInstances) for each in layers(env)):
        raise ConfigError(f"{wrapper} must see each instance end: put it inside LifetimeEpisode")


class Wipe:
    """Puts agents, and the remembering wrappers of an environment, back as they were.

    With no agent there is nothing to wipe but those wrappers, and every instance comes from a
    fresh world instead.
    """

    def __init__(self, env: Any, agents: list[Any]) -> None:
        for agent in agents:
            # From Python 3.12, isinstance misses the methods that a proxy passes on.
            if not (hasattr(agent, "snapshot") and hasattr(agent, "restore")):
                raise ConfigError(f"{type(agent).__name__} needs the methods snapshot and restore")
            if isinstance(agent, type):
                raise ConfigError(f"StatelessReset takes an agent, not the class {agent.__name__}")
        if agents or remembering(env):
            require_instances(env, "StatelessReset")
        if any(map(remembering, members(env))):
            raise ConfigError(
                "StatelessReset can't wipe the wrappers of a vector's members: wrap each member "
                "in it, or use the wrappers of clenvs.wrappers.vector"
            )
        if not agents:
            for clock in clocks_of(env):
                clock.world = "fresh"
        self._states = [(each, covering_snapshot(each)) for each in [*agents, *remembering(env)]]

    def __call__(self, *lanes: Any) -> None:
        for holder, state in self._states:
            covering_restore(holder, state, *lanes)
