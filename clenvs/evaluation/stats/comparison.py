"""The paired difference between two results."""

from dataclasses import fields

import numpy as np

from clenvs.core.batches import Array
from clenvs.core.config.errors import ConfigError
from clenvs.evaluation.stats import metrics
from clenvs.evaluation.stats.base_result import BaseResult, Samples
from clenvs.evaluation.stats.intervals import Estimate, estimate, linearised, mean_estimate


def compare(
    a: BaseResult, b: BaseResult, figure: str | None = None, *, metric: str = "reward"
) -> Estimate | None:
    """A metric of ``a`` minus that of ``b``, paired over the worlds that both played.

    ``a`` beats ``b`` if the lower limit is above 0. None if the metric is undefined.

    Name the metric third, as in ``compare(a, b, "gain")``, or with ``metric=``. ``figure`` is that
    keyword's name in release 0.1.0.
    """
    metric = metric if figure is None else figure
    if not (isinstance(a, BaseResult) and isinstance(b, BaseResult)):
        raise ConfigError("compare takes two results, as evaluate, load or published gives them")
    names = [each.name for each in fields(a.terms)]
    differing = [name for name in names if getattr(a.terms, name) != getattr(b.terms, name)]
    if differing:
        raise ConfigError(
            f"the results differ in {', '.join(differing)}, so they can't be compared"
        )
    in_a, in_b = np.isin(a.seeds, b.seeds), np.isin(b.seeds, a.seeds)
    if not in_a.any():
        raise ConfigError("the results have no seed in common, so they can't be paired")
    first, second = a.samples(metric, in_a), b.samples(metric, in_b)
    for name in metrics.BASELINES_OF.get(metric, ()) if first and second else ():
        ours, theirs = (result.baseline_revisions.get(name, 1) for result in (a, b))
        if ours != theirs:
            raise ConfigError(
                f"the results have {name} at revisions {ours} and {theirs}, so their {metric} "
                "can't be compared"
            )
    return first and second and paired_difference(a.seeds[in_a], first, b.seeds[in_b], second)


def paired_difference(
    seeds_a: Array, first: Samples, seeds_b: Array, second: Samples
) -> Estimate | None:
    """The first metric minus the second, over the seeds that both have. None if there are none."""
    shared, in_a, in_b = np.intersect1d(seeds_a, seeds_b, return_indices=True)
    if not len(shared):
        return None
    above_a, above_b = first[0][in_a], second[0][in_b]
    if first[1] is None or second[1] is None:
        return mean_estimate(above_a - above_b)
    below_a, below_b = first[1][in_a], second[1][in_b]
    if np.array_equal(below_a, below_b):
        return estimate(above_a - above_b, below_a)
    ours, theirs = linearised(above_a, below_a), linearised(above_b, below_b)
    return None if ours is None or theirs is None else mean_estimate(ours - theirs)
