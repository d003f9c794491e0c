"""The Kaplan-Meier estimate, and the information that one estimate gains over another."""

import math

from clenvs.core.batches import Array
from clenvs.core.kernels.jit import inlined, subroutine
from clenvs.domains.cohort.world import HORIZONS, MONTHS

#: Estimates are kept this far from 0 and 1, so that a reward is finite.
MARGIN = 0.005
#: By month: the patients who were censored, and those who died.
LEAVING = (MONTHS + 1, 2)


@subroutine
def kaplan_meier(
    months: Array, died: Array, members: Array, survival: Array, leaving: Array
) -> int:
    """Write the members' survival at each horizon, and return their number.

    ``months`` run from 1 to ``MONTHS``; ``died`` and ``members`` are 0 or 1. A patient censored in
    a month was at risk throughout it. Past the last patient, the estimate stays where it was.
    ``leaving`` is scratch space of the shape ``LEAVING``.
    """
    for month in range(MONTHS + 1):
        leaving[month, 0] = leaving[month, 1] = 0
    count = 0
    for patient in range(len(months)):
        leaving[months[patient], died[patient]] += members[patient]
        count += members[patient]
    estimate, at_risk, month = 1.0, count, 0
    for horizon in range(len(HORIZONS)):
        while month < HORIZONS[horizon] and at_risk:
            month += 1
            estimate *= 1 - leaving[month, 1] / at_risk
            at_risk -= leaving[month, 0] + leaving[month, 1]
        survival[horizon] = estimate
    return count


@inlined
def bits_gained(truth: float, estimate: float, baseline: float) -> float:
    """How much shorter a patient's fate codes under ``estimate`` than under ``baseline``.

    It is the difference of their Kullback-Leibler divergences from the truth.
    """
    estimate, baseline = _inside(estimate), _inside(baseline)
    alive, dead = math.log(estimate / baseline), math.log((1 - estimate) / (1 - baseline))
    return (truth * alive + (1 - truth) * dead) / math.log(2.0)


@inlined
def _inside(chance: float) -> float:
    return min(max(chance, MARGIN), 1 - MARGIN)
