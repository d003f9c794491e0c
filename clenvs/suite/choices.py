"""What a suite asks for: environments, agents, and how to tune those."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from clenvs.core.batches import Array
from clenvs.core.config.errors import ConfigError


@dataclass(frozen=True)
class EnvChoice:
    """An id with its keywords, and how much of it to play."""

    label: str
    id: str
    keywords: dict[str, Any]
    seeds: Array
    probes: int | None = None
    batch_size: int | None = None
    lanes: int = 1
    #: The metric that ranks its agents. Empty for the domain's, and None for what the store has.
    ranked_by: str | None = None

    def __post_init__(self) -> None:
        require_unicode(self.label)


@dataclass(frozen=True)
class AgentChoice:
    """An agent with its keywords."""

    label: str
    name: str
    keywords: dict[str, Any] = field(default_factory=dict)
    #: Those of the keywords that a grid set.
    point: dict[str, Any] = field(default_factory=dict)
    #: What tuning is to choose among. Until it has, the keywords are the first try's.
    tries: tuple["AgentChoice", ...] = ()
    #: For a try: the label of the agent that it is for.
    try_of: str | None = None
    #: For a winner: the label of the one environment that it is for, and how the tries scored.
    env: str | None = None
    tuned: dict[str, Any] | None = None

    def __post_init__(self) -> None:
        require_unicode(self.label)


@dataclass(frozen=True)
class Tuning:
    """The training worlds, and how many of a schedule's first phases a try plays: None for all."""

    seeds: Array
    phases: int | None = None


@dataclass(frozen=True)
class Suite:
    """Every agent on every environment."""

    envs: list[EnvChoice]
    agents: list[AgentChoice]
    #: The user's modules that register domains or agents, by name.
    imports: list[str] = field(default_factory=list)
    #: What to put before an error's message.
    source: str = ""
    tuning: Tuning | None = None
    #: The run's, in seconds. It decides no row.
    time_limit: float | None = None
    #: The agents' keywords that it leaves to the command line, each with how to give it.
    required: dict[str, str] = field(default_factory=dict)


def require_unicode(label: str) -> None:
    """Refuse bytes that the command line couldn't decode: no table can hold them."""
    if any("\ud800" <= character <= "\udfff" for character in label):
        raise ConfigError(f"{label!r} has bytes that are not UTF-8")


@contextmanager
def within(place: str) -> Iterator[None]:
    """Say where in a suite a mistake is."""
    try:
        yield
    except ConfigError as error:
        if not place or str(error).startswith(place):
            raise
        raise type(error)(f"{place}: {error}") from None
