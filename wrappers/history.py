"""Gives a policy without memory a summary of the past."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.utils import RecordConstructorArgs

from clenvs.core.batches import stack, take
from clenvs.wrappers.chain import is_wiped, require_instances, require_single
from clenvs.wrappers.summary import DEFAULT_SPANS, Summary


class History(gym.Wrapper[Any, Any, Any, Any], RecordConstructorArgs):
    """Adds means over the last few instances to the observation, one set for each of ``spans``.

    The summary is memory. A new lifetime clears it, and so does ``StatelessReset`` before every
    instance, whichever of the two wrappers is outside.
    """

    #: Whether a snapshot has been restored since the last reset.
    _restored = False

    def __init__(self, env: gym.Env[Any, Any], spans: int | Sequence[int] = DEFAULT_SPANS) -> None:
        require_single(env, "History")
        require_instances(env, "History")
        RecordConstructorArgs.__init__(self, spans=spans)
        gym.Wrapper.__init__(self, env)
        self._summary = Summary(env.observation_space, env.action_space, 1, spans)
        self.observation_space = self._summary.extension.space
        self._wiped = is_wiped(env)
        self._seed: int | None = None

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        observation, info = self.env.reset(seed=seed, options=options)
        # A run that resumes restores the summary, and then seeds its way back into the lifetime.
        jumps = options and (options.get("instance") or "clenvs.probe" in options)
        resumes, self._restored = self._restored and jumps and seed == self._seed, False
        if seed is not None and not resumes:
            self._summary.clear(0)
            self._seed = seed
        self._summary.begin(0)
        return take(self._summary.join(stack([observation])), 0), info

    def step(self, action: Any) -> Any:
        observation, reward, terminated, truncated, info = self.env.step(action)
        seen = stack([observation])
        joined = take(self._summary.join(seen), 0)
        if not self._wiped:
            self._summary.add(
                seen, [action], np.array([reward]), np.array([terminated or truncated])
            )
        return joined, reward, terminated, truncated, info

    def snapshot(self) -> Any:
        """The summary, as a value that later play doesn't change."""
        return self._summary.snapshot(), self._seed

    def restore(self, state: Any) -> None:
        """Go back to a snapshot."""
        self._summary.restore(state[0])
        self._seed, self._restored = state[1], True
