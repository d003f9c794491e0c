"""The results that come with the package: each world's metrics, and coarse curves, as JSON."""

import json
import os
from dataclasses import dataclass, field
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np

from clenvs.core.batches import Array
from clenvs.core.config.errors import ConfigError, unknown
from clenvs.evaluation.stats import metrics
from clenvs.evaluation.stats.base_result import BaseResult, Samples
from clenvs.evaluation.stats.curves import Curve, curves_of, curves_of_logs, mean_retention
from clenvs.evaluation.stats.terms import Terms
from clenvs.suite.results import Results
from clenvs.suite.store import Key
from clenvs.version import __version__

PUBLISHED = ("continual-rl",)


@dataclass(frozen=True, eq=False, repr=False)
class PublishedResult(BaseResult):
    """A result without its rewards. It has every metric, and ``compare`` takes it."""

    #: The ``Terms`` of the measurement.
    terms: Terms
    #: The agent's label in the suite.
    agent: str
    #: The seed of each world.
    seeds: Array
    baseline_revisions: dict[str, int]
    #: The metric that ranks its environment's agents.
    ranked_by: str
    #: The agent's name, revision and keywords.
    settings: dict[str, Any]
    #: How each of its tries scored. None if it was not tuned.
    tuning: dict[str, Any] | None
    #: What each metric but ``recall`` is estimated from.
    by_world: dict[str, Samples]
    #: The arms' rewards, averaged over the worlds. Each has ``instances``, ``mean`` and ``margin``.
    curves: dict[str, Curve]
    #: What the agent logged, by name, in the form of ``curves``.
    logs: dict[str, Curve]
    #: The probes' rewards, averaged over the worlds. None without probes.
    mean_retention: Array | None
    #: The mean cost of a stateful lifetime, on the machine that played it.
    costs: dict[str, float] = field(default_factory=dict)
    #: Why the metrics may be wrong.
    warnings: tuple[str, ...] = ()

    def __repr__(self) -> str:
        score = f"{self.ranked_by}={self.metrics[self.ranked_by]}"
        return f"PublishedResult({self.agent} on {self.terms}, {len(self.seeds)} worlds: {score})"

    def _samples(self, metric: str) -> Samples | None:
        return self.by_world.get(metric)


class PublishedResults(dict[Key, PublishedResult]):
    """Results by ``(env, agent)``, where ``env`` is the label in the suite."""

    def __missing__(self, key: Any) -> PublishedResult:
        raise KeyError(str(unknown("result", key, map(str, self))))


def published(name: str) -> PublishedResults:
    """The results that we publish for a built-in suite, by ``(env, agent)``."""
    if not isinstance(name, str) or name.lower() not in PUBLISHED:
        raise unknown("suite with published results:", name, PUBLISHED)
    return read(str(resources.files("clenvs.suite") / "builtin" / f"{name.lower()}.json"))


def read(path: str | os.PathLike[str]) -> PublishedResults:
    """What ``write`` wrote."""
    found = PublishedResults()
    for env, stored in json.loads(Path(path).read_bytes())["envs"].items():
        terms = Terms.from_dict(stored["terms"])
        for agent, own in stored["agents"].items():
            found[env, agent] = PublishedResult(
                terms,
                agent,
                np.array(own["seeds"], np.int64),
                own["baseline_revisions"],
                stored["ranked_by"],
                own["settings"],
                own["tuning"],
                {name: _arrays(each) for name, each in own["by_world"].items()},
                {name: Curve(*_arrays(each)) for name, each in own["curves"].items()},
                {name: Curve(*_arrays(each)) for name, each in own["logs"].items()},
                _arrays([own["mean_retention"]])[0],
                own["costs"],
                tuple(own["warnings"]),
            )
    return found


def write(results: Results, path: str | os.PathLike[str]) -> None:
    """Reduce a store to what is published. The metrics lose no digit, and curves keep four."""
    if results.failures:
        raise ConfigError(f"{results.store.folder} has failures: {list(results.failures)}")
    envs: dict[str, Any] = {}
    for (env, agent), result in results.items():
        entry = results.store.entry_of((env, agent))
        about = {"terms": result.terms.to_dict(), "ranked_by": results.ranked_by(env), "agents": {}}
        samples = {name: result.samples(name) for name in metrics.FORMULAS if name != "recall"}
        envs.setdefault(env, about)["agents"][agent] = {
            "seeds": result.seeds,
            "baseline_revisions": result.baseline_revisions,
            "settings": entry["settings"],
            "tuning": entry.get("tuning"),
            "by_world": {name: each for name, each in samples.items() if each},
            "curves": _rounded(curves_of(result)),
            "logs": _rounded(curves_of_logs(result, result.logs)),
            "mean_retention": mean_retention(result),
            "costs": {name: each.mean() for name, each in result.costs.items()},
            "warnings": result.warnings,
        }
    content = {"version": __version__, "envs": envs}
    text = json.dumps(content, default=np.ndarray.tolist, separators=(",", ":"), allow_nan=False)
    Path(path).write_text(text + "\n", encoding="utf-8")


def _arrays(lists: list[Any]) -> Any:
    return tuple(None if each is None else np.array(each, float) for each in lists)


def _rounded(curves: dict[str, Curve]) -> dict[str, list[Any]]:
    def coarse(values: Array | None) -> list[float] | None:
        return None if values is None else [float(f"{value:.4g}") for value in values]

    return {
        name: [instances, coarse(mean), coarse(margin)]
        for name, (instances, mean, margin) in curves.items()
    }
