"""``StatelessReset`` for PettingZoo environments."""

from collections.abc import Mapping
from typing import Any

from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.utils import BaseParallelWrapper, BaseWrapper

from clenvs.core.config.errors import ConfigError
from clenvs.wrappers.chain import Wipe, Wiping


class _Stateless(Wiping):
    env: Any

    def __init__(self, env: Any, agent: Any) -> None:
        super().__init__(env)  # type: ignore[call-arg]
        if isinstance(agent, Mapping):
            agent = list(agent.values())
        agents = [] if agent is None else agent if isinstance(agent, list | tuple) else [agent]
        if agent is not None and not agents:
            raise ConfigError("give at least one agent to wipe, or none for fresh worlds")
        self._wipe = Wipe(env, list(agents))

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        self._wipe()
        return self.env.reset(seed=seed, options=options)

    def __getattr__(self, name: str) -> Any:
        if "env" not in vars(self):  # while being copied or unpickled
            raise AttributeError(name)
        return super().__getattr__(name)  # type: ignore[misc]


class _StatelessAEC(_Stateless, BaseWrapper):
    pass


class _StatelessParallel(_Stateless, BaseParallelWrapper):
    pass


def StatelessReset(env: Any, agent: Any = None) -> Any:
    """Wrap an AEC or a parallel environment, as ``clenvs.wrappers.StatelessReset`` does.

    ``agent`` is one agent, or a list or dict of them.
    """
    if isinstance(env, AECEnv):
        return _StatelessAEC(env, agent)
    if isinstance(env, ParallelEnv):
        return _StatelessParallel(env, agent)
    raise ConfigError(f"{type(env).__name__} is not a PettingZoo environment")
