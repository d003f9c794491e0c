"""Looks down a chain of wrappers, for the clock at its end and for memory along the way."""

from collections.abc import Iterator
from typing import Any

import gymnasium as gym

from clenvs.core.clock import Clock
from clenvs.core.errors import ConfigError


def require_single(env: Any, wrapper: str) -> None:
    """Refuse anything but a single Gymnasium environment, and say where the right wrapper is."""
    if not isinstance(env, gym.Env):
        raise ConfigError(
            f"clenvs.wrappers.{wrapper} takes a single environment, not {type(env).__name__}: "
            "see clenvs.wrappers.vector and clenvs.wrappers.pettingzoo"
        )


def clocks_of(env: Any) -> list[Clock]:
    """The clock of an environment of ours, or those of a ``SyncVectorEnv``'s members."""
    base = env.unwrapped
    if "envs" in vars(base):
        return [clock for member in base.envs for clock in clocks_of(member)]
    clock = getattr(base, "clock", None)
    if not isinstance(clock, Clock):
        raise ConfigError(
            f"{type(base).__name__} has no world or schedule within reach: use an environment of "
            "clenvs, and under AsyncVectorEnv wrap each member instead"
        )
    return [clock]


def layers(env: Any) -> Iterator[Any]:
    """The wrappers around an environment, outermost first."""
    while env is not env.unwrapped:
        yield env
        env = env.env


def remembering(env: Any) -> Iterator[Any]:
    """The wrappers that carry memory across instances, which have ``snapshot`` and ``restore``."""
    for wrapper in layers(env):
        if hasattr(type(wrapper), "snapshot") and hasattr(type(wrapper), "restore"):
            yield wrapper


def is_wiped(env: Any) -> bool:
    """Whether ``StatelessReset`` lies within, so that a wrapper outside must keep nothing."""
    members = vars(env.unwrapped).get("envs", [])
    within = any(isinstance(vars(wrapper).get("_wipe"), Wipe) for wrapper in layers(env))
    return within or any(map(is_wiped, members))


def require_instances(env: Any, wrapper: str) -> None:
    """Refuse an environment whose episodes are whole lifetimes."""
    if any(hasattr(type(each), "joins_instances") for each in layers(env)):
        raise ConfigError(f"{wrapper} must see each instance end: put it inside LifetimeEpisode")


class Wipe:
    """Puts agents, and the remembering wrappers of an environment, back as they were.

    With no agent there is nothing to wipe but those wrappers, and every instance comes from a
    fresh world instead.
    """

    def __init__(self, env: Any, agents: list[Any]) -> None:
        for agent in agents:
            if not all(callable(getattr(agent, name, None)) for name in ("snapshot", "restore")):
                raise ConfigError(f"{type(agent).__name__} needs the methods snapshot and restore")
            if isinstance(agent, type):
                raise ConfigError(f"StatelessReset takes an agent, not the class {agent.__name__}")
        if agents or any(remembering(env)):
            require_instances(env, "StatelessReset")
        if any(any(remembering(member)) for member in vars(env.unwrapped).get("envs", [])):
            raise ConfigError(
                "StatelessReset can't wipe the wrappers of a vector's members: wrap each member "
                "in it, or use the wrappers of clenvs.wrappers.vector"
            )
        if not agents:
            for clock in clocks_of(env):
                clock.world = "fresh"
        self._states = [(holder, holder.snapshot()) for holder in [*agents, *remembering(env)]]

    def __call__(self, *lanes: Any) -> None:
        for holder, state in self._states:
            holder.restore(state, *lanes)
