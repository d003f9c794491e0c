"""The registries of environments and agents. They hold names, and import nothing until asked."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import gymnasium as gym

from clenvs.core.config.errors import ConfigError, IncompatibleError, unknown
from clenvs.core.config.loading import entry_of, load_module


class EnvEntry(NamedTuple):
    """A registered id: its domain, a line about it, and its default keywords."""

    domain: str | type
    summary: str
    keywords: dict[str, Any]


class AgentEntry(NamedTuple):
    """A registered agent: its class, a line about it, and its default keywords."""

    agent: str | type
    summary: str
    keywords: dict[str, Any]


ENVS: dict[str, EnvEntry] = {}
#: By id, with the agents for every id under None.
AGENTS: dict[str | None, dict[str, AgentEntry]] = {None: {}}


def register(id: str, domain: str | type, summary: str = "", **keywords: Any) -> None:
    """Give a domain an id, for ``gym.make``, ``gym.make_vec``, ``evaluate`` and the audit.

    ``domain`` is a class or a ``"module:Class"`` string, and ``keywords`` are its defaults.
    """
    if not isinstance(domain, str | type):
        raise ConfigError(f"a domain is a class or a 'module:Class' string, not {domain!r}")
    if isinstance(domain, type):
        domain = entry_of(domain) or domain  # a string keeps the spec fit for JSON
    if id in ENVS:
        gym.registry.pop(id, None)
    try:
        gym.register(
            id,
            entry_point="clenvs.core.env.single:Env",
            vector_entry_point="clenvs.core.env.vector:VectorEnv",
            kwargs={"domain": domain, **keywords},
            order_enforce=False,  # the environment makes both checks itself, faster
            disable_env_checker=True,
        )
    except gym.error.Error:
        raise ConfigError(f"an id looks like 'Mine/Maze-v0', not {id!r}") from None
    ENVS[id] = EnvEntry(domain, summary, keywords)


def register_agent(
    name: str,
    agent: str | type,
    env: str | Iterable[str] | None = None,
    summary: str = "",
    **keywords: Any,
) -> None:
    """Give an agent a name, for one id, for several, or by default for all.

    ``agent`` is a class or a ``"module:Class"`` string, and ``keywords`` are its defaults. The
    names ``oracle`` and ``heuristic`` give an id the baselines of its normalized metrics.
    """
    if not isinstance(name, str) or not name or ":" in name:
        raise ConfigError(f"an agent's name is a word without a colon, not {name!r}")
    if not isinstance(agent, str | type):
        raise ConfigError(f"an agent is a class or a 'module:Class' string, not {agent!r}")
    ids = [None] if env is None else map(resolve_id, [env] if isinstance(env, str) else env)
    for id in ids:
        AGENTS.setdefault(id, {})[name] = AgentEntry(agent, summary, keywords)


def resolve_id(name: str) -> str:
    """The id that a name means: itself, a short form such as ``poker``, or ``module:id``."""
    if not isinstance(name, str):
        raise ConfigError(f"expected an environment's id, such as 'CL/Poker-v0', not {name!r}")
    module, _, name = name.rpartition(":")
    if module:
        load_module(module)
    if name in ENVS:
        return name
    spellings = {id: (id, _unversioned(id), id.rpartition("/")[2], short_name(id)) for id in ENVS}
    matches = [id for id, forms in spellings.items() if _folded(name) in map(_folded, forms)]
    if len(matches) > 1:
        raise ConfigError(f"{name!r} could mean {' or '.join(matches)}")
    if not matches:
        error = unknown("environment", name, ENVS if "/" in name else map(short_name, ENVS))
        if str(error).endswith("?"):  # a slip of the pen
            raise error
        raise ConfigError(f"{error}, or import the module that registers it (--import)")
    return matches[0]


def short_name(id: str) -> str:
    """``poker`` for ``CL/Poker-v0``."""
    return _unversioned(id).rpartition("/")[2].lower()


def agents_for(id: str | None) -> dict[str, AgentEntry]:
    """The agents that an id has by name. Its own take the place of general ones."""
    return {**AGENTS[None], **AGENTS.get(id, {})}


def resolve_agent(name: str, id: str | None) -> AgentEntry:
    """The agent that a name or a ``"module:Class"`` string means for an id."""
    if ":" in name:
        return AgentEntry(name, "", {})
    known = agents_for(id)
    for spelling in (name, name.lower()):
        if spelling in known:
            return known[spelling]
    homes = [home for home, agents in AGENTS.items() if home and name.lower() in agents]
    if homes:
        raise IncompatibleError(f"{id} has no agent {name!r}, which is for {', '.join(homes)}")
    if "." in name:
        entry = f"{name}:Class" if name.endswith(".py") else ":".join(name.rsplit(".", 1))
        raise ConfigError(f"unknown agent {name!r}; a class of your own is {entry!r}")
    raise unknown("agent", name, known)


def _unversioned(id: str) -> str:
    return re.sub(r"-v\d+$", "", id)


def _folded(name: str) -> str:
    return re.sub(r"[-_ ]", "", name.lower())
