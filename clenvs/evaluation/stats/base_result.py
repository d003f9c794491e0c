"""The metrics of some lifetimes, whether these hold every reward or only a few numbers each."""

from abc import ABC, abstractmethod
from functools import cached_property

from clenvs.core.batches import Array
from clenvs.core.config.errors import unknown
from clenvs.evaluation.stats.intervals import Estimate, estimate, linearised
from clenvs.evaluation.stats.metrics import FORMULAS
from clenvs.evaluation.stats.terms import Terms

#: One numerator a lifetime and, for a ratio, one denominator.
Samples = tuple[Array, Array | None]

_ALL = slice(None)


class _Metric:
    """An attribute that is an ``Estimate``, or None where the metric is undefined."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name, self.__doc__ = name, FORMULAS[name]

    def __get__(self, result: "BaseResult | None", owner: type) -> Estimate | None:
        return None if result is None else result.metrics[self.name]


class BaseResult(ABC):
    """What a result and a published result have in common, and ``compare`` needs."""

    terms: Terms
    agent: str
    seeds: Array
    baseline_revisions: dict[str, int]

    normalized_reward = _Metric()
    normalized_gain = _Metric()
    gain = _Metric()
    reward = _Metric()
    stateless_reward = _Metric()
    heuristic_reward = _Metric()
    oracle_reward = _Metric()
    sample_efficiency = _Metric()
    plasticity = _Metric()
    stability = _Metric()
    recall = _Metric()
    final_reward = _Metric()
    forgetting = _Metric()
    forward_transfer = _Metric()
    normalized_final_reward = _Metric()
    normalized_early_reward = _Metric()
    normalized_late_reward = _Metric()

    @cached_property
    def metrics(self) -> dict[str, Estimate | None]:
        """A dict of every metric by its name. Each is an ``Estimate`` or None."""
        samples = {name: self.samples(name) for name in FORMULAS}
        return {name: each and estimate(*each) for name, each in samples.items()}

    @property
    def figures(self) -> dict[str, Estimate | None]:
        """The name that ``metrics`` had in release 0.1.0."""
        return self.metrics

    def samples(
        self, figure: str = "", rows: Array | slice = _ALL, *, metric: str = ""
    ) -> Samples | None:
        """What a metric is estimated from, in each lifetime or in some. None if it is undefined.

        Name the metric first, as in ``samples("gain")``, or with ``metric=``. ``figure`` is that
        keyword's name in release 0.1.0.
        """
        metric = figure or metric
        if metric not in FORMULAS:
            raise unknown("metric", metric, FORMULAS)
        if metric == "recall":
            return self._recall(rows)
        if (found := self._samples(metric)) is None:
            return None
        return found[0][rows], None if found[1] is None else found[1][rows]

    @abstractmethod
    def _samples(self, metric: str) -> Samples | None:
        """Those of all lifetimes, for any metric but ``recall``."""

    def _recall(self, rows: Array | slice) -> Samples | None:
        ratios = [self.samples(name, rows) for name in ("stability", "sample_efficiency")]
        returning, arriving = (
            linearised(each[0], each[1]) if each and each[1] is not None else None
            for each in ratios
        )
        return None if returning is None or arriving is None else (returning - arriving, None)
