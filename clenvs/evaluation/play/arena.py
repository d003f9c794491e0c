"""Where an evaluation's instances are played: in the domain's batch, or through wrappers."""

import copy
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import gymnasium as gym
import numpy as np

from clenvs.core.batches import ONE_LANE, Array, Batch, Info, plain, stack, stack_infos
from clenvs.core.config.errors import ActionError, ConfigError
from clenvs.core.env.actions import refuse_gradients
from clenvs.core.env.returns import first_nan
from clenvs.core.env.single import Env
from clenvs.evaluation.play.env_config import EnvConfig
from clenvs.wrappers.chain import remembering

#: Observations, rewards, terminated, truncated, info, and last the rewards that are scored.
ScoredStep = tuple[Batch, Array, Array, Array, Info, Array]


class NativeArena:
    """Drives the domain's batch directly. Each seed is a lifetime, whose lanes are neighbours."""

    def __init__(self, config: EnvConfig, seeds: Array) -> None:
        self._config = config
        self.lanes = config.lanes(len(seeds) * config.terms.lanes)
        self.restart(seeds)
        self.may_give_nan = self.lanes.may_give_nan
        self.observation_space = self.lanes.domain.observation_space
        self.action_space = self.lanes.domain.action_space

    def begin(
        self, instance: int | Array, concept: int | None = None, lanes: Array | None = None
    ) -> tuple[Batch, Info]:
        """Begin an instance in some lanes, or in all; with a ``concept``, a held-out one."""
        batch = self.lanes
        lanes = batch.all if lanes is None else lanes
        if concept is None:
            batch.jump(lanes, instance[lanes] if isinstance(instance, np.ndarray) else instance)
        else:
            batch.probe(lanes, concept, int(instance))
        return batch.observe(lanes), batch.first_info(lanes)

    def restart(self, seeds: Array) -> None:
        """Start other lifetimes, as many as before."""
        lifetimes = np.repeat(seeds, self._config.terms.lanes)
        self.lanes.clock.set_seeds(self._config.lane_seeds(seeds), lifetimes)

    def step(self, playing: Array, actions: Any) -> ScoredStep:
        lanes = self.lanes
        result = lanes.play(playing, lanes.validate(actions, len(playing)))
        return *result, result[1]

    def parameters(self) -> dict[str, Batch]:
        return self.lanes.domain.parameters(self.lanes.all)

    def picture(self, lane: int) -> Array:
        return np.asarray(self.lanes.render(lane, "rgb_array"))

    def snapshot(self) -> Any:
        return None

    def restore(self, state: Any) -> None:
        pass

    @contextmanager
    def aside(self, lanes: Array | None = None) -> Iterator[None]:
        """Within this, play in these lanes leaves no trace on the lifetime."""
        yield

    def close(self) -> None:
        self.lanes.domain.close()


class WrappedArena:
    """Drives one wrapped Gymnasium environment a lane.

    The agent sees what the wrappers give it. The score is the domain's own reward, as it is for
    the baselines, so a wrapper that scales rewards doesn't scale the metrics.
    """

    may_give_nan = True

    def __init__(self, config: EnvConfig, seeds: Array) -> None:
        self._config = config
        self._envs: list[Any] = []
        self.restart(seeds)
        env = self._envs[0]
        self.observation_space, self.action_space = env.observation_space, env.action_space

    def begin(
        self, instance: int | Array, concept: int | None = None, lanes: Array | None = None
    ) -> tuple[Batch, Info]:
        starts, instances = [], np.full(len(self._envs), instance)
        for lane in range(len(self._envs)) if lanes is None else lanes.tolist():
            k = instances[lane]
            options = {"instance": k} if concept is None else {"clenvs.probe": (concept, k)}
            starts.append(
                self._envs[lane].reset(seed=self._unused.pop(lane, None), options=options)
            )
        observations, infos = zip(*starts, strict=True)
        return _checked(observations), stack_infos(infos)

    def restart(self, seeds: Array) -> None:
        self.close()
        width = self._config.terms.lanes
        own = self._config.lane_seeds(seeds).tolist()
        self._envs, self._unused = [], dict(enumerate(own))  # each seeds one reset
        for lane, seed in enumerate(own):
            bare = Env(self._config.domain, self._config.render_mode, **self._config.keywords)
            env: Any = _Scored(bare)
            for wrapper in self._config.wrappers:
                env = wrapper(env)
            # A probe may come before any seeded reset.
            bare.clock.set_seeds(seed, seeds[lane // width] if width > 1 else None)
            self._envs.append(env)

    def step(self, playing: Array, actions: Any) -> ScoredStep:
        refuse_gradients(actions)  # before a wrapper computes with them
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
            _checked(observations),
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
    def aside(self, lanes: Array | None = None) -> Iterator[None]:
        envs, unused = list(self._envs), dict(self._unused)
        chosen = range(len(envs)) if lanes is None else lanes.tolist()
        # A wrapper may keep running statistics of its own.
        for lane, twin in zip(chosen, copy.deepcopy([envs[lane] for lane in chosen]), strict=True):
            self._envs[lane] = twin
        try:
            yield
        finally:
            for lane in chosen:
                self._envs[lane].close()
            self._envs, self._unused = envs, unused

    def close(self) -> None:
        for env in self._envs:
            env.close()


def _checked(observations: Sequence[Any]) -> Batch:
    """The batch of what the wrappers gave."""
    if found := first_nan(batch := stack(observations)):
        warnings.warn(f"the wrappers gave NaN as observation{found[1]}", stacklevel=1)
    return batch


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
