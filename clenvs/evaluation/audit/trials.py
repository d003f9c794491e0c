"""The arms that the audit plays."""

import copy
import functools
from contextlib import closing
from typing import Any

import numpy as np

from clenvs.core.agent.adapters import RelayAgent
from clenvs.core.agent.base import BatchAgent, Step
from clenvs.core.agent.factory import AgentFactory
from clenvs.core.batches import Array, Batch, Info
from clenvs.core.config.errors import IncompatibleError
from clenvs.evaluation.play.arm_run import ArmRun, play_arm
from clenvs.evaluation.play.env_config import EnvConfig
from clenvs.evaluation.play.progress import Report
from clenvs.evaluation.stats import metrics
from clenvs.evaluation.stats.schedules import Schedules

_ANOTHER_WORLD = 1 << 40  # flipping this bit of a seed, or of a world's number, gives another world


class Trials:
    """The arms that the checks compare, each played when it is first needed."""

    def __init__(
        self, config: EnvConfig, learner: AgentFactory | None, seeds: Array, report: Report
    ) -> None:
        self.config, self.learner, self.seeds, self.report = config, learner, seeds, report
        length = len(config.terms.schedule)
        self.fresh_instances = min(length, config.prototype.audit_fresh_instances or length)
        self._schedules = Schedules(config.terms.schedule, config.phases(seeds))
        self.rewards = functools.cache(self._play)

    def lead(self, ahead: str, behind: str, spans: metrics.Spans) -> Array:
        """By how much one arm is ahead of another over some instances, in each lifetime."""
        if not all(metrics.count(spans(own)) for _, own in self._schedules):
            raise IncompatibleError("the schedule has no such phases")
        self._agent(behind)  # if it is missing, skip before the other arm is played
        return np.asarray(self._schedules.lead(self.rewards(ahead), self.rewards(behind), spans))

    def _agent(self, arm: str) -> AgentFactory:
        is_learner = arm.endswith(("stateful", "stateless", "moved"))
        factory = self.learner if is_learner else self.config.baseline(arm)
        if factory is None:
            raise IncompatibleError(f"there is no agent {'adaptive' if is_learner else arm!r}")
        return factory

    def _play(self, arm: str) -> Array:
        factory, stateful = self._agent(arm), not arm.endswith("stateless")
        if arm == "moved":
            play = functools.partial(self._moved, factory)
        elif arm.startswith("fresh"):
            play = functools.partial(self._fresh, factory, stateful)
        else:
            return play_arm(self.config, factory, self.seeds, stateful, report=self.report).rewards
        return np.concatenate([play(chunk) for chunk in self.config.chunks(self.seeds, factory)])

    def _fresh(self, factory: AgentFactory, stateful: bool, seeds: Array) -> Array:
        """Rewards over a lifetime's first instances, each of which is in a world of its own."""
        with closing(ArmRun(self._in_world("fresh"), factory, seeds, stateful)) as run:
            while run.played < self.fresh_instances:
                run.advance()
                self.report(len(seeds), f"{factory.name}, in fresh worlds")
        return run.arm.rewards

    def _moved(self, factory: AgentFactory, seeds: Array) -> Array:
        """Rewards when restored before each instance to the end of another world's lifetime."""
        world, memory = self.config.terms.world, None
        other = self._in_world(world ^ _ANOTHER_WORLD) if isinstance(world, int) else self.config
        for config, worlds, stateful in (
            (other, seeds ^ _ANOTHER_WORLD, True),
            (self.config, seeds, False),
        ):
            with closing(ArmRun(config, factory, worlds, stateful, blank=memory)) as run:
                while not run.finished:
                    run.advance()
                    self.report(len(seeds), f"{factory.name}, in another world")
                memory = run.player.snapshot()
        return run.arm.rewards

    def _in_world(self, world: int | str) -> EnvConfig:
        return EnvConfig(self.config.id, {**self.config.keywords, "world": world})


class CopyingFactory(AgentFactory):
    """Builds an agent that is given copies only."""

    def build(self, *args: Any, **kwargs: Any) -> BatchAgent:
        return _GivenCopies(super().build(*args, **kwargs))


class _GivenCopies(RelayAgent):
    """Hands on copies, so that no view or reference leads back to the domain's hidden state."""

    def act(self, observations: Batch, info: Info, lanes: Array) -> Any:
        return super().act(*copy.deepcopy((observations, info, lanes)))

    def learn(self, step: Step, lanes: Array) -> None:
        super().learn(*copy.deepcopy((step, lanes)))
