"""Puts an agent's retention certificate to the test, by counting flips on held-out images."""

import math
import reprlib
from collections.abc import Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from clenvs.core import checks
from clenvs.core.agent import Agent, Step
from clenvs.core.agent_adapters import LiftedAgent
from clenvs.core.agent_factory import AgentFactory
from clenvs.core.batches import Array
from clenvs.core.binomial import lower_limit, upper_limit
from clenvs.core.errors import AgentError, ConfigError, IncompatibleError
from clenvs.core.memory import size_in_bytes
from clenvs.evaluation.arm import ArmRun
from clenvs.evaluation.intervals import CONFIDENCE, Estimate, mean_estimate
from clenvs.evaluation.player import Player
from clenvs.evaluation.progress import Report, progress_bar
from clenvs.evaluation.setting import Setting, seed_array

DEFAULT_SEEDS = 3
DEFAULT_TOLERANCE = 0.02
#: Held-out images of a task on which flips are counted.
DEFAULT_IMAGES = 4096


class Claim(NamedTuple):
    """A bound committed to after a phase. Of ``right`` images, ``flips`` had turned wrong."""

    seed: int
    phase: int
    task: int
    bound: float
    flips: int
    right: int


class Lifetime(NamedTuple):
    """What one lifetime showed. ``unclaimed`` counts the bounds that were due and not given."""

    accuracy: float
    memory_bytes: float
    claims: list[Claim]
    unclaimed: int
    stores_examples: bool


@dataclass(frozen=True)
class Examination:
    """One agent's accuracy and certificate, over some lifetimes."""

    agent: str
    #: "method", "upper bound" or "control".
    role: str
    lifetimes: list[Lifetime]

    @property
    def accuracies(self) -> Array:
        """Each lifetime's mean held-out accuracy over its tasks, after the last phase."""
        return np.array([life.accuracy for life in self.lifetimes])

    @property
    def accuracy(self) -> Estimate:
        return mean_estimate(self.accuracies)

    @property
    def memory_bytes(self) -> float:
        """The mean size of the snapshot at a lifetime's end. Infinite if it can't be pickled."""
        size = float(np.mean([life.memory_bytes for life in self.lifetimes]))
        return math.inf if math.isnan(size) else size

    @property
    def stores_examples(self) -> bool:
        return any(life.stores_examples for life in self.lifetimes)

    @cached_property
    def claims(self) -> list[Claim]:
        return [claim for life in self.lifetimes for claim in life.claims]

    def limits(self, claim: Claim) -> tuple[float, float]:
        """One-sided limits on a flip rate, each with a Bonferroni correction for all the claims."""
        counts = claim.flips, claim.right, (1 - CONFIDENCE) / len(self.claims)
        return lower_limit(*counts), upper_limit(*counts)

    @cached_property
    def refuted(self) -> list[Claim]:
        """The claims that lie below their flip rate's lower limit."""
        return [claim for claim in self.claims if claim.bound < self.limits(claim)[0]]

    @cached_property
    def least_tolerance(self) -> float | None:
        """The least tolerance at which the certificate holds. None if it holds at none."""
        is_whole = self.claims and not any(life.unclaimed for life in self.lifetimes)
        if not is_whole or self.refuted or self.role == "upper bound":
            return None
        return max(max(claim.bound, self.limits(claim)[1]) for claim in self.claims)

    def verdict(self, tolerance: float = DEFAULT_TOLERANCE) -> str:
        """``holds``, ``too loose``, ``refuted``, or ``none`` if it lacks a claim that was due."""
        if self.least_tolerance is None:
            return "refuted" if self.refuted else "none"
        return "holds" if self.least_tolerance <= tolerance else "too loose"

    def to_dict(self, tolerance: float = DEFAULT_TOLERANCE) -> dict[str, Any]:
        """The figures and every claim, as plain data."""
        return {
            "accuracy": self.accuracy._asdict(),
            "verdict": self.verdict(tolerance),
            "least_tolerance": self.least_tolerance,
            "memory_bytes": self.memory_bytes if math.isfinite(self.memory_bytes) else None,
            "stores_examples": self.stores_examples,
            "role": self.role,
            "claims": [
                {**claim._asdict(), **dict(zip(("low", "high"), self.limits(claim), strict=True))}
                for claim in self.claims
            ],
        }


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
    """Play an agent's lifetimes on a stream, and test what it certifies after each phase."""
    examiner = Examiner(Setting(id, env_kwargs), seeds, images)
    factory = AgentFactory(agent, examiner.setting.id, agent_kwargs)
    with progress_bar(examiner.instances, progress) as report:
        return examiner.examine(factory, report)


class Examiner:
    """Examines agents on the same worlds and the same held-out images."""

    def __init__(self, setting: Setting, seeds: int | Iterable[int], images: int) -> None:
        self.setting, self.seeds = setting, seed_array(seeds)
        self.settings = setting.traits.settings()
        if not {"tasks", "held_out", "batch_size"} <= self.settings.keys():
            raise IncompatibleError(f"certificates are for image streams, and {setting.id} is none")
        # An image that came twice would not be another trial.
        self.images = min(checks.whole("images", images, 1), self.settings["held_out"] or images)
        self.instances = len(self.seeds) * len(setting.terms.schedule)

    def examine(self, factory: AgentFactory, report: Report) -> Examination:
        lifetimes = [self._lifetime(factory, seed, report) for seed in self.seeds.tolist()]
        return Examination(factory.name, getattr(factory.cls, "role", "method"), lifetimes)

    def build(self, factory: AgentFactory, seed: int = 0) -> Agent:
        """A new agent for a lifetime."""
        spaces = self.setting.traits.observation_space, self.setting.traits.action_space
        batch = factory.build(*spaces, [seed], self.settings)
        if not isinstance(batch, LiftedAgent):
            raise ConfigError(f"{factory.name} is a BatchAgent: certificates need a clenvs.Agent")
        return batch.members[0]

    def _lifetime(self, factory: AgentFactory, seed: int, report: Report) -> Lifetime:
        schedule = self.setting.terms.schedule
        was_right: dict[int, Array] = {}  # by task, just after its latest phase
        claims, unclaimed = [], 0
        with closing(self.build(factory, seed)) as agent:
            stores_examples = bool(getattr(agent, "stores_examples", True))
        with closing(ArmRun(self.setting, factory, np.array([seed]), stateful=True)) as run:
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
        if not hasattr(factory.cls, "certify"):
            return {}
        with closing(self.build(factory, seed)) as agent:
            try:
                agent.restore(memory)
                bounds = agent.certify() or {}  # type: ignore[attr-defined]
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
