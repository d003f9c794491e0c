"""The agents that come with clenvs. Each is registered by name in ``clenvs.catalog``."""

from typing import TYPE_CHECKING, Any

from clenvs.core.loading import load

if TYPE_CHECKING:
    from clenvs.agents.rl.sb3_agent import SB3Agent as SB3Agent
    from clenvs.agents.scripted.random import Random as Random

#: Imported on first use, since some need an extra.
_HOMES = {"Random": "scripted.random", "SB3Agent": "rl.sb3_agent"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'clenvs.agents' has no attribute {name!r}")
    return load(f"clenvs.agents.{_HOMES[name]}:{name}")
