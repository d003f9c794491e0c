"""Puts an agent's retention certificate to the test, by counting flips on held-out images."""

import math
import reprlib
from collections.abc import Iterable, Mapping
from contextlib import closing
from numbers import Real
from typing import Any, cast

import numpy as np

from clenvs.core.agent.adapters import LiftedAgent
from clenvs.core.agent.base import Agent, Step
from clenvs.core.agent.certificate import Certifying
from clenvs.core.agent.factory import AgentFactory
from clenvs.core.agent.memory import size_in_bytes
from clenvs.core.batches import Array
from clenvs.core.config import checks
from clenvs.core.config.errors import AgentError, ConfigError, IncompatibleError
from clenvs.evaluation.certificates.examination import Claim, Examination, Lifetime
from clenvs.evaluation.play.arm_run import ArmRun
from clenvs.evaluation.play.env_config import EnvConfig, seed_array
from clenvs.evaluation.play.player import Player
from clenvs.evaluation.play.progress import Report, progress_bar
from clenvs.evaluation.stats.schedules import Schedules

DEFAULT_SEEDS = 3
#: Held-out images of a task on which flips are counted.
DEFAULT_IMAGES, MAX_IMAGES = 4096, 10**8


def examine(
    id: str,
    agent: Any,
    seeds: int | Iterable[int] = DEFAULT_SEEDS,
    *,
    env_kwargs: Mapping[str, Any] | None = None,
    agent_kwargs: Mapping[str, Any] | None = None,
    images: int = DEFAULT_IMAGES,
    progress: bool | None = None,
) -> Examination:
    """Play an agent's lifetimes on a stream, and test what it certifies after each phase.

    ``images`` is the number of held-out images of a task on which flips are counted. The other
    arguments are those of ``evaluate``. It returns an ``Examination``.
    """
    examiner = Examiner(EnvConfig(id, env_kwargs), seeds, images)
    factory = AgentFactory(agent, examiner.config.id, agent_kwargs)
    with progress_bar(examiner.instances, progress) as report:
        return examiner.examine(factory, report)


class Examiner:
    """Examines agents on the same worlds and the same held-out images."""

    def __init__(self, config: EnvConfig, seeds: int | Iterable[int], images: int) -> None:
        self.config, self.seeds = config, seed_array(seeds)
        self.settings = config.prototype.settings()
        if not {"tasks", "held_out", "batch_size"} <= self.settings.keys():
            raise IncompatibleError(f"certificates are for image streams, and {config.id} is none")
        # An image that came twice would not be another trial.
        images = min(checks.whole("images", images, 1), self.settings["held_out"] or images)
        self.images = checks.whole("images", images, 1, MAX_IMAGES)
        self.instances = len(self.seeds) * len(config.terms.schedule)

    def examine(self, factory: AgentFactory, report: Report) -> Examination:
        lifetimes = [self._lifetime(factory, seed, report) for seed in self.seeds.tolist()]
        return Examination(factory.name, factory.cls.role, lifetimes)

    def build(self, factory: AgentFactory, seed: int = 0) -> Agent:
        """A new agent for a lifetime."""
        spaces = self.config.prototype.observation_space, self.config.prototype.action_space
        batch = factory.build(*spaces, [seed], self.settings)
        if not isinstance(batch, LiftedAgent):
            raise ConfigError(f"{factory.name} is a BatchAgent: certificates need a clenvs.Agent")
        return batch.members[0]

    def _lifetime(self, factory: AgentFactory, seed: int, report: Report) -> Lifetime:
        ((_, schedule),) = Schedules(
            self.config.terms.schedule, self.config.phases(np.array([seed]))
        )
        was_right: dict[int, Array] = {}  # by task, just after its latest phase
        claims, unclaimed = [], 0
        with closing(self.build(factory, seed)) as agent:
            stores_examples = bool(getattr(agent, "stores_examples", True))
        with closing(ArmRun(self.config, factory, np.array([seed]), stateful=True)) as run:
            for phase, end in enumerate(schedule.starts[1:]):
                while run.played < end:
                    run.advance()
                    report(1, factory.name)
                current = schedule.phases[phase].concept % self.settings["tasks"]
                memory = run.player.snapshot()
                bounds = self._bounds(factory, seed, memory[0][0])  # before any image is shown
                due = was_right.keys() - {current}
                unclaimed += len(due - bounds.keys())
                tested = due if end == len(schedule) else due & bounds.keys()
                now = {task: self._right(run.player, memory, task) for task in [*tested, current]}
                for task in sorted(due & bounds.keys()):
                    flips, right = int((was_right[task] & ~now[task]).sum()), was_right[task].sum()
                    claims.append(Claim(seed, phase, task, float(bounds[task]), flips, int(right)))
                was_right[current] = now[current]
        accuracy = float(np.mean(list(now.values())))
        return Lifetime(accuracy, size_in_bytes(memory[0]), claims, unclaimed, stores_examples)

    def _bounds(self, factory: AgentFactory, seed: int, memory: Any) -> Mapping[int, float]:
        """What a new agent certifies once given the snapshot, which is all that was counted."""
        if not issubclass(factory.cls, Certifying):
            return {}
        with closing(self.build(factory, seed)) as agent:
            try:
                agent.restore(memory)
                bounds = cast(Certifying, agent).certify() or {}
            except Exception as error:
                raise AgentError(f"{factory.name} raised {error!r} in certify()") from error
        if not isinstance(bounds, Mapping) or not all(
            isinstance(bound, Real) and 0 <= float(bound) <= 1 for bound in bounds.values()
        ):
            raise AgentError(
                f"{factory.name}.certify() must map tasks to bounds from 0 to 1, "
                f"not give {reprlib.repr(bounds)}"
            )
        return bounds

    def _right(self, player: Player, memory: Any, task: int) -> Array:
        """Which of a task's held-out images the agent labels rightly. They are always the same."""
        hits = []

        def watch(step: Step, lanes: Array) -> None:
            hits.append(step.action[0] == step.info["target"][0])

        for index in range(math.ceil(self.images / self.settings["batch_size"])):
            player.play(index, task, remember=False, watch=watch)
            player.restore(memory)
        return np.concatenate(hits)[: self.images]
