"""A callback that logs what a stable-baselines3 model has learned, while it trains."""

import copy
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from typing import Any

import numpy as np

from clenvs.core.agent.factory import AgentFactory
from clenvs.core.batches import Array
from clenvs.core.config import checks
from clenvs.core.config.errors import ConfigError, require
from clenvs.core.config.loading import load
from clenvs.core.env.clock import Clock
from clenvs.evaluation.evaluate import evaluate
from clenvs.evaluation.play.env_config import MAX_WORLDS, EnvConfig
from clenvs.evaluation.play.player import Player
from clenvs.evaluation.play.probes import probe
from clenvs.evaluation.scoring.policy import generators_kept

require("stable_baselines3")

from stable_baselines3.common.callbacks import BaseCallback  # noqa: E402

from clenvs.wrappers.sb3.training import training_of  # noqa: E402

_AGENT = "clenvs.agents.rl.sb3.agent:SB3Agent"
#: Keywords of an environment's spec that say nothing of its worlds.
_MECHANICS = ("domain", "num_envs", "vectorization_mode", "autoreset_mode", "render_mode")


class GainCallback(BaseCallback):
    """Logs gain and probes under ``clenvs/``. Frozen copies play, in environments of their own.

    A model's memory is its weights. So the stateless arm is the model as training found it, and
    ``gain`` is the lead over that, on held-out instances of the concept that training is in.
    ``probe_N`` is the reward on concept N.

    Args:
        every: Training steps between reports. The last is made when training ends.
        probes: Held-out instances of each concept, in each lane.
        lanes: How many of the training lanes' worlds are probed.
        lifetimes: Whole lifetimes to ``evaluate`` too, on the test split, for a model that learns
            in context. They give ``lifetime_gain`` and ``lifetime_normalized_reward``.
        wrappers: Single wrappers to play in. By default, copies of the training's as they are then.
        carry: As for ``SB3Agent``.
        stateless: The model to measure the gain from, when training is being resumed.
        id, env_kwargs: By default, those that the training environment was made with.
    """

    def __init__(
        self,
        every: int = 50_000,
        probes: int = 32,
        *,
        lanes: int = 4,
        lifetimes: int = 0,
        wrappers: Sequence[Callable[[Any], Any]] | None = None,
        stateless: Any = None,
        id: str | None = None,
        env_kwargs: Mapping[str, Any] | None = None,
        carry: bool = True,
    ) -> None:
        super().__init__()
        self.every, self.probes = (
            checks.whole("every", every, 1),
            checks.whole("probes", probes, 1, 10**6),
        )
        self.lanes, self.lifetimes = (
            checks.whole("lanes", lanes, 1),
            checks.whole("lifetimes", lifetimes, 0, MAX_WORLDS),
        )
        self.wrappers, self.id, self.env_kwargs = wrappers, id, env_kwargs
        #: Each report's metrics, with the ``steps`` at which it was made.
        self.reports: list[dict[str, float]] = []
        self.carry = checks.flag("carry", carry)
        self._stateless = stateless and self._agent(stateless)
        # One that was loaded without an environment plays in this training's wrappers.
        self._lacks_wrappers = bool(stateless) and stateless.get_env() is None
        self._before: tuple[Any, Array] | None = None

    def _on_training_start(self) -> None:
        envs, id, keywords = self.training_env, self.id, dict(self.env_kwargs or {})
        spec = training_of(envs).spec
        clock = envs.get_attr("clock", 0)[0] if envs.has_attr("clock") else None
        if not isinstance(clock, Clock) or not (id or spec):
            raise ConfigError("GainCallback needs a model that trains on an environment of clenvs")
        if id is None:
            own = {key: value for key, value in spec.kwargs.items() if key not in _MECHANICS}
            # StatelessReset may have changed the world since the spec was written.
            id, keywords = spec.id, {**own, "world": clock.world, **keywords}
        self._config = EnvConfig(id, keywords, self.wrappers)
        if self.lifetimes:
            self._config.require_room(self.lifetimes, 2)
        if self._lacks_wrappers:
            model = copy.copy(self._stateless.model)
            model.env = envs
            self._stateless, self._lacks_wrappers = self._agent(model), False
        self._stateless = self._stateless or self._agent(self.model)
        self._due = self.model.num_timesteps + self.every

    def _on_step(self) -> bool:
        if self.num_timesteps >= self._due:
            self._due = self.num_timesteps + self.every
            self._report()
        return True

    def _on_training_end(self) -> None:
        self._report()

    def _agent(self, model: Any) -> Any:
        return load(_AGENT)(model, carry=self.carry)

    def _report(self) -> None:
        # A wrapper may draw from the generators that training does.
        with generators_kept(self._stateless):
            self._measure()

    def _measure(self) -> None:
        config, agent = self._config, self._agent(self.model)
        clocks = self.training_env.get_attr("clock", range(min(self.lanes, self.model.n_envs)))
        # The lanes of a native VecEnv share one clock, and other environments have one each.
        cursors = np.array(
            [clock.cursors[lane % len(clock.cursors)] for lane, clock in enumerate(clocks)]
        )
        seeds, concepts = cursors["seed"], config.terms.schedule.concepts
        if self._before is None or self._before[0] != (config.terms, seeds.tolist()):
            self._before = (config.terms, seeds.tolist()), self._probe(self._stateless, seeds)
        now = self._probe(agent, seeds)
        current = np.arange(len(seeds)), np.searchsorted(concepts, cursors["new"]) % len(concepts)
        reward, stateless = now[current].mean(), self._before[1][current].mean()
        metrics = {"gain": reward - stateless, "reward": reward, "stateless_reward": stateless}
        metrics |= {f"probe_{c}": mean for c, mean in zip(concepts, now.mean(axis=0), strict=True)}
        if self.lifetimes:
            held_out = {**config.keywords, "split": "test"}
            result = evaluate(
                config.id,
                agent,
                self.lifetimes,
                env_kwargs=held_out,
                wrappers=self.wrappers,
                progress=False,
            )
            for name in ("gain", "normalized_reward"):
                if estimate := result.metrics[name]:
                    metrics[f"lifetime_{name}"] = estimate.mean
        for name, value in metrics.items():
            self.logger.record(f"clenvs/{name}", float(value))
        self.logger.dump(self.model.num_timesteps)
        self.reports.append(
            {"steps": self.model.num_timesteps, **{k: float(v) for k, v in metrics.items()}}
        )

    def _probe(self, agent: Any, seeds: Array) -> Array:
        """Lanes by concepts. Only a model with a memory can use a warm-up."""
        config = self._config
        remembers = agent.remembers or agent.is_wrapped or config.wrappers
        warmup = config.warmup if remembers else 0
        with closing(Player(config, AgentFactory(agent, config.id), seeds)) as player:
            return probe(player, config.terms.schedule.concepts, self.probes, warmup)[0]
