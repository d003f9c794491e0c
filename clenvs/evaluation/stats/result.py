"""The result of an evaluation: rewards, and the metrics that follow from them."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from clenvs.core.batches import Array
from clenvs.core.config.loading import load
from clenvs.core.env.clock import concepts_played
from clenvs.core.env.schedule import Schedule
from clenvs.evaluation.stats import cost as costing
from clenvs.evaluation.stats import metrics
from clenvs.evaluation.stats.arm import Arm
from clenvs.evaluation.stats.base_result import BaseResult, Samples
from clenvs.evaluation.stats.intervals import Estimate, mean_estimate
from clenvs.evaluation.stats.schedules import Schedules
from clenvs.evaluation.stats.terms import Terms


@dataclass(frozen=True, eq=False, repr=False)
class Result(BaseResult):
    """An agent's rewards with its memory kept and with it wiped, beside those of the baselines.

    Each array has a row for each world, in the order of ``seeds``.
    """

    #: The ``Terms`` of the measurement: the id, the schedule and the keywords.
    terms: Terms
    #: The agent's name.
    agent: str
    #: The seed of each world.
    seeds: Array
    #: Rewards with memory kept, as worlds by instances. With several lanes, their mean.
    stateful: Array
    #: Rewards with memory wiped before each instance, as worlds by instances.
    stateless: Array
    #: The oracle's rewards, as worlds by instances. None if the id has no oracle.
    oracle: Array | None = None
    #: The heuristic's rewards, as worlds by instances. None if the id has no heuristic.
    heuristic: Array | None = None
    #: Probe rewards after each phase, as worlds by phases by concepts, with the concepts in rising
    #: order. None without probes.
    retention: Array | None = None
    #: Probe rewards before the first phase, as worlds by concepts. None without probes.
    untrained: Array | None = None
    #: Whether the agent was told the hidden parameters.
    privileged: bool = False
    #: What each stateful lifetime cost: for each name in ``cost``, an array with a value for each
    #: world. NaN is unknown.
    costs: costing.Ledger = field(default_factory=dict)
    #: Everything spent on each world, in the form of ``costs``.
    total_costs: costing.Ledger = field(default_factory=dict)
    #: The revision of the agent that played. The domain's is in ``terms``.
    agent_revision: int = 1
    #: The revisions of ``"oracle"`` and ``"heuristic"``.
    baseline_revisions: dict[str, int] = field(default_factory=dict)
    #: Under random timing, worlds by phases by the fields of ``Phase``. Read it as ``schedules``.
    drawn_phases: Array | None = None
    #: Each instance's concept, where it doesn't follow from the terms. Read it as ``concepts``.
    drawn_concepts: Array | None = None
    #: Why the results may be wrong: memory that the wipe missed, divergence, or lost replies.
    warnings: tuple[str, ...] = ()
    #: What the agent gave to ``log`` in the stateful arm. For each name it holds the mean within
    #: each instance, as worlds by instances, with NaN where nothing was logged.
    logs: dict[str, Array] = field(default_factory=dict)
    #: With ``keep=True``, the final agent of each stateful lifetime.
    agents: Sequence[Any] | None = None
    #: The probes' part of ``total_costs``.
    probe_costs: costing.Ledger = field(default_factory=dict)
    #: The stateless arm's part of ``total_costs``.
    stateless_costs: costing.Ledger = field(default_factory=dict)
    #: What ``save`` records of where the result came from: the ``agent``'s settings, the code of
    #: the ``env``, and whether the agent is a ``control``, which is never ranked.
    origin: dict[str, Any] = field(default_factory=dict)
    #: Where the agent played, as far as that is known.
    devices: tuple[str, ...] = ()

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
        more.update(costs=stateful.costs, total_costs=totals, logs=stateful.logs)
        more.update(drawn_phases=stateful.phases, drawn_concepts=stateful.concepts)
        more.update(probe_costs=stateful.probe_costs, stateless_costs=stateless.costs)
        more.setdefault("warnings", tuple(dict.fromkeys(stateful.warnings + stateless.warnings)))
        more.setdefault("devices", tuple(dict.fromkeys(stateful.devices + stateless.devices)))
        more.setdefault("agents", stateful.agents or None)
        return cls(terms, agent, seeds, stateful.rewards, stateless.rewards, **more)

    def arms(self) -> tuple[Arm, Arm]:
        """The stateful and the stateless arm: the reverse of ``of_arms``."""
        probes, drawn = None, (self.drawn_phases, self.concepts)
        if self.retention is not None and self.untrained is not None:
            probes = np.concatenate([self.untrained[:, None], self.retention], axis=1)
        return (
            Arm(self.stateful, probes, self.costs, self.probe_costs, *drawn, logs=self.logs),
            Arm(self.stateless, None, self.stateless_costs, {}, *drawn),
        )

    @property
    def env(self) -> str:
        """The environment's id."""
        return self.terms.env

    @property
    def schedule(self) -> Schedule:
        """The ``Schedule``, already stretched."""
        return self.terms.schedule

    @property
    def stretch(self) -> float:
        """The factor on every phase's length."""
        return self.terms.stretch

    @property
    def reveal(self) -> str:
        """What the agent was told of drifts: ``"nothing"``, ``"drift"`` or ``"concept"``."""
        return self.terms.reveal

    @property
    def lanes(self) -> int:
        """The number of lanes that fed each world's learner."""
        return self.terms.lanes

    @property
    def timing(self) -> str:
        """``"fixed"``, or ``"random"`` if each world drew its own order and lengths of phases."""
        return "random" if self.terms.random_timing else "fixed"

    @cached_property
    def schedules(self) -> list[Schedule]:
        """The ``Schedule`` of each world. They differ only under random timing."""
        return [own for rows, own in self._schedules for _ in self.seeds[rows]]

    @property
    def cost(self) -> costing.Cost:
        """The mean ``Cost`` of a stateful lifetime."""
        return costing.Cost.of({name: each.mean() for name, each in self.costs.items()})

    @property
    def total_cost(self) -> costing.Cost:
        """The ``Cost`` of the whole evaluation, with the stateless arm and the probes."""
        return costing.Cost.of({name: each.sum() for name, each in self.total_costs.items()})

    @cached_property
    def concepts(self) -> Array:
        """The concept of each instance, worlds by instances.

        In a blend each lane draws its own, so with several lanes it is the phase's.
        """
        if self.drawn_concepts is not None:
            return self.drawn_concepts
        return concepts_played(self.schedule, self.seeds, self.terms.split)

    @cached_property
    def phase_gains(self) -> list[Estimate]:
        """An ``Estimate`` of the gain within each world's first phase, its second, and so on."""

        def gains(stateful: Array, stateless: Array, schedule: Schedule) -> Array:
            spans = metrics.whole_phases(schedule, list(range(len(schedule.phases))))
            mean = metrics.mean_over
            return np.column_stack([mean(stateful, [s]) - mean(stateless, [s]) for s in spans])

        by_phase: Any = self._schedules.measure(gains, self.stateful, self.stateless)
        return [mean_estimate(np.ascontiguousarray(each)) for each in by_phase.T]

    def to_dict(self) -> dict[str, Any]:
        """The metrics, the costs and the terms as plain data: what ``--json`` prints."""
        return {
            **{name: each and each._asdict() for name, each in self.metrics.items()},
            "phase_gains": [each._asdict() for each in self.phase_gains],
            "cost": asdict(self.cost),
            "total_cost": asdict(self.total_cost),
            "agent": self.agent,
            "agent_revision": self.agent_revision,
            "baseline_revisions": self.baseline_revisions,
            "privileged": self.privileged,
            "warnings": list(self.warnings),
            "devices": list(self.devices),
            "worlds": len(self.seeds),
            "lanes": self.lanes,
            "timing": self.timing,
            "salt_digest": self.terms.salt_digest,
            **self.terms.to_dict(),
        }

    def plot(self, path: str | os.PathLike[str] | None = None) -> Any:
        """Draw both arms' curves. Returns the Matplotlib figure, and saves it if given a path."""
        from clenvs.evaluation.stats import plots

        figure = plots.curves(self)
        if path is not None:
            plots.save(figure, path)
        return figure

    def save(
        self,
        folder: str | os.PathLike[str],
        label: str | None = None,
        *,
        env_label: str | None = None,
        redo: bool = False,
        extend: bool = False,
    ) -> tuple[str, str]:
        """Put the result into a store, beside any others. Returns its key in ``clenvs.load``.

        Args:
            folder: The store, which is made if it isn't there.
            label: The agent's name in the store; by default, ``agent``.
            env_label: The environment's; by default, that of the rows on equal terms, or the id.
            redo: Replace the rows that the label has.
            extend: Add to them: these are further worlds of the same agent.
        """
        save = load("clenvs.suite.saving:save")  # by name, since stores are built on results
        key: tuple[str, str] = save(self, folder, label, env_label, redo, extend)
        return key

    def __setstate__(self, state: dict[str, Any]) -> None:
        later = ("baseline_revisions", "logs", "probe_costs", "origin")  # than release 0.1.0
        vars(self).update({name: {} for name in later} | state)
        if "stateless_costs" not in state:
            rest = {name: each - self.costs.get(name, 0) for name, each in self.total_costs.items()}
            vars(self)["stateless_costs"] = rest

    def __repr__(self) -> str:
        shown = ", ".join(f"{name}={each}" for name, each in self.metrics.items() if each)
        shown += "; may be wrong, see .warnings" if self.warnings else ""
        return f"Result({self.agent} on {self.terms}, {len(self.seeds)} worlds: {shown})"

    @cached_property
    def _schedules(self) -> Schedules:
        return Schedules(self.schedule, self.drawn_phases)

    def _samples(self, metric: str) -> Samples | None:
        if metric == "normalized_final_reward":
            return self._normalized_final()
        if metric in metrics.spans_of(self.terms.window):
            return self._normalized(metric)
        values = self._plain(metric)
        return None if values is None else (values, None)

    def _normalized(self, metric: str) -> tuple[Array, Array] | None:
        base = self.stateless if metric == "normalized_gain" else self.heuristic
        if base is None or self.oracle is None:
            return None
        spans = metrics.spans_of(self.terms.window)[metric]
        above, below = (
            self._schedules.lead(arm, base, spans) for arm in (self.stateful, self.oracle)
        )
        return None if above is None or below is None else (above, below)

    def _normalized_final(self) -> Samples | None:
        """The baselines learn nothing, so their lifetimes tell what they earn on each concept."""
        final = self._plain("final_reward")
        if final is None or self.oracle is None or self.heuristic is None:
            return None
        low: Any = self._schedules.measure(metrics.mean_by_concept, self.heuristic)
        high: Any = self._schedules.measure(metrics.mean_by_concept, self.oracle)
        return final - low, high - low

    def _plain(self, metric: str) -> Array | None:
        arms = {
            "reward": self.stateful,
            "stateless_reward": self.stateless,
            "heuristic_reward": self.heuristic,
            "oracle_reward": self.oracle,
        }
        if metric == "gain":
            return self._schedules.lead(self.stateful, self.stateless, metrics.whole_lifetime)
        if metric in arms:
            rewards = arms[metric]
            return None if rewards is None else np.asarray(rewards.mean(axis=1))
        if self.retention is None or self.untrained is None:
            return None
        if metric == "final_reward":
            return metrics.final_reward(self.retention)
        if metric == "forgetting":
            return self._schedules.measure(metrics.forgetting, self.retention)
        return self._schedules.measure(metrics.forward_transfer, self.retention, self.untrained)
