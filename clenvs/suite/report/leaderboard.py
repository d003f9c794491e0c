"""Ranks a store's agents, by domain and overall."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

import numpy as np

from clenvs.core.batches import Array
from clenvs.evaluation.evaluate import BASELINES
from clenvs.evaluation.stats import cost, metrics
from clenvs.evaluation.stats.base_result import Samples
from clenvs.evaluation.stats.comparison import paired_difference
from clenvs.evaluation.stats.curves import Curve, curves_of, curves_of_logs, mean_retention
from clenvs.evaluation.stats.intervals import Estimate, estimate, mean_estimate
from clenvs.evaluation.stats.result import Result
from clenvs.evaluation.stats.terms import Terms
from clenvs.moved import Renamed
from clenvs.suite.published import PUBLISHED, PublishedResult, published
from clenvs.suite.report.bootstrap import Resampled, aggregate, estimates, improvement, profile
from clenvs.suite.results import Results
from clenvs.suite.store import stored_revision

COSTS = cost.NAMES
#: The scores at which a performance profile is taken.
THRESHOLDS = np.arange(-60, 61) / 40
#: How many of the best agents are compared two by two. The work grows with its square.
COMPARED = 10

_OTHER_BASELINES = "other baselines"


@dataclass
class Entry(Renamed):
    """An agent's line. It keeps a few numbers a lifetime, so a large store fits in memory."""

    agent: str
    worlds: int
    metrics: dict[str, Estimate | None]
    #: ``1``, or ``2=`` for a rank that is shared. Empty if ``note`` says why it has none.
    rank: str = ""
    note: str = ""
    seeds: Array = field(default_factory=lambda: np.empty(0, np.int64))
    samples: dict[str, Samples] = field(default_factory=dict)
    curves: dict[str, Curve] = field(default_factory=dict)
    #: Mean probe rewards, phases by concepts. Under random timing, concepts in order of arrival.
    retention: Array | None = None
    #: On an overall board: the normalized reward in each environment, and the resampled IQM.
    by_env: dict[str, Estimate | None] = field(default_factory=dict)
    score: Resampled | None = None
    #: On an overall board: the share of lifetimes that score above each threshold.
    profile: dict[float, Estimate] = field(default_factory=dict)
    #: Why the results may be wrong.
    warnings: tuple[str, ...] = ()
    logs: dict[str, Curve] = field(default_factory=dict)
    #: The least and the greatest value of each log. Of a published one, only the means are known.
    log_ranges: dict[str, tuple[float, float]] = field(default_factory=dict)
    baseline_revisions: dict[str, int] = field(default_factory=dict)
    #: How its tries scored, if it was tuned.
    tuning: dict[str, Any] | None = None
    #: Whether it comes with the package, and not from the store.
    is_published: bool = False
    #: How many published agents it beats, and how many beat it.
    wins: int = 0
    losses: int = 0

    @property
    def remarks(self) -> str:
        """What stands beside the agent's name."""
        return ", ".join(filter(None, [self.note, "may be wrong" * bool(self.warnings)]))


@dataclass
class Board:
    """The entries of one environment, or of several on equal terms, the best first."""

    title: str
    subtitle: str
    ranked_by: str
    entries: list[Entry]
    #: None for an overall board.
    terms: Terms | None = None
    #: On an overall board: the probability that the first agent of a pair scores above the second.
    improvements: dict[tuple[str, str], Estimate | None] = field(default_factory=dict)
    #: The paired lead of each of the store's agents over each published one.
    leads: dict[tuple[str, str], Estimate | None] = field(default_factory=dict)

    def has(self, metric: str) -> bool:
        return any(entry.metrics.get(metric) for entry in self.entries)

    def stands_out(self, entry: Entry) -> bool:
        """Whether it is one of the store's own agents, among published ones."""
        return not entry.is_published and any(each.is_published for each in self.entries)

    @property
    def cost(self) -> str:
        """The cost that tells agents apart: money if all of it is known, else tokens, else time."""
        for name in ("dollars", "tokens"):
            amounts = [entry.metrics.get(name) for entry in self.entries if not entry.is_published]
            if all(amounts) and any(amount and amount.mean for amount in amounts):
                return name
        return "seconds"


def make_boards(results: Results) -> list[Board]:
    """The overall boards, then one for each environment."""
    benchmarks = [result for name in PUBLISHED for result in published(name).values()]
    domains = list(filter(None, (_domain(results, env, benchmarks) for env in results.store.envs)))

    groups: dict[tuple[Any, ...], list[Board]] = {}
    for board in domains:
        if (terms := board.terms) and board.ranked_by == "normalized_reward":
            key = terms.schedule.name, terms.stretch, terms.reveal, terms.world, terms.split
            more = terms.random_timing, terms.salt_digest, terms.lanes
            groups.setdefault((*key, *more), []).append(board)
    return [*(_overall(group) for group in groups.values() if len(group) > 1), *domains]


def _entry(result: Result, control: bool) -> Entry:
    samples = {name: each for name in metrics.FORMULAS if (each := result.samples(name))}
    costs = {
        name: own for name, own in result.costs.items() if name in COSTS and np.isfinite(own).all()
    }
    for name in costs.keys() & {"seconds", "cpu_seconds"}:
        timings = np.unique(costs[name])  # the worlds of a batch share one, which is one sample
        costs[name] = timings - timings.mean() + np.mean(costs[name])
    samples.update({name: (each, None) for name, each in costs.items()})
    return Entry(
        result.agent,
        len(result.seeds),
        result.metrics | {name: _cut_at_zero(mean_estimate(each)) for name, each in costs.items()},
        note="privileged" if result.privileged else "control" if control else "",
        seeds=result.seeds,
        samples=samples,
        curves=curves_of(result),
        retention=mean_retention(result),
        warnings=result.warnings,
        logs=curves_of_logs(result, result.logs),
        log_ranges={name: _range(values) for name, values in result.logs.items()},
        baseline_revisions=result.baseline_revisions,
    )


def _cut_at_zero(cost: Estimate | None) -> Estimate | None:
    """No cost is negative, though the lower limit from a few samples may be."""
    return cost._replace(low=0.0) if cost and cost.low is not None and cost.low < 0 else cost


def _published_entry(result: PublishedResult) -> Entry:
    """Its costs are left out: they are another machine's."""
    return Entry(
        f"{result.agent} (published)",
        len(result.seeds),
        dict(result.metrics),
        seeds=result.seeds,
        samples={name: each for name in metrics.FORMULAS if (each := result.samples(name))},
        curves=result.curves,
        retention=result.mean_retention,
        warnings=result.warnings,
        logs=result.logs,
        log_ranges={name: _range(curve.mean) for name, curve in result.logs.items()},
        baseline_revisions=result.baseline_revisions,
        tuning=result.tuning,
        is_published=True,
    )


def _range(values: Array) -> tuple[float, float]:
    finite = values[np.isfinite(values)]
    return float(finite.min(initial=np.inf)), float(finite.max(initial=-np.inf))


def _domain(results: Results, env: str, benchmarks: list[PublishedResult]) -> Board | None:
    stored, terms, entries = results.store.envs[env], results.terms(env), []
    agents = stored["agents"]
    for agent in (agent for agent in agents if (env, agent) in results):
        entries.append(_entry(results[env, agent], agents[agent]["control"]))
        entries[-1].tuning = agents[agent].get("tuning")
    if not entries:
        return None
    # A saved or published result has baselines of its own, which --redo can't renew.
    revisions = {name: stored_revision(agents[name]) for name in BASELINES if name in agents}
    revisions = entries[0].baseline_revisions | revisions
    board = Board(env, terms.conditions, results.ranked_by(env), entries, terms)

    alike = [result for result in benchmarks if result.terms == terms]
    if alike and "ranked_by" not in stored and board.has(alike[0].ranked_by):
        board.ranked_by = alike[0].ranked_by
    played = np.concatenate([entry.seeds for entry in entries])
    for result in alike:
        was_run = (env, result.agent) in results
        if not (was_run and agents[result.agent]["settings"] == result.settings):
            entries.append(_published_entry(result))
            entries[-1].note = "" if np.isin(result.seeds, played).any() else "other worlds"
    for entry in entries:
        if any(revisions.get(name, own) != own for name, own in entry.baseline_revisions.items()):
            entry.note = entry.note or _OTHER_BASELINES

    if not board.has(board.ranked_by):
        board.ranked_by = "reward"
    metric = board.ranked_by

    def lead(a: Entry, b: Entry) -> Estimate | None:
        return paired_difference(a.seeds, a.samples[metric], b.seeds, b.samples[metric])

    _rank(board, lead)
    ranked = [entry for entry in board.entries if entry.rank]
    for place, own in enumerate(entry for entry in ranked if not entry.is_published):
        leads = {(own.agent, b.agent): lead(own, b) for b in ranked if b.is_published}
        signs = [*map(sign, leads.values())]
        own.wins, own.losses = signs.count(1), signs.count(-1)
        if place < COMPARED:
            board.leads |= leads
    return board


def sign(lead: Estimate | None) -> int:
    """1 if a lead's interval is above 0, -1 if it is below, and otherwise 0."""
    if lead is None or lead.low is None or lead.high is None:
        return 0
    return int(lead.low > 0) - int(lead.high < 0)


def _overall(domains: list[Board]) -> Board:
    lines: dict[str, dict[str, Entry]] = {}
    for board in domains:
        for entry in (entry for entry in board.entries if not entry.is_published):
            lines.setdefault(entry.agent, {})[board.title] = entry
    envs = [board.title for board in domains]
    entries = [_across(agent, own, envs) for agent, own in lines.items()]

    assert domains[0].terms is not None
    subtitle = f"{len(domains)} environments; {domains[0].terms.timing}"
    board = Board("Overall", subtitle, "normalized_reward_iqm", entries)

    def lead(a: Entry, b: Entry) -> Estimate | None:
        if not (shared := _shared(lines[a.agent], lines[b.agent])):
            return None
        first, second = (
            entry.score
            if entry.score and entry.worlds == sum(len(above) for above, _ in samples)
            else aggregate(samples, interquartile=True)
            for entry, samples in zip((a, b), shared, strict=True)
        )
        return first.minus(second).estimate()

    _rank(board, lead)
    for a, b in combinations([entry.agent for entry in board.entries if entry.rank][:COMPARED], 2):
        shared = _shared(lines[a], lines[b])
        chance = improvement(*shared).estimate() if shared else None
        board.improvements[a, b], board.improvements[b, a] = chance, chance and _complement(chance)
    return board


def _shared(a: dict[str, Entry], b: dict[str, Entry]) -> tuple[list[Samples], list[Samples]] | None:
    """Two agents' normalized rewards in the worlds that both played, environment by environment.

    None if an environment has no such world, or too few for the metric to be defined.
    """
    shared: tuple[list[Samples], list[Samples]] = [], []
    for pair in zip(a.values(), b.values(), strict=True):
        seeds, *places = np.intersect1d(pair[0].seeds, pair[1].seeds, return_indices=True)
        for entry, rows, kept in zip(pair, places, shared, strict=True):
            above, below = entry.samples["normalized_reward"]
            kept.append((above[rows], None if below is None else below[rows]))
            if not len(seeds) or estimate(*kept[-1]) is None:
                return None
    return shared


def _complement(chance: Estimate) -> Estimate:
    mean, low, high = chance
    if low is None or high is None:
        return Estimate(1 - mean, None, None)
    return Estimate(1 - mean, 1 - high, 1 - low)


def _across(agent: str, own: dict[str, Entry], envs: list[str]) -> Entry:
    """An agent's overall line, from its lines by environment."""
    notes = {each.note for each in own.values()} & {"privileged", "control", _OTHER_BASELINES}
    entry = Entry(agent, sum(each.worlds for each in own.values()), {}, note=max(notes, default=""))
    entry.warnings = tuple(text for each in own.values() for text in each.warnings)
    entry.by_env = dict.fromkeys(envs)
    entry.by_env |= {env: each.metrics["normalized_reward"] for env, each in own.items()}
    if lacking := [env for env, each in entry.by_env.items() if each is None]:
        entry.note = f"lacks {', '.join(lacking)}"
        return entry
    for metric in ("normalized_reward", "normalized_gain", *COSTS):
        if all(each.metrics.get(metric) for each in own.values()):
            samples = [each.samples[metric] for each in own.values()]
            entry.metrics[metric] = aggregate(samples).estimate()
            if metric in COSTS:
                entry.metrics[metric] = _cut_at_zero(entry.metrics[metric])
            else:
                middle = aggregate(samples, interquartile=True)
                entry.metrics[f"{metric}_iqm"] = middle.estimate()
            if metric == "normalized_reward":
                shares = estimates(profile(samples, THRESHOLDS))
                entry.profile = dict(zip(THRESHOLDS.tolist(), shares, strict=True))
                entry.score = middle
    return entry


def _rank(board: Board, difference: Callable[[Entry, Entry], Estimate | None]) -> None:
    """Sort the entries. An agent shares a rank unless the best agent of that rank beats it."""

    def score(entry: Entry) -> float:
        score = entry.metrics.get(board.ranked_by)
        return score.mean if score else -np.inf

    board.entries.sort(key=score, reverse=True)
    groups: list[list[Entry]] = []
    for entry in board.entries:
        if not entry.metrics.get(board.ranked_by):
            entry.note = entry.note or "too few worlds"
        if not entry.note:
            lead = difference(groups[-1][0], entry) if groups else None
            if not groups or sign(lead) > 0:
                groups.append([])
            groups[-1].append(entry)
    place = 1
    for group in groups:
        for entry in group:
            entry.rank = f"{place}{'=' * (len(group) > 1)}"
        place += len(group)


def frontier(points: Array) -> list[int]:
    """The points that no other matches in both coordinates and beats in one, from left to right."""
    best, kept = -np.inf, []
    for index in np.lexsort((-points[:, 1], -points[:, 0])).tolist():
        if points[index, 1] > best:
            best = points[index, 1]
            kept.append(index)
    return kept[::-1]
