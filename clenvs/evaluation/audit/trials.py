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
from clenvs.core.env.schedule import Schedule
from clenvs.evaluation.play.arm_run import ArmRun, play_arm
from clenvs.evaluation.play.env_config import EnvConfig
from clenvs.evaluation.play.progress import Report
from clenvs.evaluation.stats import metrics

_ANOTHER_WORLD = 1 << 40  # flipping this bit of a seed gives another world


class Trials:
    """The arms that the checks compare, each played when it is first needed."""

    def __init__(
        self, config: EnvConfig, learner: AgentFactory | None, seeds: Array, report: Report
    ) -> None:
        self.config, self.learner, self.seeds, self.report = config, learner, seeds, report
        length = len(config.terms.schedule)
        self.fresh_instances = min(length, config.prototype.audit_fresh_instances or length)
        self.rewards = functools.cache(self._play)

    def lead(self, ahead: str, behind: str, spans: list[slice]) -> Array:
        """By how much one arm is ahead of another over some instances, in each lifetime."""
        if not sum(span.stop - span.start for span in spans):
            raise IncompatibleError("the schedule has no such phases")
        self._agent(behind)  # if it is missing, skip before the other arm is played
        first, second = (metrics.mean_over(self.rewards(arm), spans) for arm in (ahead, behind))
        return np.asarray(first - second)

    def _agent(self, arm: str) -> AgentFactory:
        is_learner = arm.endswith(("stateful", "stateless", "moved"))
        factory = self.learner if is_learner else self.config.baseline(arm)
        if factory is None:
            raise IncompatibleError(f"there is no agent {'adaptive' if is_learner else arm!r}")
        return factory

    def _play(self, arm: str) -> Array:
        config, factory = self.config, self._agent(arm)
        if arm == "moved":
            chunks = config.chunks(self.seeds, factory)
            return np.concatenate([self._moved(factory, chunk) for chunk in chunks])
        if arm.startswith("fresh"):
            schedule = _opening(config.terms.schedule, self.fresh_instances)
            config = EnvConfig(
                config.id, {**config.keywords, "world": "fresh", "schedule": schedule}
            )
        return play_arm(
            config, factory, self.seeds, not arm.endswith("stateless"), report=self.report
        ).rewards

    def _moved(self, factory: AgentFactory, seeds: Array) -> Array:
        """Rewards when restored before each instance to the end of another world's lifetime."""
        memory = None
        for stateful, worlds in ((True, seeds ^ _ANOTHER_WORLD), (False, seeds)):
            with closing(ArmRun(self.config, factory, worlds, stateful, blank=memory)) as run:
                while not run.finished:
                    run.advance()
                    self.report(len(seeds), f"{factory.name}, in another world")
                memory = run.player.snapshot()
        return run.arm.rewards


def _opening(schedule: Schedule, instances: int) -> Schedule:
    """A schedule's first instances."""
    phases = []
    for start, phase in zip(schedule.starts, schedule.phases, strict=False):
        if (length := min(phase.instances, instances - start)) > 0:
            phases.append(phase._replace(instances=length, blend=min(phase.blend, length)))
    return Schedule(phases, schedule.name)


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
