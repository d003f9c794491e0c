"""The figures of some lifetimes, whether these hold every reward or only a few numbers each."""

from abc import ABC, abstractmethod
from functools import cached_property

from clenvs.core.batches import Array
from clenvs.core.config.errors import unknown
from clenvs.evaluation.stats import metrics
from clenvs.evaluation.stats.intervals import Estimate, estimate, linearised
from clenvs.evaluation.stats.terms import Terms

#: One numerator a lifetime and, for a ratio, one denominator.
Samples = tuple[Array, Array | None]

_ALL = slice(None)


class _Figure:
    """An attribute that is an ``Estimate``, or None where the figure is undefined."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name, self.__doc__ = name, metrics.FORMULAS[name]

    def __get__(self, result: "Figures | None", owner: type) -> Estimate | None:
        return None if result is None else result.figures[self.name]


class Figures(ABC):
    """What a result and a published result have in common, and ``compare`` needs."""

    terms: Terms
    agent: str
    seeds: Array
    baseline_revisions: dict[str, int]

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
    recall = _Figure()
    final_reward = _Figure()
    forgetting = _Figure()
    forward_transfer = _Figure()
    normalized_final_reward = _Figure()
    normalized_early_reward = _Figure()
    normalized_late_reward = _Figure()

    @cached_property
    def figures(self) -> dict[str, Estimate | None]:
        """Every figure by its name."""
        samples = {name: self.samples(name) for name in metrics.FORMULAS}
        return {name: each and estimate(*each) for name, each in samples.items()}

    def samples(self, figure: str, rows: Array | slice = _ALL) -> Samples | None:
        """What a figure is estimated from, in each lifetime or in some. None if it is undefined."""
        if figure not in metrics.FORMULAS:
            raise unknown("figure", figure, metrics.FORMULAS)
        if figure == "recall":
            return self._recall(rows)
        if (found := self._samples(figure)) is None:
            return None
        return found[0][rows], None if found[1] is None else found[1][rows]

    @abstractmethod
    def _samples(self, figure: str) -> Samples | None:
        """Those of all lifetimes, for any figure but ``recall``."""

    def _recall(self, rows: Array | slice) -> Samples | None:
        ratios = [self.samples(name, rows) for name in ("stability", "sample_efficiency")]
        returning, arriving = (
            linearised(each[0], each[1]) if each and each[1] is not None else None
            for each in ratios
        )
        return None if returning is None or arriving is None else (returning - arriving, None)
