"""Finds memory that survives ``restore``, which would make an agent's gain too small."""

from collections.abc import Mapping
from contextlib import closing, suppress
from typing import Any

from clenvs.core.agent.factory import AgentFactory
from clenvs.core.config import checks
from clenvs.core.config.errors import AgentError
from clenvs.evaluation.play.env_config import EnvConfig, seed_array
from clenvs.evaluation.play.player import Player
from clenvs.evaluation.play.replay import IncomparableError, Recording
from clenvs.evaluation.play.sharing import shared_early


def check_agent(
    id: str,
    agent: Any,
    *,
    seeds: int = 4,
    instances: int | None = None,
    lanes: int = 1,
    env_kwargs: Mapping[str, Any] | None = None,
    agent_kwargs: Mapping[str, Any] | None = None,
) -> None:
    """Raise ``AgentError`` unless an agent, once restored, plays and learns just as it did before.

    The agent plays ``instances`` instances, by default two phases, several times from the same
    snapshots, and once beside other worlds. A leak is found if it changes an action within them.
    """
    config = EnvConfig(id, env_kwargs, lanes=lanes)
    factory = AgentFactory(agent, config.id, agent_kwargs)
    count = config.terms.schedule.starts[:3][-1] if instances is None else instances
    checks.whole("instances", count, 1)

    with closing(Player(config, factory, seed_array(seeds))) as player:
        recording = Recording(player, strict=True)
        for _ in range(count):
            recording.play(player)
        with suppress(IncomparableError):
            finding, learned = recording.check_restore(player)
            if finding := finding or shared_early(player, recording, learned):
                raise AgentError(finding)
