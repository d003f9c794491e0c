"""The baseline that defines gain, for vector environments."""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from clenvs.core.agent.base import BatchAgent
from clenvs.core.agent.declarations import declares_lanes, is_shared
from clenvs.core.config.errors import ConfigError
from clenvs.core.env.clock import pinned_world
from clenvs.wrappers.chain import Wipe, Wiping, clocks_of, remembering
from clenvs.wrappers.vector import autoreset
from clenvs.wrappers.vector.base import VectorWrapper


class StatelessReset(VectorWrapper, Wiping):
    """Restores a ``BatchAgent``'s lane whenever that lane resets. See the single wrapper.

    Under next-step autoreset, the step that resets a lane is filler: don't learn from it, or the
    end of one instance leaks into the next.
    """

    def __init__(self, env: VectorEnv[Any, Any, Any], agent: BatchAgent | None = None) -> None:
        self._same_step = autoreset.mode_of(env, "StatelessReset") == AutoresetMode.SAME_STEP
        super().__init__(env)
        if agent is not None:
            if not isinstance(agent, BatchAgent) or agent.size != env.num_envs:
                raise ConfigError(f"the agent must be a BatchAgent of {env.num_envs} worlds")
            if env.num_envs > 1 and _is_one_learner(agent, env):
                raise ConfigError(
                    f"{type(agent).__name__} is one learner for all lanes, so it can't be wiped "
                    "lane by lane: play its stateless arm without calling learn, or use evaluate"
                )
            if self._same_step:
                raise ConfigError(
                    "under same-step autoreset, learn comes after the wipe and leaks each instance "
                    "into the next: use next-step autoreset, or disable it"
                )
        if self._same_step and remembering(env):
            raise ConfigError(
                "under same-step autoreset, a wrapper shows its memory before the wipe: "
                "put StatelessReset inside it"
            )
        self.agent = agent
        self._wipe = Wipe(env, [] if agent is None else [agent])
        self._done = np.zeros(env.num_envs, bool)

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> Any:
        chosen = autoreset.chosen_lanes(self.num_envs, options)
        self._wipe(np.flatnonzero(chosen))
        self._done = self._done & ~chosen
        return self.env.reset(seed=seed, options=options)

    def step(self, actions: Any) -> Any:
        # Before the step, or a wrapper would show its memory in the next first observation.
        if self._done.any():
            self._wipe(np.flatnonzero(self._done))
        result = _, _, terminated, truncated, _ = self.env.step(actions)
        self._done = terminated | truncated
        return result


def _is_one_learner(agent: BatchAgent, env: VectorEnv[Any, Any, Any]) -> bool:
    """Whether ``make_agent`` gives this environment one learner of the agent's class."""
    cls = type(agent)
    return is_shared(cls) and not (declares_lanes(cls) and pinned_world(clocks_of(env)) is None)
