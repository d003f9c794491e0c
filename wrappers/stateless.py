"""The baseline that defines gain."""

from typing import Any

import gymnasium as gym
from gymnasium.utils import RecordConstructorArgs

from clenvs.wrappers.chain import Wipe, Wiping, require_single


class StatelessReset(gym.Wrapper[Any, Any, Any, Any], RecordConstructorArgs, Wiping):
    """Leaves an agent nothing to carry from one instance to the next.

    With an ``agent``, which is anything with ``snapshot`` and ``restore``, every reset restores it
    as it was when wrapped. The instances stay the same, and the difference in reward is the gain.

    Without one, every instance comes from a fresh world. That suits a training loop that can't be
    wiped: it keeps its general skill, and loses whatever is particular to one world.
    """

    def __init__(self, env: gym.Env[Any, Any], agent: Any = None) -> None:
        require_single(env, "StatelessReset")
        # The spec must name the agent itself: restoring a copy would wipe nothing.
        RecordConstructorArgs.__init__(self, agent=agent, _disable_deepcopy=True)
        gym.Wrapper.__init__(self, env)
        self.agent = agent
        self._wipe = Wipe(env, [] if agent is None else [agent])

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        self._wipe()
        return self.env.reset(seed=seed, options=options)
