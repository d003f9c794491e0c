"""CARG, the certified adaptive-retention gap: the accuracy that a retention guarantee costs."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from clenvs.core.agent.certificate import Certifying
from clenvs.core.agent.factory import AgentFactory
from clenvs.core.config import checks, registry
from clenvs.core.config.errors import ConfigError, IncompatibleError, unknown
from clenvs.evaluation.certificates.examination import DEFAULT_TOLERANCE, Examination
from clenvs.evaluation.certificates.examiner import DEFAULT_IMAGES, DEFAULT_SEEDS, Examiner
from clenvs.evaluation.play.env_config import EnvConfig
from clenvs.evaluation.play.progress import progress_bar
from clenvs.evaluation.stats.intervals import Estimate, mean_estimate
from clenvs.evaluation.stats.terms import Terms

DEFAULT_STREAM = "CL/Stripes-v0"


@dataclass(frozen=True)
class Gaps:
    """Some methods examined on the same worlds, and the gaps between them."""

    terms: Terms
    #: The most that a claim may be, for its certificate to hold.
    tolerance: float
    #: Each method's ``Examination``, by name.
    methods: dict[str, Examination]

    @property
    def carg(self) -> Estimate | None:
        """The best accuracy minus the best certified accuracy. None if no certificate holds."""
        return self.gap()

    @property
    def carg_exemplar_free(self) -> Estimate | None:
        """The same among the methods that store no examples."""
        return self.gap(exemplar_free=True)

    def leaders(
        self,
        tolerance: float | None = None,
        memory_bytes: float = math.inf,
        exemplar_free: bool = False,
    ) -> tuple[Examination, Examination] | None:
        """Among methods within these limits, the most accurate, and the most accurate certified."""
        tolerance = self.tolerance if tolerance is None else tolerance
        ranked = [
            method
            for method in sorted(self.methods.values(), key=lambda each: -each.accuracy.mean)
            if method.role != "control"
            and method.memory_bytes <= memory_bytes
            and not (exemplar_free and method.stores_examples)
        ]
        certified = [method for method in ranked if method.verdict(tolerance) == "holds"]
        return (ranked[0], certified[0]) if certified else None

    def gap(self, **limits: Any) -> Estimate | None:
        """CARG under the limits that ``leaders`` takes, with the two methods' worlds paired."""
        leaders = self.leaders(**limits)
        return leaders and mean_estimate(leaders[0].accuracies - leaders[1].accuracies)

    def to_dict(self) -> dict[str, Any]:
        """What ``clenvs carg --json`` prints."""
        gaps = {"carg": self.carg, "carg_exemplar_free": self.carg_exemplar_free}
        return {
            **{name: gap and gap._asdict() for name, gap in gaps.items()},
            "tolerance": self.tolerance,
            "methods": {name: each.to_dict(self.tolerance) for name, each in self.methods.items()},
            "worlds": len(next(iter(self.methods.values())).lifetimes),
            **self.terms.to_dict(),
        }

    def plot(self, path: str | os.PathLike[str] | None = None) -> Any:
        """Draw CARG against the tolerance and the memory. Returns the figure, and may save it."""
        from clenvs.evaluation.certificates import plot
        from clenvs.evaluation.stats import plots

        figure = plot.draw(self)
        if path is not None:
            plots.save(figure, path)
        return figure


def carg(
    id: str = DEFAULT_STREAM,
    agents: Sequence[Any] | None = None,
    seeds: int | Iterable[int] = DEFAULT_SEEDS,
    *,
    tolerance: float = DEFAULT_TOLERANCE,
    env_kwargs: Mapping[str, Any] | None = None,
    agent_kwargs: Mapping[str, Any] | None = None,
    images: int = DEFAULT_IMAGES,
    progress: bool | None = None,
) -> Gaps:
    """Examine methods on a stream, and measure how far the best certified one is behind the best.

    Args:
        agents: Names, entries or classes. By default, every agent that is registered for the id,
            has ``certify`` and can run in the scenario.
        tolerance: The most that a claim, or the upper limit of its flip rate, may be.
        agent_kwargs: Each goes to those of the agents that take it.
        images: Held-out images of a task on which flips are counted.
    """
    tolerance = checks.number("tolerance", tolerance, 0, 1)
    examiner = Examiner(EnvConfig(id, env_kwargs), seeds, images)
    factories = entrants(examiner, agents, agent_kwargs or {})
    with progress_bar(len(factories) * examiner.instances, progress) as report:
        methods = {factory.name: examiner.examine(factory, report) for factory in factories}
    return Gaps(examiner.config.terms, tolerance, methods)


def entrants(
    examiner: Examiner, agents: Sequence[Any] | None, keywords: Mapping[str, Any]
) -> list[AgentFactory]:
    """The methods to examine. Each is built once here, so a mistake is found before any work."""
    id, factories, taken = examiner.config.id, list[AgentFactory](), set[str]()
    named = [agents] if isinstance(agents, str | type) else agents
    for agent in registry.AGENTS.get(id, {}) if named is None else named:
        cls = AgentFactory(agent, id).cls
        if named is None and not issubclass(cls, Certifying):
            continue
        names, takes_any = checks.keywords_of(cls, 3)
        own = {name: value for name, value in keywords.items() if takes_any or name in names}
        factory = AgentFactory(agent, id, {**getattr(cls, "certifying", {}), **own})
        try:
            examiner.build(factory).close()
        except IncompatibleError:
            if named is None:
                continue
            raise
        if any(factory.name == other.name for other in factories):
            raise ConfigError(f"the method {factory.name} is given twice")
        factories.append(factory)
        taken.update(names, own)
    if not factories:
        raise ConfigError(f"there is no method to examine on {id}")
    for name in keywords.keys() - taken:
        raise unknown("argument of these methods:", name, sorted(taken))
    return factories
