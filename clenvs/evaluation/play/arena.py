"""Where an evaluation's instances are played: in the domain's batch, or through wrappers."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import gymnasium as gym
import numpy as np

from clenvs.core.batches import ONE_LANE, Array, Batch, Info, plain, stack, stack_infos
from clenvs.core.config.errors import ActionError, ConfigError
from clenvs.core.env.single import Env
from clenvs.evaluation.play.env_config import EnvConfig
from clenvs.wrappers.chain import remembering

#: Observations, rewards, terminated, truncated, info, and last the rewards that are scored.
ScoredStep = tuple[Batch, Array, Array, Array, Info, Array]


class NativeArena:
    """Drives the domain's batch directly."""

    def __init__(self, config: EnvConfig, seeds: Array) -> None:
        self._lanes = config.lanes(len(seeds))
        self._lanes.clock.set_seeds(seeds)
        self.observation_space = self._lanes.domain.observation_space
        self.action_space = self._lanes.domain.action_space

    def begin(self, instance: int | Array, concept: int | None = None) -> tuple[Batch, Info]:
        """Begin an instance in every lane; with a ``concept``, a held-out one."""
        lanes = self._lanes
        if concept is None:
            lanes.jump(lanes.all, instance)
        else:
            lanes.probe(lanes.all, concept, int(instance))
        return lanes.domain.observe(lanes.all), lanes.first_info(lanes.all)

    def step(self, playing: Array, actions: Any) -> ScoredStep:
        lanes = self._lanes
        result = lanes.play(playing, lanes.validate(actions, len(playing)))
        return *result, result[1]

    def parameters(self) -> dict[str, Batch]:
        return self._lanes.domain.parameters(self._lanes.all)

    def snapshot(self) -> Any:
        return None

    def restore(self, state: Any) -> None:
        pass

    @contextmanager
    def aside(self) -> Iterator[None]:
        """Within this, play leaves no trace on the lifetime."""
        yield

    def close(self) -> None:
        self._lanes.domain.close()


class WrappedArena:
    """Drives one wrapped Gymnasium environment a lane.

    The agent sees what the wrappers give it. The score is the domain's own reward, as it is for
    the baselines, so a wrapper that scales rewards doesn't scale the figures.
    """

    def __init__(self, config: EnvConfig, seeds: Array) -> None:
        self._seeds, self._seeded = seeds.tolist(), False
        self._envs: list[Any] = []
        for seed in self._seeds:
            bare = Env(config.domain, **config.keywords)
            env: Any = _Scored(bare)
            for wrapper in config.wrappers:
                env = wrapper(env)
            bare.clock.set_seeds(seed)  # a probe may come before any seeded reset
            self._envs.append(env)
        self.observation_space, self.action_space = env.observation_space, env.action_space

    def begin(self, instance: int | Array, concept: int | None = None) -> tuple[Batch, Info]:
        starts = []
        for env, seed, k in zip(
            self._envs, self._seeds, np.full(len(self._envs), instance), strict=True
        ):
            options = {"instance": k} if concept is None else {"clenvs.probe": (concept, k)}
            starts.append(env.reset(seed=None if self._seeded else seed, options=options))
        self._seeded = True
        observations, infos = zip(*starts, strict=True)
        return stack(observations), stack_infos(infos)

    def step(self, playing: Array, actions: Any) -> ScoredStep:
        results = []
        for row, (lane, action) in enumerate(zip(playing, actions, strict=True)):
            scored = self._envs[lane].get_wrapper_attr("scored")
            scored.clear()
            try:
                results.append((*self._envs[lane].step(action), sum(scored)))
            except ActionError as error:
                raise ActionError(str(error), row) from None
            if np.isnan(results[-1][-1]):
                raise ConfigError("a wrapper reset within a step: an episode must be one instance")
        observations, rewards, terminated, truncated, infos, scores = zip(*results, strict=True)
        ends = np.array(terminated, bool), np.array(truncated, bool)
        return (
            stack(observations),
            np.array(rewards, float),
            *ends,
            stack_infos(infos),
            np.array(scores),
        )

    def parameters(self) -> dict[str, Batch]:
        return dict(
            stack([plain(env.unwrapped.lanes.domain.parameters(ONE_LANE), 0) for env in self._envs])
        )

    def snapshot(self) -> Any:
        return [wrapper.snapshot() for env in self._envs for wrapper in remembering(env)]

    def restore(self, state: Any) -> None:
        wrappers = (wrapper for env in self._envs for wrapper in remembering(env))
        for wrapper, own in zip(wrappers, state, strict=True):
            wrapper.restore(own)

    @contextmanager
    def aside(self) -> Iterator[None]:
        envs, seeded = self._envs, self._seeded
        self._envs = copy.deepcopy(envs)  # a wrapper may keep running statistics of its own
        try:
            yield
        finally:
            self.close()
            self._envs, self._seeded = envs, seeded

    def close(self) -> None:
        for env in self._envs:
            env.close()


class _Scored(gym.Wrapper[Any, Any, Any, Any]):
    """Lists the domain's own rewards, with a NaN for each reset."""

    def __init__(self, env: Env) -> None:
        super().__init__(env)
        self.scored: list[float] = []

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        self.scored.append(np.nan)
        return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> Any:
        result = self.env.step(action)
        self.scored.append(float(result[1]))
        return result
