"""The agents that come with clenvs. Each is registered by name in ``clenvs.catalog``."""

from typing import TYPE_CHECKING, Any

from clenvs import moved
from clenvs.core.config.loading import load

if TYPE_CHECKING:
    from clenvs.agents.neural.remedies.base import Remedy as Remedy
    from clenvs.agents.rl.sb3.agent import SB3Agent as SB3Agent
    from clenvs.agents.scripted.random import Random as Random

#: Imported on first use, since some need an extra.
_HOMES = {"Random": "scripted.random", "Remedy": "neural.remedies.base", "SB3Agent": "rl.sb3.agent"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        return moved.forwarding(__name__)(name)
    return load(f"clenvs.agents.{_HOMES[name]}:{name}")
