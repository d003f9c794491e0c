"""The metrics, as functions from arrays of reward to one number a lifetime."""

from collections.abc import Callable

import numpy as np

from clenvs.core.batches import Array
from clenvs.core.env.schedule import Schedule

#: Picks instances out of a schedule.
Spans = Callable[[Schedule], list[slice]]

#: Each metric's definition, in the order in which tables show them.
FORMULAS = {
    "normalized_reward": "(reward - h) / (oracle_reward - h), with h the heuristic agent's reward",
    "normalized_gain": "gain / (oracle_reward - stateless_reward)",
    "gain": "reward - stateless_reward",
    "reward": "mean reward per instance, with memory kept",
    "stateless_reward": "mean reward per instance, with memory wiped before each",
    "heuristic_reward": "the heuristic agent's mean reward on the same instances",
    "oracle_reward": "the oracle's mean reward on the same instances",
    "sample_efficiency": "normalized reward over the first window after a drift to a new concept",
    "plasticity": "normalized reward over the second half of the phases that bring a new concept",
    "stability": "normalized reward over the first window after a return to a concept",
    "recall": "stability - sample_efficiency: how much better a return goes than a new concept",
    "final_reward": "mean probe reward over all concepts, after the last phase",
    "forgetting": "a concept's probe reward when it leaves, minus that at the end of its absence",
    "forward_transfer": "probe reward before a concept's first phase, minus the untrained agent's",
    "normalized_final_reward": "final_reward, normalized by the baselines' mean over concepts",
    "normalized_early_reward": "normalized reward over the first fifth of ten or more phases",
    "normalized_late_reward": "normalized reward over the last fifth of ten or more phases",
}
#: The metrics that can rank agents: they are the agent's own, and more is better.
RANKING = [
    name
    for name in FORMULAS
    if name not in ("stateless_reward", "heuristic_reward", "oracle_reward", "forgetting")
]

NEED_PROBES = ("final_reward", "forgetting", "forward_transfer", "normalized_final_reward")

#: The baselines that a metric depends on.
BASELINES_OF = {
    **dict.fromkeys(
        (
            *(f"normalized_{part}reward" for part in ("", "final_", "early_", "late_")),
            *("sample_efficiency", "plasticity", "stability", "recall"),
        ),
        ("oracle", "heuristic"),
    ),
    "normalized_gain": ("oracle",),
    "oracle_reward": ("oracle",),
    "heuristic_reward": ("heuristic",),
}


def first_windows(schedule: Schedule, phases: list[int], window: int) -> list[slice]:
    """The first ``window`` instances of each of these phases, or all of a shorter one."""
    starts = schedule.starts
    return [slice(starts[p], min(starts[p] + window, starts[p + 1])) for p in phases]


def second_halves(schedule: Schedule, phases: list[int]) -> list[slice]:
    """The second half of each of these phases, with the middle instance of an odd one."""
    starts = schedule.starts
    return [slice((starts[p] + starts[p + 1]) // 2, starts[p + 1]) for p in phases]


def whole_phases(schedule: Schedule, phases: list[int]) -> list[slice]:
    """All instances of each of these phases."""
    return [slice(schedule.starts[p], schedule.starts[p + 1]) for p in phases]


def whole_lifetime(schedule: Schedule) -> list[slice]:
    """All instances."""
    return [slice(0, len(schedule))]


def spans_of(window: int) -> dict[str, Spans]:
    """The instances over which each normalized metric is taken."""
    return {
        "normalized_reward": whole_lifetime,
        "normalized_gain": whole_lifetime,
        "sample_efficiency": lambda schedule: first_windows(schedule, schedule.arrivals, window),
        "plasticity": lambda schedule: second_halves(schedule, schedule.arrivals),
        "stability": lambda schedule: first_windows(schedule, schedule.returns, window),
        "normalized_early_reward": lambda schedule: _fifth(schedule, is_last=False),
        "normalized_late_reward": lambda schedule: _fifth(schedule, is_last=True),
    }


def is_defined(metric: str, schedule: Schedule) -> bool:
    """Whether a schedule has the phases that a ranking metric is taken over."""
    parts = {"recall": ["stability", "sample_efficiency"], "forward_transfer": ["plasticity"]}
    spans = spans_of(1)
    return all(spans[name](schedule) for name in parts.get(metric, [metric]) if name in spans)


def _fifth(schedule: Schedule, is_last: bool) -> list[slice]:
    phases = list(range(len(schedule.phases)))
    if (size := len(phases) // 5) < 2:
        return []
    return whole_phases(schedule, phases[-size:] if is_last else phases[:size])


def count(spans: list[slice]) -> int:
    """The instances in the spans."""
    return sum(span.stop - span.start for span in spans)


def mean_over(rewards: Array, spans: list[slice]) -> Array:
    """Each lifetime's mean reward over the instances of the spans."""
    total = sum(rewards[:, span].sum(axis=1) for span in spans)
    return np.asarray(total / count(spans))


def mean_by_concept(rewards: Array, schedule: Schedule) -> Array:
    """Each lifetime's mean reward, with every concept weighing the same.

    Of a blend only the last instance counts, and only where the phase has no other.
    """
    spans: dict[int, list[slice]] = {}
    for phase, start, end in zip(
        schedule.phases, schedule.starts, schedule.starts[1:], strict=False
    ):
        spans.setdefault(phase.concept, []).append(slice(min(start + phase.blend, end - 1), end))
    return np.asarray(np.mean([mean_over(rewards, own) for own in spans.values()], axis=0))


def final_reward(retention: Array) -> Array:
    """The mean of the last row of ``retention``, which is worlds by phases by concepts."""
    return np.asarray(retention[:, -1].mean(axis=1))


def forgetting(retention: Array, schedule: Schedule) -> Array | None:
    """The mean drop in a concept's probe reward over its absences. None if there are none."""
    order = np.searchsorted(
        schedule.concepts, [phase.concept for phase in schedule.phases]
    ).tolist()
    drops = []
    for leaves, concept in enumerate(order[:-1]):
        if order[leaves + 1] != concept:
            returns = [*order, concept].index(concept, leaves + 1)
            drops.append(retention[:, leaves, concept] - retention[:, returns - 1, concept])
    return np.mean(drops, axis=0) if drops else None


def forward_transfer(retention: Array, untrained: Array, schedule: Schedule) -> Array | None:
    """The mean lead over the untrained agent on concepts not yet met. None with one concept."""
    leads = []
    for phase in schedule.arrivals:
        concept = schedule.concepts.index(schedule.phases[phase].concept)
        leads.append(retention[:, phase - 1, concept] - untrained[:, concept])
    return np.mean(leads, axis=0) if leads else None
