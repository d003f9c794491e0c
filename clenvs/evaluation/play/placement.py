"""Decides where an evaluation is played: all on a device, or with the domain on the host."""

import functools
import sys

from clenvs.core.agent.base import Agent
from clenvs.core.agent.factory import AgentFactory
from clenvs.core.batches import Array
from clenvs.core.config.errors import ConfigError, require
from clenvs.core.env.compiled_domain import CompiledDomain
from clenvs.evaluation.play.env_config import EnvConfig
from clenvs.evaluation.play.player import Player
from clenvs.evaluation.play.solo_player import SoloPlayer


def player_for(config: EnvConfig, factory: AgentFactory, seeds: Array) -> Player:
    """On the agent's device, if that was asked for and can be. If it can't, a line says why."""
    if not (factory.takes_domain and isinstance(config.prototype, CompiledDomain)):
        is_alone = len(seeds) == config.terms.lanes == 1 and issubclass(factory.played_by, Agent)
        return (SoloPlayer if is_alone else Player)(config, factory, seeds)
    if not (reason := _host_only(config, factory)):
        from clenvs.evaluation.play.device_player import DevicePlayer  # it needs PyTorch

        player = DevicePlayer(config, factory, seeds)
        if not (reason := player.host_only):
            return player
        player.close()
    on_host = Player(config, factory, seeds)
    _say(f"clenvs: {config.id} stays on the host for {factory.name}: {reason}")
    return on_host


def _host_only(config: EnvConfig, factory: AgentFactory) -> str | None:
    if config.wrappers:
        return "wrappers run on the host"
    if not factory.has_device_form:
        return "only batch-ppo, pqn, rl2 and the online learners can stay on a device"
    if factory.asks_for_cuda:
        try:
            require("numba_cuda")
        except ConfigError as error:
            return str(error)
    return config.prototype.host_only()


@functools.cache
def _say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)
