"""The result of an evaluation: rewards, and the figures that follow from them."""

import os
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from clenvs.core.batches import Array
from clenvs.core.config.errors import unknown
from clenvs.core.env.clock import concepts_played
from clenvs.core.env.schedule import Schedule
from clenvs.evaluation.stats import cost as costing
from clenvs.evaluation.stats import metrics
from clenvs.evaluation.stats.arm import Arm
from clenvs.evaluation.stats.intervals import Estimate, estimate, mean_estimate
from clenvs.evaluation.stats.terms import Terms

#: One numerator a lifetime and, for a ratio, one denominator.
Samples = tuple[Array, Array | None]


class _Figure:
    """An attribute that is an ``Estimate``, or None where the figure is undefined."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name, self.__doc__ = name, metrics.FORMULAS[name]

    def __get__(self, result: "Result | None", owner: type) -> Estimate | None:
        return None if result is None else result.figures[self.name]


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """Both arms of one agent, beside the baselines. Arrays have one row a world."""

    terms: Terms
    agent: str
    seeds: Array
    #: Rewards, worlds by instances.
    stateful: Array
    stateless: Array
    oracle: Array | None = None
    heuristic: Array | None = None
    #: Probe rewards after each phase, worlds by phases by concepts; and before any, by concepts.
    retention: Array | None = None
    untrained: Array | None = None
    #: Whether the agent was told the hidden parameters.
    privileged: bool = False
    #: What each stateful lifetime cost, and everything spent on each world.
    costs: costing.Ledger = field(default_factory=dict)
    total_costs: costing.Ledger = field(default_factory=dict)
    #: The revisions that played. The domain's is in ``terms``.
    agent_revision: int = 1
    baseline_revisions: dict[str, int] = field(default_factory=dict)

    normalized_reward = _Figure()
    normalized_gain = _Figure()
    gain = _Figure()
    reward = _Figure()
    stateless_reward = _Figure()
    heuristic_reward = _Figure()
    oracle_reward = _Figure()
    sample_efficiency = _Figure()
    plasticity = _Figure()
    stability = _Figure()
    final_reward = _Figure()
    forgetting = _Figure()
    forward_transfer = _Figure()

    @classmethod
    def of_arms(
        cls, terms: Terms, agent: str, seeds: Array, stateful: Arm, stateless: Arm, **more: Any
    ) -> "Result":
        """The result of two arms. ``more`` has the baselines' rewards, and other fields."""
        totals: costing.Ledger = {}
        for ledger in (stateful.costs, stateful.probe_costs, stateless.costs):
            costing.add(totals, ledger)
        if stateful.probes is not None:
            more.update(retention=stateful.probes[:, 1:], untrained=stateful.probes[:, 0])
        more.update(costs=stateful.costs, total_costs=totals)
        return cls(terms, agent, seeds, stateful.rewards, stateless.rewards, **more)

    @property
    def env(self) -> str:
        return self.terms.env

    @property
    def schedule(self) -> Schedule:
        return self.terms.schedule

    @property
    def stretch(self) -> float:
        return self.terms.stretch

    @property
    def reveal(self) -> str:
        return self.terms.reveal

    @property
    def cost(self) -> costing.Cost:
        """The mean cost of a stateful lifetime."""
        return costing.Cost.of({name: each.mean() for name, each in self.costs.items()})

    @property
    def total_cost(self) -> costing.Cost:
        """Everything that the agent spent, the stateless arm and probes included."""
        return costing.Cost.of({name: each.sum() for name, each in self.total_costs.items()})

    @cached_property
    def concepts(self) -> Array:
        """The concept of each instance, worlds by instances."""
        return concepts_played(self.schedule, self.seeds, self.terms.split)

    @cached_property
    def figures(self) -> dict[str, Estimate | None]:
        """Every figure by its name."""
        samples = {name: self.samples(name) for name in metrics.FORMULAS}
        return {name: each and estimate(*each) for name, each in samples.items()}

    @cached_property
    def phase_gains(self) -> list[Estimate]:
        """The gain within each phase."""
        phases = metrics.whole_phases(self.schedule, list(range(len(self.schedule.phases))))
        return [mean_estimate(self._lead(self.stateful, self.stateless, [span])) for span in phases]

    def samples(self, figure: str) -> Samples | None:
        """What a figure is estimated from, lifetime by lifetime. None if it is undefined."""
        if figure not in metrics.FORMULAS:
            raise unknown("figure", figure, metrics.FORMULAS)
        schedule, window = self.schedule, self.terms.window
        whole = [slice(0, len(schedule))]
        spans = {
            "sample_efficiency": metrics.first_windows(schedule, schedule.arrivals, window),
            "plasticity": metrics.second_halves(schedule, schedule.arrivals),
            "stability": metrics.first_windows(schedule, schedule.returns, window),
            "normalized_reward": whole,
            "normalized_gain": whole,
        }
        if figure in spans:
            base = self.stateless if figure == "normalized_gain" else self.heuristic
            if base is None or self.oracle is None or not spans[figure]:
                return None
            above = self._lead(self.stateful, base, spans[figure])
            return above, self._lead(self.oracle, base, spans[figure])
        values = (
            self._lead(self.stateful, self.stateless, whole)
            if figure == "gain"
            else self._plain(figure)
        )
        return None if values is None else (values, None)

    def to_dict(self) -> dict[str, Any]:
        """The figures, the costs and the terms as plain data: what ``--json`` prints."""
        return {
            **{name: each and each._asdict() for name, each in self.figures.items()},
            "phase_gains": [each._asdict() for each in self.phase_gains],
            "cost": asdict(self.cost),
            "total_cost": asdict(self.total_cost),
            "agent": self.agent,
            "agent_revision": self.agent_revision,
            "baseline_revisions": self.baseline_revisions,
            "privileged": self.privileged,
            "worlds": len(self.seeds),
            **self.terms.to_dict(),
        }

    def plot(self, path: str | os.PathLike[str] | None = None) -> Any:
        """Draw both arms' curves. Returns the Matplotlib figure, and saves it if given a path."""
        from clenvs.evaluation.stats import plots

        figure = plots.curves(self)
        if path is not None:
            plots.save(figure, path)
        return figure

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"baseline_revisions": {}, **state})  # release 0.1.0 had none

    def __repr__(self) -> str:
        shown = ", ".join(f"{name}={each}" for name, each in self.figures.items() if each)
        return f"Result({self.agent} on {self.terms}, {len(self.seeds)} worlds: {shown})"

    def _plain(self, figure: str) -> Array | None:
        arms = {
            "reward": self.stateful,
            "stateless_reward": self.stateless,
            "heuristic_reward": self.heuristic,
            "oracle_reward": self.oracle,
        }
        if figure in arms:
            rewards = arms[figure]
            return None if rewards is None else np.asarray(rewards.mean(axis=1))
        if self.retention is None or self.untrained is None:
            return None
        if figure == "final_reward":
            return metrics.final_reward(self.retention)
        if figure == "forgetting":
            return metrics.forgetting(self.retention, self.schedule)
        return metrics.forward_transfer(self.retention, self.untrained, self.schedule)

    @staticmethod
    def _lead(ahead: Array, behind: Array, spans: list[slice]) -> Array:
        return np.asarray(metrics.mean_over(ahead, spans) - metrics.mean_over(behind, spans))
